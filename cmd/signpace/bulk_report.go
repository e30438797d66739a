package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/signpace/signpace/bulk"
)

func (b *bulkCommand) checkOutputs(stdin io.Reader) error {
	inputs := append([]string{b.job.Journal, b.fieldsPath}, b.sheet.Files...)
	if b.path != standardInput {
		return checkReport(b.report, append(inputs, b.path)...)
	}
	if info, err := os.Stat(b.report); err == nil && info.Mode().IsRegular() && readsFrom(stdin, info) {
		return fmt.Errorf("--report would overwrite %s, which is standard input", b.report)
	}
	return checkReport(b.report, inputs...)
}

func readsFrom(r io.Reader, target os.FileInfo) bool {
	file, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && os.SameFile(info, target)
}

func (b *bulkCommand) writeReport(ctx context.Context) error {
	if b.report == "" {
		return nil
	}
	header := []string{"line", "id", "email", "name", "status", "envelope", "edited", "mail_dropped", "reason"}
	return writeCSV(b.report, header, func(yield func([]string, error) bool) {
		for r, err := range bulk.Results(ctx, b.client, b.job, b.rows) {
			cells := []string{
				strconv.Itoa(r.Row.Line), r.Row.ID, addresses(r.Row), joinSigners(r.Row, func(s bulk.Signer) string { return s.Name }),
				string(r.Status), r.EnvelopeID, strconv.FormatBool(r.Edited), strconv.FormatBool(r.MailDropped), detail(r),
			}
			if !yield(cells, err) {
				return
			}
		}
	})
}

func addresses(row bulk.Row) string {
	return joinSigners(row, func(s bulk.Signer) string { return s.Email })
}

func joinSigners(row bulk.Row, part func(bulk.Signer) string) string {
	var parts []string
	for _, s := range row.Signers {
		parts = append(parts, part(s))
	}
	return strings.Join(parts, listSeparator)
}
