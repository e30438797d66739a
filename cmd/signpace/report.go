package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"regexp"

	"github.com/signpace/signpace/internal/plaintext"
)

// checkReport finds a report that can't be written, or would overwrite an input, before any work is done.
func checkReport(report string, inputs ...string) error {
	if report == "" {
		return nil
	}
	for _, input := range inputs {
		if input != "" && sameFile(report, input) {
			return fmt.Errorf("--report would overwrite %s", input)
		}
	}
	if dir, err := os.Stat(filepath.Dir(report)); err != nil || !dir.IsDir() {
		return fmt.Errorf("--report: there is no folder %s", filepath.Dir(report))
	}
	switch info, _ := os.Stat(report); {
	case info == nil: // there is nothing to overwrite
	case info.IsDir():
		return fmt.Errorf("--report: %s is a folder", report)
	case info.Mode().IsRegular():
		if kind := inputKind(report); kind != "" {
			return fmt.Errorf("--report would overwrite the %s %s; name a new file or an earlier report", kind, report)
		}
	}
	return nil
}

// reportHeader matches the start of either command's report, even after a spreadsheet has saved it.
var reportHeader = regexp.MustCompile(`^\W*line\W+id\W+email\W+name\W+status\W+envelope`)

// inputKind says which kind of a job's files is at path, or returns "". It goes by content,
// because the flags name neither each row's letter nor, after the send, the sheet.
func inputKind(path string) string {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10)) // a file that can't be read is no input
	switch {
	case reportHeader.Match(head):
		return ""
	case bytes.HasPrefix(head, []byte("%PDF-")):
		return "PDF"
	case bytes.ContainsAny(head, "@\x00"): // addresses, or a binary format
		return "sheet or journal"
	}
	return ""
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	a, errA = filepath.Abs(a)
	b, errB = filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}

// writeCSV writes a report in which no cell can act as a formula.
func writeCSV(path string, header []string, rows iter.Seq2[[]string, error]) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:gosec // the user names the report
	if err != nil {
		return err
	}
	// The writer keeps its first error for Flush.
	w := csv.NewWriter(file)
	_ = w.Write(header)
	for cells, err := range rows {
		if err != nil {
			return errors.Join(err, file.Close())
		}
		for i := range cells {
			cells[i] = plaintext.Cell(cells[i])
		}
		_ = w.Write(cells)
	}
	w.Flush()
	return errors.Join(w.Error(), file.Close())
}
