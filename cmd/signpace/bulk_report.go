package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/plaintext"
)

// checkOutputs finds a report that can't be written, or would overwrite an input,
// before anything is sent.
func (b *bulkCommand) checkOutputs(stdin io.Reader) error {
	if b.report == "" {
		return nil
	}
	for _, input := range append([]string{b.path, b.job.Journal}, b.sheet.Files...) {
		if input != "" && input != standardInput && sameFile(b.report, input) {
			return fmt.Errorf("--report would overwrite %s", input)
		}
	}
	if dir, err := os.Stat(filepath.Dir(b.report)); err != nil || !dir.IsDir() {
		return fmt.Errorf("--report: there is no folder %s", filepath.Dir(b.report))
	}
	info, err := os.Stat(b.report)
	switch {
	case err != nil:
		return nil //nolint:nilerr // there is nothing to overwrite
	case info.IsDir():
		return fmt.Errorf("--report: %s is a folder", b.report)
	case !info.Mode().IsRegular():
	case b.path == standardInput && readsFrom(stdin, info):
		return fmt.Errorf("--report would overwrite %s, which is standard input", b.report)
	case isPDF(b.report): // it may be a row's own letter
		return fmt.Errorf("--report would overwrite the PDF %s", b.report)
	}
	return nil
}

func readsFrom(r io.Reader, target os.FileInfo) bool {
	file, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && os.SameFile(info, target)
}

func isPDF(path string) bool {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 8)) // a file that can't be read is no row's letter
	return bytes.HasPrefix(head, []byte("%PDF-"))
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

func (b *bulkCommand) writeReport(ctx context.Context) error {
	if b.report == "" {
		return nil
	}
	file, err := os.OpenFile(b.report, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// The writer keeps its first error for Flush.
	w := csv.NewWriter(file)
	_ = w.Write([]string{"line", "id", "email", "name", "status", "envelope", "edited", "mail_dropped", "reason"})
	for r, err := range bulk.Results(ctx, b.client, b.job, b.rows) {
		if err != nil {
			return errors.Join(err, file.Close())
		}
		cells := []string{
			strconv.Itoa(r.Row.Line), r.Row.ID, addresses(r.Row), joinSigners(r.Row, func(s bulk.Signer) string { return s.Name }),
			string(r.Status), r.EnvelopeID, strconv.FormatBool(r.Edited), strconv.FormatBool(r.MailDropped), detail(r),
		}
		for i := range cells {
			cells[i] = plaintext.Cell(cells[i])
		}
		_ = w.Write(cells)
	}
	w.Flush()
	return errors.Join(w.Error(), file.Close())
}

func addresses(row bulk.Row) string {
	return joinSigners(row, func(s bulk.Signer) string { return s.Email })
}

func joinSigners(row bulk.Row, part func(bulk.Signer) string) string {
	var parts []string
	for _, s := range row.Signers {
		parts = append(parts, part(s))
	}
	return strings.Join(parts, " | ")
}
