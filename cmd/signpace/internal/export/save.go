package export

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// partialPrefix starts the name of path's file while it is being written.
func partialPrefix(path string) string { return "." + filepath.Base(path) + ".signpace-partial-" }

func createPartial(path string) (*os.File, error) {
	partial, err := os.CreateTemp(filepath.Dir(path), partialPrefix(path)+"*")
	if err != nil {
		return nil, fmt.Errorf("can't write in the folder %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	return partial, nil
}

// CheckFolder returns an error if Save could not create its file.
func CheckFolder(path string) error {
	trial, err := createPartial(path)
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// Save replaces the file at path in one step, with one that has the lines as [Write] writes them and
// that only its owner can read.
func Save(path string, lines iter.Seq[[]string]) error {
	removePartials(path)
	partial, err := createPartial(path)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }() // it is gone unless a step has failed
	if err := errors.Join(Write(partial, path, lines), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// removePartials removes what killed runs have left. If it can't, the next run tries again.
func removePartials(path string) {
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), partialPrefix(path)) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
