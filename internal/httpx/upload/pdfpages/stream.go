package pdfpages

import (
	"bytes"
	"compress/zlib"
	"io"
)

// stream returns the dictionary and the decoded data of the stream object at offset.
func (f *file) stream(offset int64) (*value, []byte) {
	s := f.scan(f.r, offset)
	object, generation := s.objectHeader()
	header := s.value(0)
	start := s.word()
	s.accept('\r')
	s.accept('\n')
	length := f.get(header, "Length").whole()
	if start != "stream" || length < 0 || length > f.size-s.offset {
		f.fail(errDamaged)
	}
	if !f.spend(length, 0) {
		return header, nil
	}
	data := make([]byte, length)
	if n, _ := f.r.ReadAt(data, s.offset); n < len(data) {
		f.fail(errDamaged)
	}
	if f.decrypt != nil {
		data = f.decrypt(object, generation, data)
	}
	switch filter := f.only(f.get(header, "Filter")); {
	case filter.text == "FlateDecode":
		data = f.unpredict(f.inflate(data), f.only(f.get(header, "DecodeParms")))
	case filter.kind != null:
		f.fail(errDamaged)
	}
	return header, data
}

// only unwraps an array of one value.
func (f *file) only(v *value) *value {
	if len(v.items) == 1 {
		return f.resolve(v.items[0])
	}
	return v
}

func (f *file) inflate(data []byte) []byte {
	r, err := zlib.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, maxBytes-f.bytes+1))
	}
	if err != nil {
		f.fail(errDamaged)
	}
	f.spend(int64(len(data)), 0)
	return data
}

// unpredict undoes the PNG row filters that writers use for cross-references: none, left and up.
func (f *file) unpredict(data []byte, params *value) []byte {
	predictor, columns := f.get(params, "Predictor").whole(), max(1, f.get(params, "Columns").whole())
	if predictor <= 1 {
		return data
	}
	if predictor < 10 || columns >= int64(len(data)) {
		f.fail(errDamaged)
		return nil
	}
	width := int(columns)
	out := make([]byte, 0, len(data))
	for ; len(data) > width; data = data[width+1:] {
		for i, c := range data[1 : width+1] {
			switch filter := data[0]; {
			case filter == 1 && i > 0:
				c += out[len(out)-1]
			case filter == 2 && len(out) >= width:
				c += out[len(out)-width]
			case filter > 2:
				f.fail(errDamaged)
			}
			out = append(out, c)
		}
	}
	return out
}
