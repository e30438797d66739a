package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/signpace/signpace/cmd/signpace/internal/export"
	"github.com/signpace/signpace/internal/text/plaintext"
)

// checkReport finds a report that can't be written, or would overwrite anything but an earlier report,
// before any work is done. An input is refused even if it is an earlier report, or does not exist yet.
func checkReport(report string, inputs ...string) error {
	if report == "" {
		return nil
	}
	if err := checkIsNoneOf("--report", report, inputs); err != nil {
		return err
	}
	// A spreadsheet goes by the name, and refuses to open CSV that is named like a workbook.
	if strings.EqualFold(filepath.Ext(report), ".xlsx") || export.CheckName(report) != nil {
		return fmt.Errorf("--report writes CSV, so it can't be named %s; end the name in .csv", report)
	}
	if dir, err := os.Stat(filepath.Dir(report)); err != nil || !dir.IsDir() {
		return fmt.Errorf("--report: there is no folder %s", filepath.Dir(report))
	}
	info, err := os.Stat(report)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("--report: %w", err)
	case info.IsDir():
		return fmt.Errorf("--report: %s is a folder", report)
	case info.Mode().IsRegular() && info.Size() > 0 && !isReport(report):
		return fmt.Errorf("--report would overwrite %s, which is not an earlier report; name a new file", report)
	}
	return nil
}

// reportHeader matches the first line of either command's report, even after a spreadsheet has saved it.
// It does not match once someone has added a column, since the file then holds their work.
var reportHeader = regexp.MustCompile(`^\W*line\W+id\W+email\W+name\W+status\W+envelope` +
	`([",;\t]+(edited|mail_dropped|sent_at|completed_at|reminded_at|problem|reason|waiting_for|changed))*"?(\r|\n|$)`)

// isReport goes by the file's content. A file that can't be read does not count as a report.
func isReport(path string) bool {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // nothing was written
	head, _ := io.ReadAll(io.LimitReader(file, 1<<10))
	return reportHeader.Match(head)
}

// checkIsNoneOf refuses a flag's output file if it is one of the other files that the command uses.
func checkIsNoneOf(flag, output string, others []string) error {
	for _, other := range others {
		if other != "" && sameFile(output, other) {
			return fmt.Errorf("%s would overwrite %s", flag, other)
		}
	}
	return nil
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

// createPrivate empties or makes a file that only its owner can read. It leaves the mode of a pipe or a terminal alone.
func createPrivate(path string) (*os.File, error) {
	const private = 0o600
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != private {
		if err := os.Chmod(path, private); err != nil {
			return nil, fmt.Errorf("%w; the file must be private, so remove it or name another", err)
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, private) //nolint:gosec // the user names the file
}

// writeCSV writes a report in which no cell can act as a formula.
func writeCSV(path string, header []string, rows iter.Seq2[[]string, error]) error {
	file, err := createPrivate(path)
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
			cells[i] = export.WithoutFormulas(plaintext.Line(cells[i]))
		}
		_ = w.Write(cells)
	}
	w.Flush()
	return errors.Join(w.Error(), file.Close())
}
