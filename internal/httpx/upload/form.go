package upload

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"mime"
	"mime/multipart"
	"net/textproto"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/internal/text/plaintext"
)

// Part is one part of a multipart body: a text or, if File is set, a document.
type Part struct {
	Name, Value string
	File        *File
	// These replace the usual headers, unless they are empty.
	Disposition, ContentType string
}

// header names a file's type, because vendors refuse multipart's own application/octet-stream.
func (p Part) header() textproto.MIMEHeader {
	disposition, contentType := p.Disposition, p.ContentType
	if p.File != nil {
		disposition = cmp.Or(disposition, multipart.FileContentDisposition(p.Name, plaintext.Line(p.File.Name)))
		contentType = cmp.Or(contentType, p.File.Checked.ContentType, PDF)
	}
	return textproto.MIMEHeader{
		"Content-Disposition": {cmp.Or(disposition, mime.FormatMediaType("form-data", map[string]string{"name": p.Name}))},
		"Content-Type":        {cmp.Or(contentType, "text/plain")},
	}
}

// File is a file that [Check] or [Measure] has read.
type File struct {
	Name    string
	Open    func() (io.ReadCloser, error)
	Checked Checked
}

// form is a multipart body with gaps for its files.
type form struct {
	text  []string // before each file, and after the last
	files []*File
}

// Form returns a multipart body that streams its files. It has the same bytes on every
// attempt and in every process, so a vendor that compares bodies recognises a repeat.
func Form(parts []Part) Body {
	var content []string
	for _, p := range parts {
		content = append(content, p.Name, p.Value)
		if p.File != nil {
			content = append(content, p.File.Checked.SHA256)
		}
	}
	// Writes to a buffer can't fail. The boundary is the content's own hash, so it is
	// always valid and nobody can make it occur in the content.
	var buf bytes.Buffer
	w := multipart.NewWriter(&buf)
	_ = w.SetBoundary(fingerprint.Digest(content...))

	f := &form{}
	body := Body{Open: f.open, ContentType: w.FormDataContentType(), Interruptible: true}
	endText := func() {
		f.text = append(f.text, buf.String())
		body.Length += int64(buf.Len())
		buf.Reset()
	}
	for _, p := range parts {
		if p.File == nil && p.Disposition+p.ContentType == "" {
			_ = w.WriteField(p.Name, p.Value)
			continue
		}
		part, _ := w.CreatePart(p.header())
		if p.File == nil {
			_, _ = io.WriteString(part, p.Value)
			continue
		}
		endText()
		f.files = append(f.files, p.File)
		body.Length += p.File.Checked.size
	}
	_ = w.Close()
	endText()
	return body
}

// Whole returns a body that is the bytes of file and nothing else.
func Whole(file *File) Body {
	if file.Checked.size == 0 { // net/http takes a body with a length of zero for one of unknown length
		return Body{ContentType: file.Checked.ContentType}
	}
	f := &form{text: []string{"", ""}, files: []*File{file}}
	return Body{Open: f.open, Length: file.Checked.size, ContentType: file.Checked.ContentType, Interruptible: true}
}

func (f *form) open() (io.ReadCloser, error) {
	body := &formReader{}
	readers := []io.Reader{strings.NewReader(f.text[0])}
	for i, file := range f.files {
		r, err := file.Open()
		if err != nil {
			return nil, errors.Join(err, body.Close())
		}
		body.files = append(body.files, r)
		readers = append(readers, &verifyingReader{r: r, want: file.Checked}, strings.NewReader(f.text[i+1]))
	}
	body.r = io.MultiReader(readers...)
	return body, nil
}

// formReader never touches its files after Close has returned, even if net/http is still reading.
type formReader struct {
	reading sync.Mutex
	r       io.Reader
	files   []io.Closer
	closed  atomic.Bool
	closing sync.Once
}

func (b *formReader) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.closed.Load() {
		return 0, fs.ErrClosed
	}
	n, err := b.r.Read(p)
	if b.closed.Load() { // Close interrupted the read, so the file is not at fault
		return 0, fs.ErrClosed
	}
	return n, err
}

// Close closes the files, which ends a stalled read, and then waits for that read.
func (b *formReader) Close() (err error) {
	b.closing.Do(func() {
		b.closed.Store(true)
		for _, file := range b.files {
			err = errors.Join(err, file.Close())
		}
		b.reading.Lock()
		defer b.reading.Unlock()
		b.r = nil
	})
	return err
}

// Size returns the number of bytes in the file.
func (c Checked) Size() int64 { return c.size }
