package signpace

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/address"
)

// SendParams describe an envelope. Files and Signers are required. A parameter
// that the vendor can't honour fails the send with [errors.ErrUnsupported] before
// any request; docs/providers.md lists them.
type SendParams struct {
	Files   []File
	Signers []Signer
	CC      []string // addresses that get a copy
	// Sequential invites each signer only when the one before has signed.
	Sequential bool

	Title            string // by default the first file's name
	Subject, Message string // of the invitation
	ExpiresInDays    int    // zero for the vendor's default

	// Extra holds further fields for the vendor's request, under its own names.
	Extra map[string]any
}

// Signer is a person who must sign.
type Signer struct {
	Email, Name string
	// Fields say where to sign. Without them the vendor's own tags in the PDF
	// apply, or else a default place.
	Fields []Field
	// Extra holds further fields for the vendor's signer, under its own names.
	Extra map[string]any
}

// Field is a place for a signer to fill in, given by an anchor or by position.
type Field struct {
	Type FieldType // a signature by default
	File int       // an index into SendParams.Files

	// Anchor is text in the PDF that the field replaces. Some vendors find any text,
	// and others only markers of their own form.
	Anchor string

	Page int // from 1
	// X and Y place the field's top left corner from the page's. All four are
	// percentages of the page.
	X, Y, Width, Height float64
}

// FieldType is what goes into a [Field].
type FieldType string

// The field types.
const (
	FieldSignature FieldType = "signature"
	FieldInitials  FieldType = "initials"
	FieldName      FieldType = "name"
	FieldDate      FieldType = "date"
	FieldText      FieldType = "text"
)

// prepared checks what every vendor requires. It returns a normalised copy, so
// that goroutines can share the caller's slices, and what to fingerprint.
func (p SendParams) prepared(ctx context.Context, maxFileSize int64) (SendParams, content, error) {
	switch {
	case len(p.Files) == 0:
		return p, nil, invalid("Files", "there is no file")
	case len(p.Signers) == 0:
		return p, nil, invalid("Signers", "there is no signer")
	}
	p.Files, p.Signers, p.CC = slices.Clone(p.Files), slices.Clone(p.Signers), slices.Clone(p.CC)
	what, err := describeInvitation(p.Title, p.Subject, p.Message, p.ExpiresInDays, p.Extra)
	if err != nil {
		return p, nil, err
	}
	if p.Sequential {
		what.add("sequential", "true")
	}
	for i := range p.Signers {
		if err := p.Signers[i].prepare(i, len(p.Files), what); err != nil {
			return p, nil, err
		}
	}
	for i := range p.CC {
		if err := prepareAddress(&p.CC[i], fmt.Sprintf("CC[%d]", i)); err != nil {
			return p, nil, err
		}
		what.addPerson("cc"+strconv.Itoa(i), p.CC[i], "")
	}
	for i := range p.Files {
		if err := p.Files[i].inspect(ctx, maxFileSize); err != nil && ctx.Err() != nil {
			return p, nil, ctx.Err()
		} else if err != nil {
			return p, nil, &Error{Kind: ErrInvalidRequest, Field: fmt.Sprintf("Files[%d]", i), Err: err}
		}
		what.add("file"+strconv.Itoa(i), p.Files[i].sum)
	}
	return p, what, nil
}

// describeInvitation covers the parameters that files and templates share.
func describeInvitation(title, subject, message string, expiresInDays int, extra map[string]any) (content, error) {
	if expiresInDays < 0 {
		return nil, invalid("ExpiresInDays", "is negative")
	}
	what := content{}
	for _, text := range [][2]string{{"Title", title}, {"Subject", subject}, {"Message", message}} {
		if err := checkText(text[0], text[1]); err != nil {
			return nil, err
		}
		what.add(strings.ToLower(text[0]), text[1])
	}
	if expiresInDays > 0 {
		what.add("expires", strconv.Itoa(expiresInDays))
	}
	return what, what.addExtra("extra", "Extra", extra)
}

// checkText refuses what JSON encoding would silently replace.
func checkText(field, text string) error {
	if !utf8.ValidString(text) {
		return invalid(field, "is not valid UTF-8")
	}
	return nil
}

func prepareAddress(email *string, field string) error {
	*email = strings.TrimSpace(*email)
	if err := address.Check(*email); err != nil {
		return invalid(field, "%s", err)
	}
	return nil
}

func preparePerson(email *string, name, field string) error {
	if err := prepareAddress(email, field+".Email"); err != nil {
		return err
	}
	return checkText(field+".Name", name)
}

func (s *Signer) prepare(index, files int, what content) error {
	field, entry := fmt.Sprintf("Signers[%d]", index), "signer"+strconv.Itoa(index)
	if err := preparePerson(&s.Email, s.Name, field); err != nil {
		return err
	}
	what.addPerson(entry, s.Email, s.Name)
	s.Fields = slices.Clone(s.Fields)
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.Type == "" {
			f.Type = FieldSignature
		}
		if problem := f.problem(files); problem != "" {
			return invalid(fmt.Sprintf("%s.Fields[%d]", field, i), "%s", problem)
		}
		what.add(entry+".field"+strconv.Itoa(i), fmt.Sprintf("%s %d %q %d %g %g %g %g", f.Type, f.File, f.Anchor, f.Page, f.X, f.Y, f.Width, f.Height))
	}
	return what.addExtra(entry+".extra", field+".Extra", s.Extra)
}

func (f Field) problem(files int) string {
	onPage := f.X >= 0 && f.Y >= 0 && f.Width >= 0 && f.Height >= 0 && f.X+f.Width <= 100 && f.Y+f.Height <= 100
	switch {
	case !slices.Contains([]FieldType{FieldSignature, FieldInitials, FieldName, FieldDate, FieldText}, f.Type):
		return fmt.Sprintf("%q is not a field type", f.Type)
	case f.File < 0 || f.File >= files:
		return fmt.Sprintf("File is %d, and there are %d files", f.File, files)
	case !onPage:
		return "X, Y, Width and Height are percentages, and must keep the field on the page"
	case f.Anchor != "" && (f.Page != 0 || f.X != 0 || f.Y != 0):
		return "give an Anchor or a position, not both"
	case f.Anchor == "" && (f.Page < 1 || f.Width == 0 || f.Height == 0):
		return "give an Anchor, or a Page (from 1) with a Width and a Height"
	}
	return ""
}
