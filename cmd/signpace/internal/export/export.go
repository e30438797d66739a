// Package export writes other people's text as CSV or as a workbook, so that a spreadsheet shows it and runs none of it.
package export

import (
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

func isWorkbook(name string) bool { return strings.EqualFold(filepath.Ext(name), ".xlsx") }

// CheckName refuses the name of a kind of spreadsheet that Write can't make.
func CheckName(name string) error {
	ext := strings.ToLower(filepath.Ext(name))
	if slices.Contains([]string{".xls", ".xlsm", ".xlsb", ".ods", ".numbers"}, ext) {
		return fmt.Errorf("signpace can't write a %s file; end the name in .xlsx or .csv", ext)
	}
	return nil
}

// Write writes the lines as a workbook if name ends in .xlsx, and otherwise as CSV. The first line is the header.
func Write(w io.Writer, name string, lines iter.Seq[[]string]) error {
	if isWorkbook(name) {
		return writeWorkbook(w, lines)
	}
	return writeCSV(w, lines)
}

// StartsWith reports whether the file is one table whose header starts with the titles. It is false for a file that can't be read.
func StartsWith(path string, titles []string) bool {
	read := csvHeader
	if isWorkbook(path) {
		read = workbookHeader
	}
	header := read(path)
	return len(header) >= len(titles) && slices.Equal(header[:len(titles)], titles)
}

// printable spells out the characters that a workbook can't hold or that act on a terminal. It keeps line breaks and tabs.
func printable(text string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r == 0xFFFE || r == 0xFFFF {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
