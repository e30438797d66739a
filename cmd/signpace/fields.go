package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
	"github.com/signpace/signpace/internal/vendors"
)

const fieldsHelp = `

--fields names a table with a line for each field, and the columns signer (from 1),
type, label, page, x, y, width, height, anchor, options and value. Leave out those
that you don't use. Places are in percent of the page, from its top left corner.
A value is read-only.`

// addLayoutFlags adds the flags that say who signs when, and where.
func addLayoutFlags(cmd *cobra.Command, job *bulk.Job, fieldsPath *string) {
	cmd.Flags().BoolVar(&job.Sequential, "sequential", false, "invite each signer only when the one before has signed")
	cmd.Flags().StringVar(fieldsPath, "fields", "", "place the fields that this CSV `file` or workbook lists")
}

// readFields reads the table at path into job. It returns nil if path is empty.
func readFields(path, encoding string, job *bulk.Job, profile signpace.Profile, progress *progress) (*sheet.Fields, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // no table is asked for
	}
	if job.Template.TemplateID != "" {
		return nil, errors.New("--fields can't be used with --template, which has its own fields")
	}
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, fmt.Errorf("--fields: %w", err)
	}
	defer func() { _ = file.Close() }() // nothing was written
	table, err := sheet.ReadFields(file, encoding)
	if problems, ok := errors.AsType[sheet.Problems](err); ok {
		for _, problem := range problems[:min(len(problems), mostListed)] {
			progress.say("%s: %s", path, problem)
		}
		return nil, fmt.Errorf("%s has %s; nothing was sent", path, count(len(problems), "problem"))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	job.Fields = table.List()
	for _, f := range job.Fields {
		if !profile.Offers.Forms && (f.ReadOnly || f.Label != "" || f.Options != nil || f.Type == signpace.FieldNumber) {
			return nil, fmt.Errorf("%s: line %d: %s is not known to take a label, a value, options or a number field", path, f.Line, profile.Name)
		}
	}
	return table, nil
}

func signaturesOf(fields []bulk.Field, signer int) []bulk.Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f bulk.Field) bool { return f.Signer != signer || f.Type != signpace.FieldSignature })
}

// checkSignatures refuses a table in which one of the signers, from 1 to signers, has nowhere to sign.
func checkSignatures(fields []bulk.Field, signers int, vendor vendors.Vendor) error {
	if len(fields) == 0 || vendor.AddsSignature {
		return nil
	}
	for n := 1; n <= signers; n++ {
		if len(signaturesOf(fields, n)) == 0 {
			return fmt.Errorf("the fields table has no signature for signer %d, and %s adds none; add a line for it", n, vendor.Name)
		}
	}
	return nil
}

// sayWhereToSign says where each signer, from 1 to signers, will sign, and whether they are invited in turn.
func sayWhereToSign(out io.Writer, job bulk.Job, signers int, vendor vendors.Vendor) {
	if job.Template.TemplateID != "" {
		say(out, "Each signature lands where the template has it.")
		if job.Sequential {
			say(out, "Signers are invited in turn, in the template's order if it has one.")
		}
		return
	}
	for n := 1; n <= signers; n++ {
		var places []string
		for _, f := range signaturesOf(job.Fields, n) {
			places = append(places, placeOf(f.Field))
		}
		if places == nil {
			say(out, "Signer %d signs %s.", n, vendor.DefaultSignature)
		} else {
			say(out, "Signer %d signs %s.", n, strings.Join(places, ", and "))
		}
	}
	switch {
	case signers < 2:
	case job.Sequential:
		say(out, "Signers are invited in turn.")
	default:
		say(out, "Signers are invited all at once. To invite them in turn, pass --sequential.")
	}
}

func placeOf(f signpace.Field) string {
	if f.Anchor != "" {
		return fmt.Sprintf("at the text %q", f.Anchor)
	}
	return fmt.Sprintf("on page %d, %g%% from the left and %g%% from the top", f.Page, f.X, f.Y)
}
