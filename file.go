package signpace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
)

// File is a PDF to send. It is streamed, never held in memory.
type File struct {
	Name string
	// Open is called once to check the file and once for each attempt, perhaps by
	// several sends at a time. It must give the same bytes each time. As with a
	// request's body, Close may be called during a Read, and should end it.
	Open func() (io.ReadCloser, error)

	// What the check found.
	size int64
	sum  string
	crc  uint32
}

// FileFromPath returns the file at path. If it can't be read, the send says so.
func FileFromPath(path string) File {
	return File{Name: filepath.Base(path), Open: func() (io.ReadCloser, error) {
		return os.Open(path) //nolint:gosec // the caller chooses the file
	}}
}

// FileFromBytes returns a file with the given content, which must not be modified
// while a send uses it.
func FileFromBytes(name string, pdf []byte) File { return File{Name: name, Open: replay(pdf)} }

// pdfHeaderWithin is how far into a file readers look for the PDF mark.
const pdfHeaderWithin = 1024

// inspect reads the file once, and no further than maxSize.
func (f *File) inspect(ctx context.Context, maxSize int64) error {
	if f.Name == "" || f.Open == nil {
		return errors.New("a file needs a Name and an Open function; see FileFromPath")
	}
	r, err := f.Open()
	if err != nil {
		return err
	}
	closeFile := sync.OnceFunc(func() { _ = r.Close() })
	defer closeFile()
	defer context.AfterFunc(ctx, closeFile)() // which ends a read that is stalled
	if maxSize <= 0 {
		maxSize = math.MaxInt64 - 1
	}

	head, err := io.ReadAll(io.LimitReader(r, pdfHeaderWithin))
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return fmt.Errorf("%q is empty", f.Name)
	case !bytes.Contains(head, []byte("%PDF-")):
		return fmt.Errorf("%q is not a PDF", f.Name)
	}
	sum, crc := sha256.New(), crc32.NewIEEE()
	content := io.LimitReader(io.MultiReader(bytes.NewReader(head), r), maxSize+1)
	if f.size, err = io.Copy(io.MultiWriter(sum, crc), content); err != nil {
		return err
	}
	if f.size > maxSize {
		return fmt.Errorf("%q is over the vendor's limit of %d bytes", f.Name, maxSize)
	}
	f.sum, f.crc = fmt.Sprintf("%x", sum.Sum(nil)), crc.Sum32()
	return nil
}

var errFileChanged = errors.New("a file changed, or could not be read again, while it was being sent")

// steadyReader fails, before the request is complete, if a file is not the one
// that was inspected.
type steadyReader struct {
	r    io.Reader
	want *File
	size int64
	crc  uint32
}

func (s *steadyReader) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.size += int64(n)
	s.crc = crc32.Update(s.crc, crc32.IEEETable, p[:n])
	ended := errors.Is(err, io.EOF)
	if s.size > s.want.size || ended && (s.size < s.want.size || s.crc != s.want.crc) {
		return 0, errFileChanged
	}
	if err != nil && !ended {
		return n, fmt.Errorf("%w: %w", errFileChanged, err)
	}
	return n, err
}
