package replybody

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// PartialPattern matches the name of any file that [Save] is still writing.
const PartialPattern = ".signpace-*.partial"

// DiskError means that the folder or its disk took no file, so saving another there would fail too.
type DiskError struct {
	Creating bool // the file could not even be created, so nothing was downloaded
	Err      error
}

func (e *DiskError) Error() string { return e.Err.Error() }
func (e *DiskError) Unwrap() error { return e.Err }

// partialFile is the [Sink] that Save writes to. Each attempt starts with an empty file.
type partialFile struct{ file *os.File }

func (f partialFile) Write(p []byte) (int, error) { return f.file.Write(p) }
func (partialFile) Finish() error                 { return nil }

func (f partialFile) rewind() error {
	_, err := f.file.Seek(0, io.SeekStart)
	return errors.Join(err, f.file.Truncate(0))
}

// Save stores what download writes at path, readable by its owner alone. It writes a temporary file,
// named by partialPattern as in [os.CreateTemp], and renames it once it is complete and on disk.
func Save(path, partialPattern string, download func(io.Writer) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), partialPattern)
	if err != nil {
		return &DiskError{Creating: true, Err: err}
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := download(partialFile{partial}); err != nil {
		_ = partial.Close() // it is removed
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return &DiskError{Err: err}
	}
	return os.Rename(partial.Name(), path)
}
