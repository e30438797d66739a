package pdfpages

import (
	"bytes"
	"io"
	"strconv"
)

// file finds a PDF's objects. It keeps its first error, after which every lookup gives null and
// every loop ends, so callers check only once.
type file struct {
	r       io.ReaderAt
	size    int64
	places  map[int64]place // by object number
	packs   map[int64]pack  // the object streams read so far
	decrypt func(object, generation int64, data []byte) []byte

	bytes, values int64 // spent
	depth         int   // of the lookups in progress
	err           error
}

// place is a cross-reference. Its zero value is a deleted object.
type place struct {
	offset int64
	pack   int64 // the object stream that holds the object, if any
}

// pack is a decoded object stream.
type pack struct {
	data    []byte
	offsets map[int64]int64
}

func (f *file) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// spend reports whether the work may go on.
func (f *file) spend(bytes, values int64) bool {
	f.bytes += bytes
	f.values += values
	if f.bytes > maxBytes || f.values > maxValues {
		f.fail(errTooLarge)
	}
	return f.err == nil
}

// readCrossReferences reads each revision's section, newest first, and returns the newest trailer.
func (f *file) readCrossReferences() *value {
	tail := make([]byte, min(f.size, 2048))
	n, _ := f.r.ReadAt(tail, f.size-int64(len(tail)))
	mark := bytes.LastIndex(tail[:n], []byte("startxref"))
	if mark < 0 {
		f.fail(errDamaged)
		return &value{}
	}
	newest := f.readSection(f.scan(bytes.NewReader(tail), int64(mark+len("startxref"))).integer())
	seen := map[int64]bool{}
	for trailer := newest; f.err == nil; {
		previous := f.get(trailer, "Prev").whole()
		if previous == 0 || seen[previous] {
			break
		}
		seen[previous] = true
		trailer = f.readSection(previous)
	}
	return newest
}

func (f *file) readSection(offset int64) *value {
	s := f.scan(f.r, offset)
	if s.word() != "xref" {
		return f.readStreamSection(offset)
	}
	var deleted []int64
	for word := s.word(); word != "trailer" && f.err == nil; word = s.word() {
		first, err := strconv.ParseInt(word, 10, 32)
		if err != nil {
			f.fail(errDamaged)
		}
		for i, count := int64(0), s.integer(); i < count && f.spend(0, 1); i++ {
			at := s.integer()
			s.word() // the generation
			if s.word() == "n" {
				f.note(first+i, place{offset: at})
			} else {
				deleted = append(deleted, first+i)
			}
		}
	}
	trailer := s.value(0)
	// Microsoft Word lists compressed objects in a second section, and as deleted in this one.
	if second := f.get(trailer, "XRefStm"); second.kind == number {
		f.readStreamSection(second.whole())
	}
	for _, object := range deleted {
		f.note(object, place{})
	}
	return trailer
}

func (f *file) readStreamSection(offset int64) *value {
	trailer, data := f.stream(offset)
	widths, ranges := f.get(trailer, "W").items, f.get(trailer, "Index").items
	if ranges == nil {
		ranges = []*value{{}, f.get(trailer, "Size")}
	}
	if len(widths) != 3 {
		f.fail(errDamaged)
	}
	column := func(i int) (n int64) {
		width := widths[i].whole()
		if width < 0 || width > min(8, int64(len(data))) {
			f.fail(errDamaged)
			return 0
		}
		for _, c := range data[:width] {
			n = n<<8 | int64(c)
		}
		data = data[width:]
		return n
	}
	for ; len(ranges) >= 2; ranges = ranges[2:] {
		for i := int64(0); i < ranges[1].whole() && f.spend(0, 1); i++ {
			entryType, where, _ := column(0), column(1), column(2)
			var at place
			if entryType == 1 || widths[0].whole() == 0 {
				at.offset = where
			} else if entryType == 2 {
				at.pack = where
			}
			f.note(ranges[0].whole()+i, at)
		}
	}
	return trailer
}

// note records an object's place, unless a newer revision has.
func (f *file) note(object int64, at place) {
	if _, known := f.places[object]; !known {
		f.places[object] = at
	}
}

func (f *file) get(v *value, key string) *value { return f.resolve(v.dict[key]) }

// resolve follows a reference. It never returns nil.
func (f *file) resolve(v *value) *value {
	f.depth++
	defer func() { f.depth-- }()
	if f.depth > maxDepth {
		f.fail(errDamaged)
	}
	if v == nil || f.err != nil {
		return &value{}
	}
	if v.kind != reference {
		return v
	}
	at := f.places[v.whole()]
	switch {
	case at.pack != 0:
		p := f.pack(at.pack)
		offset, found := p.offsets[v.whole()]
		if !found {
			f.fail(errDamaged)
		}
		return f.scan(bytes.NewReader(p.data), offset).value(0)
	case at.offset != 0:
		s := f.scan(f.r, at.offset)
		if object, _ := s.objectHeader(); object != v.whole() {
			f.fail(errDamaged)
		}
		return s.value(0)
	}
	return &value{}
}

func (s *scanner) objectHeader() (object, generation int64) {
	object, generation = s.integer(), s.integer()
	if s.word() != "obj" {
		s.fail(errDamaged)
	}
	return object, generation
}

func (f *file) pack(object int64) pack {
	if p, known := f.packs[object]; known {
		return p
	}
	header, data := f.stream(f.places[object].offset)
	p := pack{data: data, offsets: map[int64]int64{}}
	first, count := f.get(header, "First").whole(), f.get(header, "N").whole()
	s := f.scan(bytes.NewReader(data), 0)
	for i := int64(0); i < count && f.spend(0, 1); i++ {
		member := s.integer()
		p.offsets[member] = first + s.integer()
	}
	f.packs[object] = p
	return p
}
