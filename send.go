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
	CC      []string // addresses that get a copy; for one with a name, see [RoleCC]
	// Sequential invites each signer only when the one before has signed.
	Sequential bool

	Title            string // by default the first file's name
	Subject, Message string // of the invitation
	ExpiresInDays    int    // zero for the vendor's default
	// RemindEveryDays has the vendor mail a reminder that many days after the invitation, and again at
	// that interval. Zero leaves the account's setting, and [NoReminders] turns reminders off.
	RemindEveryDays int

	// InApp mails no invitation. Your app gets each signer's link from [EnvelopeService.SigningLink].
	InApp bool
	// ReturnURL is the http or https page where a signer lands afterwards. Anyone can visit it,
	// so don't take a visit for a signature.
	ReturnURL string
	// Reference is your own id for the envelope, such as an order number, of up to 100 bytes.
	// It comes back on the envelope and its webhooks. Unlike an idempotency key, it need not be unique.
	Reference string

	// Extra holds further fields for the vendor's request, under its own names. It adds to the request:
	// objects are merged and lists are joined. It may replace a default, but replacing what another
	// parameter has set is an error, and so is a second entry for a field that another parameter fills.
	Extra map[string]any
}

// NoReminders is the [SendParams.RemindEveryDays] that turns the vendor's own reminders off.
const NoReminders = -1

// File is a PDF to send or, where the vendor has [Offers.Word], a Word file. Its content decides
// which, not its name. It is streamed, so a large file is never held in memory.
type File struct {
	Name string
	// Open is called once to check the file and once for each attempt, perhaps by
	// several sends at a time. It must give the same bytes each time. As with a
	// request's body, Close may be called during a Read, and should end it.
	//
	// To read the pages of a PDF over 1 MiB, signpace needs the result to be an
	// [io.ReaderAt] too, as an [os.File] is.
	Open func() (io.ReadCloser, error)

	checked upload.Checked
}

// Digest is for a [Provider]. It returns the SHA-256 of a file that a send has checked, in
// hexadecimal, and is empty for any other file.
func (f File) Digest() string { return f.checked.SHA256 }

// Size is for a [Provider]. It returns the bytes in a file that a send has checked, and zero for any other file.
func (f File) Size() int64 { return f.checked.Size() }

// ContentType is for a [Provider]. It returns the media type of a file that a send has checked, such
// as "application/pdf", and is empty for any other file.
func (f File) ContentType() string { return f.checked.ContentType }

// FileFromPath returns the file at path. If it can't be read, the send says so.
func FileFromPath(path string) File {
	return File{Name: filepath.Base(path), Open: func() (io.ReadCloser, error) {
		return os.Open(path) //nolint:gosec // the caller chooses the file
	}}
}

// FileFromBytes returns a file with the given content, which must not be modified
// while a send uses it.
func FileFromBytes(name string, content []byte) File {
	return File{Name: name, Open: upload.OpenBytes(content)}
}

// prepared checks what every vendor requires. It returns a normalised copy, so
// that goroutines can share the caller's slices, and what to fingerprint.
func (p SendParams) prepared(ctx context.Context, profile Profile) (SendParams, fingerprint.Content, error) {
	switch {
	case len(p.Files) == 0:
		return p, nil, invalid("Files", "there is no file")
	case len(p.Signers) == 0:
		return p, nil, invalid("Signers", "there is no signer")
	}
	p.Signers, p.CC = slices.Clone(p.Signers), slices.Clone(p.CC)
	what, err := p.Invitation().describe(profile)
	if err != nil {
		return p, nil, err
	}
	if p.Sequential {
		what.Add("sequential", "true")
	}
	for i := range p.Signers {
		if err := p.Signers[i].prepare(i, len(p.Files), profile, what); err != nil {
			return p, nil, err
		}
	}
	if !slices.ContainsFunc(p.Signers, func(s Signer) bool { return s.Role.acts() }) {
		return p, nil, invalid("Signers", "nobody signs or approves")
	}
	for i := range p.CC {
		if err := prepareAddress(&p.CC[i], fmt.Sprintf("CC[%d]", i)); err != nil {
			return p, nil, err
		}
		what.AddPerson("cc"+strconv.Itoa(i), p.CC[i], "")
	}
	p.Files, err = checkFiles(ctx, p.Files, profile)
	if err != nil {
		return p, nil, err
	}
	for i, f := range p.Files {
		what.Add("file"+strconv.Itoa(i), f.checked.SHA256)
	}
	// The sizes follow from the files, so they are no part of the fingerprint.
	for i, s := range p.Signers {
		if err := fitToPages(s.Fields, p.Files, fmt.Sprintf("Signers[%d]", i)); err != nil {
			return p, nil, err
		}
	}
	return p, what, nil
}

// checkFiles returns a copy of files in which each has been read once.
func checkFiles(ctx context.Context, files []File, profile Profile) ([]File, error) {
	files = slices.Clone(files)
	for i := range files {
		err := files[i].check(ctx, profile.MaxFileSize)
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, &Error{Kind: ErrInvalidRequest, Field: fmt.Sprintf("Files[%d]", i), Err: err}
		}
		if files[i].ContentType() != upload.PDF && !profile.Offers.Word {
			message := fmt.Sprintf("%q is a Word file, and %s is known to take only PDFs; save it as a PDF", files[i].Name, profile.Name)
			return nil, &Error{Kind: errors.ErrUnsupported, Field: fmt.Sprintf("Files[%d]", i), Message: message}
		}
	}
	return files, nil
}

func (f *File) check(ctx context.Context, maxSize int64) (err error) {
	if f.Name == "" || f.Open == nil {
		return errors.New("a file needs a Name and an Open function; see FileFromPath")
	}
	f.checked, err = upload.Check(ctx, f.Name, f.Open, maxSize)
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
