package signpace

import (
	"bytes"
	"errors"
	"io"
	"mime/multipart"
	"net/textproto"
	"strings"

	"github.com/signpace/signpace/internal/plaintext"
)

// Part is one part of a multipart [Request]: a text or, if File is set, a PDF.
type Part struct {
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

func newForm(parts []Part) *form {
	var content []string
	for _, p := range parts {
		if content = append(content, p.Name, p.Value); p.File != nil {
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
	return f
}

func (f *form) open() (io.ReadCloser, error) {
	var opened []io.Closer
	closeAll := func() error {
		var errs []error
		for _, c := range opened {
			errs = append(errs, c.Close())
		}
		return errors.Join(errs...)
	}
	readers := []io.Reader{strings.NewReader(f.text[0])}
	for i, file := range f.files {
		r, err := file.Open()
		if err != nil {
			return nil, errors.Join(err, closeAll())
		}
		opened = append(opened, r)
		readers = append(readers, &steadyReader{r: r, want: file}, strings.NewReader(f.text[i+1]))
	}
	return readCloser{io.MultiReader(readers...), closeAll}, nil
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
