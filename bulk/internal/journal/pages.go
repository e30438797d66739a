package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
)

// This file reads bbolt's pages with plain reads, and checks every number before it uses it.
// bbolt itself maps the file and trusts it, so on a damaged one it can crash, loop or overwrite records.

// The layout of a bbolt file, whose numbers are in the byte order of the machine that wrote it.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2

	pageHeaderSize   = 16 // id (8 bytes), kind (2), count of elements (2), count of overflow pages (4)
	elementSize      = 16
	bucketHeaderSize = 16 // root page (8 bytes), sequence (8)
	metaSize         = 80 // with its page header

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freeListPage = 0x10

	bucketElement = 0x01   // the flag of a leaf's element whose value is a bucket
	longFreeList  = 0xFFFF // the count of a free list whose real count is its first element

	// noFreeList is what some journals of version 1 have. bbolt then takes every unused page as free.
	noFreeList = 1<<64 - 1

	minPageSize = 1024
	maxDepth    = 64 // far more than any real tree has
)

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

// meta is where one transaction's pages are. Pages 0 and 1 hold those of the last two transactions.
type meta struct {
	pageSize, root, freeList, pages, transaction uint64
}

func metaChecksum(page []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(page[pageHeaderSize : metaSize-8]) // never fails
	return hash.Sum64()
}

// hasMagic reports whether a file starts as bbolt's files do.
func hasMagic(start []byte) bool { return len(start) >= 20 && u32(start[16:]) == boltMagic }

// blankDatabase returns the four pages that bbolt writes to a new file, before any transaction.
func blankDatabase() []byte {
	order, size := binary.NativeEndian, os.Getpagesize()
	var file []byte
	for id, kind := range []uint16{metaPage, metaPage, freeListPage, leafPage} {
		page := make([]byte, size)
		order.PutUint64(page, uint64(id))
		order.PutUint16(page[8:], kind)
		if kind == metaPage {
			order.PutUint32(page[16:], boltMagic)
			order.PutUint32(page[20:], boltVersion)
			order.PutUint32(page[24:], uint32(size)) //nolint:gosec // a page size fits
			order.PutUint64(page[32:], 3)            // the root
			order.PutUint64(page[48:], 2)            // the free list
			order.PutUint64(page[56:], 4)            // the count of pages
			order.PutUint64(page[64:], uint64(id))   // the transaction
			order.PutUint64(page[72:], metaChecksum(page))
		}
		file = append(file, page...)
	}
	return file
}

var errCutShort = errors.New("the file is cut short")

func badPage(id uint64) error { return fmt.Errorf("page %d is not valid", id) }

// pageFile is a bbolt file that nobody is writing to.
type pageFile struct {
	io.ReaderAt
	size uint64
}

func (f pageFile) read(offset, length uint64) ([]byte, error) {
	if offset > f.size || length > f.size-offset {
		return nil, errCutShort
	}
	data := make([]byte, length)
	_, err := f.ReadAt(data, int64(offset)) //nolint:gosec // it is within the file's size
	return data, err
}

// metas requires both meta pages to be valid. bbolt makes do with one, and so would silently
// go back by a transaction, which may be the only record of a mail.
func (f pageFile) metas() (newest, previous meta, err error) {
	var both [2]meta
	for id := range uint64(2) {
		page, err := f.read(id*both[0].pageSize, metaSize)
		if err != nil {
			return meta{}, meta{}, err
		}
		m := meta{pageSize: u32(page[24:]), root: u64(page[32:]), freeList: u64(page[48:]), pages: u64(page[56:]), transaction: u64(page[64:])}
		both[id] = m
		valid := hasMagic(page) && u32(page[20:]) == boltVersion && u64(page[72:]) == metaChecksum(page)
		if !valid || m.pageSize < minPageSize || m.pageSize != both[0].pageSize {
			return meta{}, meta{}, badPage(id)
		}
	}
	if both[1].transaction > both[0].transaction {
		return both[1], both[0], nil
	}
	return both[0], both[1], nil
}

// A visitor gets each key with the name of its bucket. The top level has no name, and a key that
// names a bucket has a nil value.
type visitor func(bucket string, key, value []byte) error

// walk visits the keys of one transaction in order, and checks that each of its pages is either
// in use once or free. It keeps only the pages on the path to the current key in memory.
func (f pageFile) walk(m meta, visit visitor) error {
	if m.pages > f.size/m.pageSize {
		return errCutShort
	}
	w := walker{file: f, meta: m, visit: visit, seen: make([]bool, m.pages)}
	if err := w.tree(m.root, &bucketWalk{}, 0); err != nil {
		return err
	}
	if m.freeList == noFreeList {
		return nil
	}
	if err := w.freeList(); err != nil {
		return err
	}
	if slices.Contains(w.seen[2:], false) {
		return errors.New("a page is neither in use nor free")
	}
	return nil
}

type walker struct {
	file  pageFile
	meta  meta
	visit visitor
	seen  []bool // by page id
}

