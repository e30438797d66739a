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
	if info, err := os.Stat(report); err == nil && info.IsDir() {
		return fmt.Errorf("--report: %s is a folder", report)
	}
	if bytes.HasPrefix(headOf(report), []byte("%PDF-")) { // it may be a row's own letter, or a signed one
		return fmt.Errorf("--report would overwrite the PDF %s", report)
	}
	return nil
}

// reportHeader matches the start of either command's report, even after a spreadsheet has saved it.
var reportHeader = regexp.MustCompile(`^\W*line\W+id\W+email\W+name\W+status\W+envelope`)

// checkNotASheet goes by content, for a command whose flags don't name the job's sheet.
func checkNotASheet(report string) error {
	if head := headOf(report); bytes.ContainsAny(head, "@\x00") && !reportHeader.Match(head) { // addresses, or a binary format
		return fmt.Errorf("--report would overwrite the sheet or journal %s; name a new file or an earlier report", report)
	}
	return nil
}

// headOf returns the start of a regular file, or nil if there is none that can be read.
func headOf(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return head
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
