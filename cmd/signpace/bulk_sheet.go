package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

// standardInput is the file name that stands for it.
const standardInput = "-"

// source names the sheet in messages.
func (b *bulkCommand) source() string {
	if b.path == standardInput {
		return "standard input"
	}
	return b.path
}

func (b *bulkCommand) readSheet(ctx context.Context, input io.Reader) error {
	if b.path != standardInput {
		file, err := os.Open(b.path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	journal, err := os.Stat(b.job.Journal)
	b.sheet.Resumed = err == nil && journal.Size() > 0
	table, err := sheet.Read(input, b.sheet)
	if err != nil {
		return fmt.Errorf("%s: %w", b.source(), err)
	}
	if err := b.matchFields(ctx, table); err != nil {
		return err
	}
	for _, note := range table.Notes() {
		say(b.out, "%s", note)
	}
	b.job.Send.Files, b.rows = table.FixedFiles(), table.Rows()
	return nil
}

// matchFields matches the further columns with the template's fields.
func (b *bulkCommand) matchFields(ctx context.Context, table *sheet.Sheet) error {
	mapped := table.MappedLabels()
	switch fromFiles := len(b.sheet.Files) > 0; {
	case fromFiles && len(mapped) > 0:
		return fmt.Errorf("--column: %q is not email, name, id or slot, and only a template has other fields", mapped[0])
	case fromFiles, !table.MayHaveValues():
		return nil
	}
	switch {
	case b.client.Profile().Offers.GetTemplate:
		template, err := b.client.Templates.Get(ctx, b.job.Template.TemplateID)
		if err != nil {
			return err
		}
		return table.UseTemplate(template)
	case len(mapped) > 0:
		return fmt.Errorf("%s has no known way to prefill a template; remove --column for %q", b.conn.provider, mapped)
	case len(b.sheet.Columns) == 0 && len(table.Unused()) > 0:
		return fmt.Errorf("%s has no known way to prefill a template; remove the columns %q, or name the email's column with --column to leave them out", b.conn.provider, table.Unused())
	}
	return nil
}

// checkInvitation refuses a flag that the vendor can't honour, even if every row leaves it empty.
func (b *bulkCommand) checkInvitation(ctx context.Context) error {
	if b.job.Template.TemplateID != "" && len(b.sheet.CC) > 0 {
		return errors.New("--cc can't be used with --template, which has its own recipients")
	}
	if b.lacks(ctx, signpace.SendParams{}) {
		return nil // it can't send at all, which the plan reports
	}
	for _, flag := range []struct {
		name    string
		given   bool
		example signpace.SendParams
	}{
		{"--subject", b.sheet.Subject != "", signpace.SendParams{Subject: "Subject"}},
		{"--message", b.sheet.Message != "", signpace.SendParams{Message: "Message"}},
		{"--cc", len(b.sheet.CC) > 0, signpace.SendParams{CC: []string{"copy@example.com"}}},
	} {
		if flag.given && b.lacks(ctx, flag.example) {
			return fmt.Errorf("%s is not known to offer %s for this kind of send; leave the flag out", b.conn.provider, flag.name)
		}
	}
	return nil
}

// lacks reports whether the vendor can't take a send with these parameters. It makes no request.
func (b *bulkCommand) lacks(ctx context.Context, params signpace.SendParams) bool {
	const email, name = "signer@example.com", "Signer"
	if id := b.job.Template.TemplateID; id != "" {
		return errors.Is(b.client.Templates.Check(ctx, signpace.TemplateSendParams{
			TemplateID: id, Subject: params.Subject, Message: params.Message,
			Recipients: []signpace.TemplateRecipient{{Slot: "signer", Email: email, Name: name}},
		}), errors.ErrUnsupported)
	}
	params.Files = []signpace.File{signpace.FileFromBytes("document.pdf", []byte("%PDF-"))}
	params.Signers = []signpace.Signer{{Email: email, Name: name}}
	return errors.Is(b.client.Envelopes.Check(ctx, params), errors.ErrUnsupported)
}
