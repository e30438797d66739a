package signpace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/address"
	"github.com/signpace/signpace/internal/claim"
	"github.com/signpace/signpace/internal/departure"
	"github.com/signpace/signpace/internal/fingerprint"
	"github.com/signpace/signpace/internal/gate"
	"github.com/signpace/signpace/internal/upload"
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

// File is a PDF to send. It is streamed, never held in memory.
type File struct {
	Name string
	// Open is called once to check the file and once for each attempt, perhaps by
	// several sends at a time. It must give the same bytes each time. As with a
	// request's body, Close may be called during a Read, and should end it.
	Open func() (io.ReadCloser, error)

	checked upload.Checked
}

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
func (p SendParams) prepared(ctx context.Context, maxFileSize int64) (SendParams, fingerprint.Content, error) {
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
		if err := p.Files[i].check(ctx, maxFileSize); err != nil && ctx.Err() != nil {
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

// describeInvitation covers the parameters that files and templates share.
func describeInvitation(title, subject, message string, expiresInDays int, extra map[string]any) (fingerprint.Content, error) {
	if expiresInDays < 0 {
		return nil, invalid("ExpiresInDays", "is negative")
	}
	what := fingerprint.Content{}
	for _, text := range [][2]string{{"Title", title}, {"Subject", subject}, {"Message", message}} {
		if err := checkText(text[0], text[1]); err != nil {
			return nil, err
		}
		what.Add(strings.ToLower(text[0]), text[1])
	}
	if expiresInDays > 0 {
		what.Add("expires", strconv.Itoa(expiresInDays))
	}
	return what, addExtra(what, "extra", "Extra", extra)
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
	case f.Anchor != "" && (f.Page != 0 || f.X != 0 || f.Y != 0):
		return "give an Anchor or a position, not both"
	case f.Anchor == "" && (f.Page < 1 || f.Width == 0 || f.Height == 0):
		return "give an Anchor, or a Page (from 1) with a Width and a Height"
	}
	return ""
}

// sendOnce runs a provider's send. No other send in this process has its key meanwhile, and a
// shutdown lets it finish once it has made its first write.
func (c *Call) sendOnce(ctx context.Context, what fingerprint.Content, send func(context.Context) (*Envelope, error)) (*Envelope, error) {
	c.fingerprint = what.Sum()
	if c.checkOnly { // it must neither wait for a claim nor touch the store
		return send(claim.With(ctx, claim.NewBook(nil).Open("", c.fingerprint)))
	}
	ctx, pass, err := c.client.sends.Enter(ctx)
	if err != nil {
		return nil, &Error{Kind: ErrShuttingDown}
	}
	defer pass.Leave()

	env, err := c.sendClaimed(departure.Before(ctx, pass.Begin), send)
	if err != nil && errors.Is(context.Cause(ctx), gate.ErrClosed) {
		return nil, &Error{Kind: ErrShuttingDown, OutcomeUnknown: errors.Is(err, ErrOutcomeUnknown)}
	} else if err != nil {
		return nil, err
	}
	env.IdempotencyKey = c.key
	return env, nil
}

func (c *Call) sendClaimed(ctx context.Context, send func(context.Context) (*Envelope, error)) (*Envelope, error) {
	if !c.keyGiven {
		c.spareKey = rand.Text() // so that the claim has the right name if the provider uses a key
	}
	name := claim.Name(c.budgets.account.Name, cmp.Or(c.key, c.spareKey))
	unlock, err := c.client.claims.Lock(ctx, name)
	if err != nil {
		return nil, &Error{Kind: ErrIdempotencyInProgress, OutcomeUnknown: true, Err: err}
	}
	defer unlock()
	return send(claim.With(ctx, c.client.claims.Open(name, c.fingerprint)))
}
