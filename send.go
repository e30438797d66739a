package signpace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/httpx/upload"
	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/internal/text/address"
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

	// InApp mails no invitation. Your app gets each signer's link from [EnvelopeService.SigningLink].
	InApp bool
	// ReturnURL is the http or https page where a signer lands afterwards. Anyone can visit it,
	// so don't take a visit for a signature.
	ReturnURL string
	// Reference is your own id for the envelope, such as an order number, of up to 100 bytes.
	// It comes back on the envelope and its webhooks. Unlike an idempotency key, it need not be unique.
	Reference string

	// Extra holds further fields for the vendor's request, under its own names.
	Extra map[string]any
}

// File is a PDF to send. It is streamed, never held in memory.
type File struct {
	Name string
	// Open is called once to check the file and once for each attempt, perhaps by
	// several sends at a time. It must give the same bytes each time. As with a
	// request's body, Close may be called during a Read, and should end it.
	Open func() (io.ReadCloser, error)

	checked upload.Checked
}

// Digest is for a [Provider]. It returns the SHA-256 of a file that a send has checked, in
// hexadecimal, and is empty for any other file.
func (f File) Digest() string { return f.checked.SHA256 }

// FileFromPath returns the file at path. If it can't be read, the send says so.
func FileFromPath(path string) File {
	return File{Name: filepath.Base(path), Open: func() (io.ReadCloser, error) {
		return os.Open(path) //nolint:gosec // the caller chooses the file
	}}
}

// FileFromBytes returns a file with the given content, which must not be modified
// while a send uses it.
func FileFromBytes(name string, pdf []byte) File {
	return File{Name: name, Open: upload.Bytes("", pdf).Open}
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
	// PageWidth and PageHeight are the page's size in points: 595 by 842 for A4, and 612 by 792 for
	// US Letter. A vendor that places fields in points needs them with a position. Others ignore them.
	PageWidth, PageHeight float64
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

// The further types that only a [TemplateField] has. One that signpace does not know has the vendor's word.
const (
	FieldNumber   FieldType = "number"
	FieldRadio    FieldType = "radio"
	FieldCheckbox FieldType = "checkbox"
	FieldDropdown FieldType = "dropdown"
)

// prepared checks what every vendor requires. It returns a normalised copy, so
// that goroutines can share the caller's slices, and what to fingerprint.
func (p SendParams) prepared(ctx context.Context, profile Profile) (SendParams, fingerprint.Content, error) {
	switch {
	case len(p.Files) == 0:
		return p, nil, invalid("Files", "there is no file")
	case len(p.Signers) == 0:
		return p, nil, invalid("Signers", "there is no signer")
	}
	p.Files, p.Signers, p.CC = slices.Clone(p.Files), slices.Clone(p.Signers), slices.Clone(p.CC)
	what, err := p.Invitation().describe(profile)
	if err != nil {
		return p, nil, err
	}
	if p.Sequential {
		what.Add("sequential", "true")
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
		what.AddPerson("cc"+strconv.Itoa(i), p.CC[i], "")
	}
	for i := range p.Files {
		if err := p.Files[i].check(ctx, profile.MaxFileSize); err != nil && ctx.Err() != nil {
			return p, nil, ctx.Err()
		} else if err != nil {
			return p, nil, &Error{Kind: ErrInvalidRequest, Field: fmt.Sprintf("Files[%d]", i), Err: err}
		}
		what.Add("file"+strconv.Itoa(i), p.Files[i].checked.SHA256)
	}
	return p, what, nil
}

func (f *File) check(ctx context.Context, maxSize int64) (err error) {
	if f.Name == "" || f.Open == nil {
		return errors.New("a file needs a Name and an Open function; see FileFromPath")
	}
	f.checked, err = upload.CheckPDF(ctx, f.Name, f.Open, maxSize)
	return err
}

func addExtra(what fingerprint.Content, entry, field string, extra map[string]any) error {
	if err := what.AddJSON(entry, extra); err != nil {
		return &Error{Kind: ErrInvalidRequest, Field: field, Err: err}
	}
	return nil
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

func (s *Signer) prepare(index, files int, what fingerprint.Content) error {
	field, entry := fmt.Sprintf("Signers[%d]", index), "signer"+strconv.Itoa(index)
	if err := preparePerson(&s.Email, s.Name, field); err != nil {
		return err
	}
	what.AddPerson(entry, s.Email, s.Name)
	s.Fields = slices.Clone(s.Fields)
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.Type == "" {
			f.Type = FieldSignature
		}
		if problem := f.problem(files); problem != "" {
			return invalid(fmt.Sprintf("%s.Fields[%d]", field, i), "%s", problem)
		}
		what.Add(entry+".field"+strconv.Itoa(i), fmt.Sprintf("%s %d %q %d %g %g %g %g", f.Type, f.File, f.Anchor, f.Page, f.X, f.Y, f.Width, f.Height))
		if f.PageWidth != 0 {
			what.Add(entry+".page"+strconv.Itoa(i), fmt.Sprintf("%g %g", f.PageWidth, f.PageHeight))
		}
	}
	return addExtra(what, entry+".extra", field+".Extra", s.Extra)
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
	case (f.PageWidth != 0 || f.PageHeight != 0) && !(isPageSide(f.PageWidth) && isPageSide(f.PageHeight)):
		return "PageWidth and PageHeight are in points, and must both be from 72 to 14,400; A4 is 595 by 842"
	case f.Anchor != "" && (f.Page != 0 || f.X != 0 || f.Y != 0):
		return "give an Anchor or a position, not both"
	case f.Anchor == "" && (f.Page < 1 || f.Width == 0 || f.Height == 0):
		return "give an Anchor, or a Page (from 1) with a Width and a Height"
	}
	return ""
}

// isPageSide reports whether points is between one inch and the largest page that a PDF allows.
// The lower bound catches a size that was given in inches.
func isPageSide(points float64) bool { return points >= 72 && points <= 14_400 }
