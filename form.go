package signpace

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"mime/multipart"
	"net/textproto"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/signpace/signpace/internal/plaintext"
)

// FormPart is one part of a multipart [Request]: a text or, if File is set, a PDF.
type FormPart struct {
	Name  string
	Value string
	File  *File // one of the send's own Files
}

// form is a multipart body that streams its files and is the same, byte for byte,
// on every attempt and in every process.
type form struct {
	contentType string
	length      int64
	text        []string // before each file, and after the last
	files       []*File
}

func newForm(parts []FormPart) (*form, error) {
	var content []string
	for _, p := range parts {
		if content = append(content, p.Name, p.Value); p.File != nil {
			if p.File.sum == "" {
				return nil, invalid("Form", "the file in part %q is not one of the send's own Files", p.Name)
			}
			content = append(content, p.File.sum)
		}
	}
	// Writes to a buffer can't fail, and the boundary is always valid. As the
	// content's own hash, it also can't be made to occur in the content.
	var buf bytes.Buffer
	w := multipart.NewWriter(&buf)
	_ = w.SetBoundary(digest(content...))

	f := &form{contentType: w.FormDataContentType()}
	cut := func() {
		f.text = append(f.text, buf.String())
		f.length += int64(buf.Len())
		buf.Reset()
	}
	for _, p := range parts {
		if p.File == nil {
			_ = w.WriteField(p.Name, p.Value)
			continue
		}
		// CreateFormFile would say application/octet-stream, which vendors refuse.
		_, _ = w.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(p.Name, plaintext.Line(p.File.Name))},
			"Content-Type":        {"application/pdf"},
		})
		cut()
		f.files = append(f.files, p.File)
		f.length += p.File.size
	}
	_ = w.Close()
	cut()
	return f, nil
}

func (f *form) open() (io.ReadCloser, error) {
	body := &formBody{}
	readers := []io.Reader{strings.NewReader(f.text[0])}
	for i, file := range f.files {
		r, err := file.Open()
		if err != nil {
			return nil, errors.Join(err, body.Close())
		}
		body.files = append(body.files, r)
		readers = append(readers, &steadyReader{r: r, want: file}, strings.NewReader(f.text[i+1]))
	}
	body.r = io.MultiReader(readers...)
	return body, nil
}

// formBody does not touch its files once Close has returned, whoever is still reading.
type formBody struct {
	reading sync.Mutex
	r       io.Reader
	files   []io.Closer
	closed  atomic.Bool
	closing sync.Once
}

func (b *formBody) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if !b.closed.Load() {
		if n, err := b.r.Read(p); !b.closed.Load() { // else the error is of our own making
			return n, err
		}
	}
	return 0, fs.ErrClosed
}

// Close closes the files first, which ends a read that is stalled, and then waits for it.
func (b *formBody) Close() (err error) {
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