// bucketWalk is how far the walk of one bucket has come.
type bucketWalk struct {
	name string
	last []byte // the latest key
	next []byte // what a branch page says that the next key is, or nil
}

// claim notes that a page is accounted for. Refusing a second claim also ends any cycle.
func (w *walker) claim(id uint64) bool {
	if id < 2 || id >= w.meta.pages || w.seen[id] {
		return false
	}
	w.seen[id] = true
	return true
}

// page claims and reads a page, with its overflow pages.
func (w *walker) page(id uint64) ([]byte, error) {
	if !w.claim(id) {
		return nil, badPage(id)
	}
	size := w.meta.pageSize
	page, err := w.file.read(id*size, size)
	if err != nil {
		return nil, err
	}
	if u64(page) != id {
		return nil, badPage(id)
	}
	overflow := u32(page[12:])
	if overflow == 0 {
		return page, nil
	}
	for n := range overflow {
		if !w.claim(id + 1 + n) {
			return nil, badPage(id)
		}
	}
	return w.file.read(id*size, (1+overflow)*size)
}

func (w *walker) freeList() error {
	id := w.meta.freeList
	page, err := w.page(id)
	if err != nil {
		return err
	}
	count, ids := u16(page[10:]), page[pageHeaderSize:]
	if count == longFreeList {
		count, ids = u64(ids), ids[8:]
	}
	if u16(page[8:]) != freeListPage || count > uint64(len(ids))/8 {
		return badPage(id)
	}
	for n := range count {
		if !w.claim(u64(ids[8*n:])) {
			return badPage(id)
		}
	}
	return nil
}

// tree walks a page of a bucket, and the pages below it.
func (w *walker) tree(id uint64, b *bucketWalk, depth int) error {
	page, err := w.page(id)
	if err != nil {
		return err
	}
	elements, _, ok := parse(page)
	// Only the top level can be an empty page, since bbolt stores an empty bucket inline.
	if !ok || depth > maxDepth || len(elements) == 0 && depth > 0 {
		return badPage(id)
	}
	if u16(page[8:]) == leafPage {
		return w.leaf(id, elements, b, depth)
	}
	for _, e := range elements {
		if b.next != nil && !bytes.Equal(b.next, e.key) {
			return badPage(id)
		}
		b.next = e.key
		if err := w.tree(e.child, b, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) leaf(id uint64, elements []element, b *bucketWalk, depth int) error {
	for _, e := range elements {
		// A search finds a key only if the keys are in order, and the branch pages agree with them.
		if bytes.Compare(e.key, b.last) <= 0 || b.next != nil && !bytes.Equal(b.next, e.key) {
			return badPage(id)
		}
		b.last, b.next = e.key, nil
		var err error
		if e.isBucket {
			err = w.bucket(id, e, b.name, depth+1)
		} else {
			err = w.visit(b.name, e.key, e.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bucket walks the bucket that an element of page id holds.
func (w *walker) bucket(id uint64, e element, parent string, depth int) error {
	if len(e.value) < bucketHeaderSize || depth > maxDepth {
		return badPage(id)
	}
	if err := w.visit(parent, e.key, nil); err != nil {
		return err
	}
	b := &bucketWalk{name: string(e.key)}
	if root := u64(e.value); root != 0 {
		return w.tree(root, b, depth)
	}
	inline := e.value[bucketHeaderSize:] // a small bucket has its one page here
	elements, rest, ok := parse(inline)
	if !ok || len(rest) > 0 || u64(inline) != 0 || u16(inline[8:]) != leafPage {
		return badPage(id)
	}
	return w.leaf(id, elements, b, depth)
}

// element is an entry of a branch page or a leaf page.
type element struct {
	key, value []byte
	child      uint64
	isBucket   bool
}

// parse returns the elements of a branch or leaf page, and the bytes after them. bbolt writes keys
// and values with no gaps, so a wrong count, position or size shows as a gap or an overlap.
func parse(page []byte) (elements []element, rest []byte, ok bool) {
	if len(page) < pageHeaderSize {
		return nil, nil, false
	}
	kind, count, size := u16(page[8:]), u16(page[10:]), uint64(len(page))
	end := pageHeaderSize + count*elementSize
	if end > size || kind != leafPage && (kind != branchPage || count == 0) {
		return nil, nil, false
	}
	elements = make([]element, count)
	for n := range count {
		e, at := &elements[n], pageHeaderSize+n*elementSize
		var flags, position, keySize, valueSize uint64
		if fields := page[at:]; kind == leafPage {
			flags, position, keySize, valueSize = u32(fields), u32(fields[4:]), u32(fields[8:]), u32(fields[12:])
		} else {
			position, keySize, e.child = u32(fields), u32(fields[4:]), u64(fields[8:])
		}
		if flags > bucketElement || at+position != end || keySize == 0 || end+keySize+valueSize > size {
			return nil, nil, false
		}
		e.key, e.value, e.isBucket = page[end:][:keySize], page[end+keySize:][:valueSize], flags == bucketElement
		end += keySize + valueSize
	}
	return elements, page[end:], true
}
