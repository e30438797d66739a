package upload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"sync"
)

// pdfMarkWithin is how far into a file PDF readers look for "%PDF-".
const pdfMarkWithin = 1024

// Checked is what [CheckPDF] found. Each upload of the file is compared with it.
type Checked struct {
	SHA256 string // empty for a file that has not been checked
	size   int64
	crc    uint32
}

// CheckPDF reads a file once, and no further than maxSize unless that is zero.
func CheckPDF(ctx context.Context, name string, open func() (io.ReadCloser, error), maxSize int64) (Checked, error) {
	r, err := open()
	if err != nil {
		return Checked{}, err
	}
	closeFile := sync.OnceFunc(func() { _ = r.Close() })
	defer closeFile()
	defer context.AfterFunc(ctx, closeFile)() // closing ends a stalled read
	if maxSize <= 0 {
		maxSize = math.MaxInt64 - 1
	}

	head, err := io.ReadAll(io.LimitReader(r, pdfMarkWithin))
	switch {
	case err != nil:
		return Checked{}, err
	case len(head) == 0:
		return Checked{}, fmt.Errorf("%q is empty", name)
	case !bytes.Contains(head, []byte("%PDF-")):
		return Checked{}, fmt.Errorf("%q is not a PDF", name)
	}
	sum, crc := sha256.New(), crc32.NewIEEE()
	content := io.LimitReader(io.MultiReader(bytes.NewReader(head), r), maxSize+1)
	size, err := io.Copy(io.MultiWriter(sum, crc), content)
	if err != nil {
		return Checked{}, err
	}
	if size > maxSize {
		return Checked{}, fmt.Errorf("%q is over the vendor's limit of %d bytes", name, maxSize)
	}
	return Checked{SHA256: fmt.Sprintf("%x", sum.Sum(nil)), size: size, crc: crc.Sum32()}, nil
}

// ErrFileChanged ends an upload before its last byte, so the server can't have acted on it.
var ErrFileChanged = errors.New("a file changed, or could not be read again, while it was being sent")

// verifyingReader fails with ErrFileChanged if a file is not the one that was checked.
type verifyingReader struct {
	r    io.Reader
	want Checked
	size int64
	crc  uint32
}

func (v *verifyingReader) Read(p []byte) (int, error) {
	n, err := v.r.Read(p)
	v.size += int64(n)
	v.crc = crc32.Update(v.crc, crc32.IEEETable, p[:n])
	ended := errors.Is(err, io.EOF)
	if v.size > v.want.size || ended && (v.size < v.want.size || v.crc != v.want.crc) {
		return 0, ErrFileChanged
	}
	if err != nil && !ended {
		return n, fmt.Errorf("%w: %w", ErrFileChanged, err)
	}
	return n, err
}
