package sheet

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/signpace/signpace"
)

func (m *mapping) filesVary() bool {
	return slices.ContainsFunc(m.files, func(p pattern) bool { return len(p.titles()) > 0 })
}

// ownFiles returns the row's files, or nil if all rows have the same.
func (l *line) ownFiles() []signpace.File {
	if !l.filesVary() {
		return nil
	}
	var files []signpace.File
	for _, p := range l.files {
		if len(p.titles()) == 0 {
			files = append(files, signpace.FileFromPath(p.expand(nil)))
		} else {
			files = append(files, l.ownFile(p))
		}
	}
	return files
}

var drive = regexp.MustCompile(`^[A-Za-z]:`)

// ownFile keeps the file inside the folder that the pattern names before its first placeholder.
// Only a cell that is the whole pattern may name subfolders.
func (l *line) ownFile(p pattern) signpace.File {
	var folder string
	if !p[0].placeholder {
		folder, _ = filepath.Split(p[0].text)
	}
	path := p.expand(func(column int) string {
		cell, title := l.cell(column), l.header.columns[column].title
		switch {
		case cell == "":
			l.complain("--file needs the cell under %q, which is empty", title)
		case strings.Contains(cell, `\`), strings.Contains(cell, "/") && len(p) > 1, drive.MatchString(cell), strings.ContainsFunc(cell, unicode.IsControl):
			l.complain("--file can't use %q under %q: a cell may hold part of a file's name, and the flag names the folder", cell, title)
		}
		return cell
	})
	inside := path[len(folder):]
	if !filepath.IsLocal(inside) || slices.Contains(strings.Split(filepath.ToSlash(inside), "/"), "..") {
		l.complain("--file: %q leads out of the folder %q", path, filepath.Clean(folder))
	}
	return signpace.File{Name: filepath.Base(path), Open: func() (io.ReadCloser, error) {
		file, err := openInside(filepath.Clean(folder), inside)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err // its path lacks the folder
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return file, nil
	}}
}

// openInside follows no symbolic link that leaves the folder.
func openInside(folder, path string) (*os.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // the file stays open
	info, err := root.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would hang
		return nil, errors.New("not a regular file")
	}
	return root.Open(path)
}
