package upload

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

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
