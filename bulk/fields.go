package bulk

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/fingerprint"
)

// Field is a field that every row of a job gets.
type Field struct {
	signpace.Field
	Signer int // whose it is: 1 for a row's first signer
	// ValueFrom, unless empty, is the key in each row's Values that gives the field its Value.
	ValueFrom string
	Line      int // of the table that it came from, for errors
}

// ValueFor returns what the field is prefilled with on a row.
func (f Field) ValueFor(row Row) string {
	if f.ValueFrom == "" {
		return f.Value
	}
	return row.Values[f.ValueFrom]
}

func nameField(fields []Field, index int) string {
	if line := fields[index].Line; line > 0 {
		return fmt.Sprintf("line %d of the fields table", line)
	}
	return fmt.Sprintf("Fields[%d]", index)
}

// checkFields finds what is wrong with a job's Fields on any vendor.
func checkFields(job Job) error {
	const mostSigners = 999
	if len(job.Fields) > 0 && job.Template.TemplateID != "" {
		return errors.New("a template has its own fields, so the job can't have Fields")
	}
	for i, f := range job.Fields {
		if f.Signer < 1 || f.Signer > mostSigners {
			return fmt.Errorf("%s: the signer is %d, and must be from 1 to %d", nameField(job.Fields, i), f.Signer, mostSigners)
		}
	}
	return nil
}

// layoutID stands for the job's Sequential and Fields in the journal. It is empty for a job with
// neither, and must be the same in every release. The order of the fields does not count.
func layoutID(job Job) string {
	var id string
	if job.Sequential {
		id = "sequential;"
	}
	var parts []string
	for _, f := range job.Fields {
		parts = append(parts, fmt.Sprintf("%d %q %d %q %d %g %g %g %g %g %g %q %q %q %t %t %q", f.Signer, f.Type, f.File, f.Anchor, f.Page,
			f.X, f.Y, f.Width, f.Height, f.PageWidth, f.PageHeight, f.Label, f.Value, f.ValueFrom, f.ReadOnly, f.Optional, f.Options))
	}
	if parts != nil {
		slices.Sort(parts)
		id += "fields:" + fingerprint.Digest(parts...) + ";"
	}
	return id
}

// addFields gives a row's signers the job's fields, with the row's values.
func (c *content) addFields(signers []signpace.Signer, row Row) {
	for i := range signers {
		signers[i].Fields = slices.Clip(signers[i].Fields) // all rows share those of Send.Signers
	}
	for _, f := range c.fields {
		if f.Signer <= len(signers) {
			f.Value = f.ValueFor(row)
			signers[f.Signer-1].Fields = append(signers[f.Signer-1].Fields, f.Field)
		}
	}
}

// fitsFields refuses a row that would go out without one of the job's fields, or without one of its own values.
func (c *content) fitsFields(row Row) error {
	for i, f := range c.fields {
		if f.Signer > len(row.Signers) {
			return fmt.Errorf("%s is for signer %d, whom the row lacks", nameField(c.fields, i), f.Signer)
		}
	}
	if len(row.Values) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(row.Values)) {
		if !slices.ContainsFunc(c.fields, func(f Field) bool { return f.ValueFrom == key && key != "" }) {
			return fmt.Errorf("only a template takes values, or a field that names one in ValueFrom, and none names %q", key)
		}
	}
	return nil
}

// locate rewrites an error about one signer's field so that it names the job's field instead.
func (c *content) locate(err error) error {
	e, ok := errors.AsType[*signpace.Error](err)
	if !ok {
		return err
	}
	var signer, place int
	if _, scanErr := fmt.Sscanf(e.Field, "Signers[%d].Fields[%d]", &signer, &place); scanErr != nil {
		return err
	}
	if signer < len(c.send.Signers) {
		place -= len(c.send.Signers[signer].Fields)
	}
	for i, f := range c.fields {
		if f.Signer != signer+1 {
			continue
		}
		if place == 0 {
			return fieldError{name: nameField(c.fields, i), refusal: e}
		}
		place--
	}
	return err
}

// fieldError is the client's refusal of one of the job's fields.
type fieldError struct {
	name    string
	refusal *signpace.Error
}

func (e fieldError) Error() string {
	var signer, place int
	var part string // such as "Page", whose message begins with "is"
	_, _ = fmt.Sscanf(e.refusal.Field, "Signers[%d].Fields[%d].%s", &signer, &place, &part)
	if part != "" {
		part += " "
	}
	return e.name + ": " + part + e.refusal.Message
}

func (e fieldError) Is(target error) bool { return errors.Is(e.refusal, target) }

// checkOrder refuses a sequential job if the vendor can't set the order of a template, and the template has none.
func (c *content) checkOrder(job Job) error {
	switch {
	case !job.Sequential, c.template.Sequential:
		return nil
	case c.stored == nil:
		return fmt.Errorf("%w: %s has no known way to set or read a template's signing order", errors.ErrUnsupported, c.client.Profile().Name)
	case !c.stored.Sequential:
		return fmt.Errorf("%w: the template invites some signers at once, and a send on %s can't change that; set a signing order in the template",
			errors.ErrUnsupported, c.client.Profile().Name)
	}
	return nil
}
