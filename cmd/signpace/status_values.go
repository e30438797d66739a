package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/export"
)

// exportColumns come before the labels. They also tell an earlier export from any other file.
func exportColumns() []string {
	return []string{"line", "id", "email", "name", "status", "waiting_for", "completed_at", "changed", "note"}
}

// checkExport finds, before any request, an export that can't be written or would overwrite anything but an earlier one.
func checkExport(path string, others ...string) error {
	if path == "" {
		return nil
	}
	if err := checkIsNoneOf("--values", path, others); err != nil {
		return err
	}
	if err := export.CheckName(path); err != nil {
		return fmt.Errorf("--values: %w", err)
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("--values: %w", err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("--values: %s is a folder, a link or a device; name a file", path)
	case info.Size() > 0 && !export.StartsWith(path, exportColumns()):
		return fmt.Errorf("--values would overwrite %s, which is not an earlier export; name a new file", path)
	}
	if err := export.CheckFolder(path); err != nil {
		return fmt.Errorf("--values: %w", err)
	}
	return nil
}

func writeExport(path string, table *bulk.ValueTable) error {
	if err := checkExport(path); err != nil { // again, since the file may have changed during hours of reading
		return err
	}
	header := table.Titles(exportColumns()...)
	lines := func(yield func([]string) bool) {
		if !yield(header) {
			return
		}
		for _, line := range table.Lines {
			l := statusLineOf(line.Row)
			cells := make([]string, len(header))
			fixed := copy(cells, []string{
				l.lineText(), l.ID, l.Email, l.Name, l.Status.Label(), strings.Join(l.WaitingFor, listSeparator),
				l.CompletedAt, strings.Join(l.Changed, listSeparator), line.Note,
			})
			copy(cells[fixed:], line.Cells)
			if !yield(cells) {
				return
			}
		}
	}
	return export.Save(path, lines)
}
