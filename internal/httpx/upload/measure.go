package upload

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"io"
	"sync"
)

// Measure is [Check] for a file of any type and size. It leaves ContentType to the caller.
func Measure(ctx context.Context, open func() (io.ReadCloser, error)) (Checked, error) {
	r, closeFile, err := openWhile(ctx, open)
	if err != nil {
		return Checked{}, err
	}
	defer closeFile()
	return measure(r)
}

// openWhile opens a file, and closes it when ctx ends, which ends a stalled read.
func openWhile(ctx context.Context, open func() (io.ReadCloser, error)) (_ io.Reader, closeFile func(), _ error) {
	r, err := open()
	if err != nil {
		return nil, nil, err
	}
	closeOnce := sync.OnceFunc(func() { _ = r.Close() })
	stop := context.AfterFunc(ctx, closeOnce)
	return r, func() { stop(); closeOnce() }, nil
}

// measure reads r to its end, and copies it to others.
func measure(r io.Reader, others ...io.Writer) (Checked, error) {
	sum, crc := sha256.New(), crc32.NewIEEE()
	size, err := io.Copy(io.MultiWriter(append(others, sum, crc)...), r)
	return Checked{SHA256: hex.EncodeToString(sum.Sum(nil)), size: size, crc: crc.Sum32()}, err
}
