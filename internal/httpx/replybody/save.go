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

// Save stores what download writes at path, readable by its owner alone. It writes a temporary file,
// named by partialPattern as in [os.CreateTemp], and renames it once it is complete and on disk.
func Save(path, partialPattern string, download func(io.Writer) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), partialPattern)
	if err != nil {
		return &DiskError{Creating: true, Err: err}
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := download(partial); err != nil {
		_ = partial.Close() // it is removed
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return &DiskError{Err: err}
	}
	return os.Rename(partial.Name(), path)
}
