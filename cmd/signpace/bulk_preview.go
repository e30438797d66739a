package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/preview"
)

// checkPreview refuses a --preview that has nothing to draw, or would overwrite anything but an earlier preview.
func (b *bulkCommand) checkPreview() error {
	switch {
	case b.previewPath == "":
		return nil
	case !b.dryRun || b.fieldsPath == "":
		return errors.New("--preview needs --dry-run and --fields")
	}
	others := append([]string{b.path, b.fieldsPath, b.job.Journal, b.report}, b.sheet.Files...)
	if err := checkIsNoneOf("--preview", b.previewPath, others); err != nil {
		return err
	}
	info, err := os.Stat(b.previewPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("--preview: %w", err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("--preview: %s is not a regular file", b.previewPath)
	}
	earlier, err := os.ReadFile(b.previewPath)
	if err != nil || len(earlier) > 0 && !preview.Is(earlier) {
		return fmt.Errorf("--preview would overwrite %s, which is not an earlier preview; name a new file", b.previewPath)
	}
	return nil
}

// checkNoneIsAPreview refuses to send a preview, since it would show one row's values to every signer.
func checkNoneIsAPreview(files []signpace.File) error {
	for _, file := range files {
		content, err := readDocument(file)
		if err != nil {
			return err
		}
		if preview.Is(content) {
			return fmt.Errorf("%s is a preview, with one row's values drawn on it; send the PDF that it was made from", file.Name)
		}
	}
	return nil
}

func readDocument(file signpace.File) ([]byte, error) {
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(r)
	return content, errors.Join(err, r.Close())
}

// writePreview draws the fields on the PDF of the first row to go. row is nil if no row is left to send.
func (b *bulkCommand) writePreview(ctx context.Context, row *bulk.Row) error {
	if b.previewPath == "" {
		return nil
	}
	if row == nil {
		say(b.out, "No row is left to send, so no preview is written.")
		return nil
	}
	file := b.filesOf(*row)[0]
	pdf, err := readDocument(file)
	if err != nil {
		return err
	}
	isZip := bytes.HasPrefix(pdf, []byte("PK")) // a Word file is one, and may have a PDF inside
	if isZip || !bytes.Contains(pdf, []byte("%PDF-")) {
		return fmt.Errorf("--preview draws only on a PDF, and %s is not one", file.Name)
	}
	fields := slices.Clone(b.job.Fields)
	for i := range fields {
		fields[i].Value = fields[i].ValueFor(*row)
	}
	drawn, err := preview.Draw(ctx, pdf, fields)
	if err != nil {
		return fmt.Errorf("--preview can't draw on %s: %w", file.Name, err)
	}
	out, err := createPrivate(b.previewPath)
	if err != nil {
		return fmt.Errorf("--preview: %w", err)
	}
	_, err = out.Write(drawn)
	err = errors.Join(err, out.Close())
	if err != nil {
		return fmt.Errorf("--preview: %w", err)
	}
	say(b.out, "Wrote %s, with the fields and values of line %d.", b.previewPath, row.Line)
	sayWhatIsNotDrawn(b.out, fields)
	return nil
}

func sayWhatIsNotDrawn(out io.Writer, fields []bulk.Field) {
	for _, f := range fields {
		switch {
		case f.Anchor != "":
			say(out, "Not drawn: signer %d's %s field %s (line %d of the fields table), because only the vendor finds an anchor.", f.Signer, f.Type, placeOf(f.Field), f.Line)
		case !preview.CanShow(f.Label + f.Value + strings.Join(f.Options, "")):
			say(out, "The preview's font lacks some characters of the field on line %d of the fields table, and shows them as ?. The vendor gets the real ones.", f.Line)
		}
	}
}
