package upload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/signpace/signpace/internal/httpx/upload/pdfpages"
)

// The media types of the files that [Check] accepts.
const (
	PDF  = "application/pdf"
	Docx = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
	Doc  = "application/msword"
)

// pdfMarkWithin is how far into a file PDF readers look for "%PDF-".
const pdfMarkWithin = 1024

// Checked is what [Check] found. Each upload of the file is compared with it.
type Checked struct {
	SHA256      string // empty for a file that has not been checked
	ContentType string
	Pages       []pdfpages.Size // empty unless the file is a PDF that could be parsed
	size        int64
	crc         uint32
}

// OpenBytes returns a function that opens data so that [Check] can read any part of it.
func OpenBytes(data []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return bytesFile{bytes.NewReader(data)}, nil }
}

type bytesFile struct{ *bytes.Reader }

func (bytesFile) Close() error { return nil }

// Check reads a file once, and no further than maxSize unless that is zero.
func Check(ctx context.Context, name string, open func() (io.ReadCloser, error), maxSize int64) (Checked, error) {
	r, closeFile, err := openWhile(ctx, open)
	if err != nil {
		return Checked{}, err
	}
	defer closeFile()
	if maxSize <= 0 {
		maxSize = math.MaxInt64 - 1
	}

	head, err := io.ReadAll(io.LimitReader(r, pdfMarkWithin))
	if err != nil {
		return Checked{}, err
	}
	if len(head) == 0 {
		return Checked{}, fmt.Errorf("%q is empty", name)
	}
	pdfStart := int64(bytes.Index(head, []byte("%PDF-")))
	wordType, wordPart := wordFormat(head)
	if pdfStart < 0 && wordType == "" {
		return Checked{}, fmt.Errorf("%q is not a PDF or a Word file", name)
	}

	readers := []io.Writer{wordPart}
	// A PDF is read from its end. For a stream that can't go back, a copy serves if it is small.
	whole, canGoBack := r.(io.ReaderAt)
	var kept smallCopy
	if !canGoBack {
		readers = append(readers, &kept)
	}
	content := io.LimitReader(io.MultiReader(bytes.NewReader(head), r), maxSize+1)
	if len(head) < pdfMarkWithin { // that is the whole file, so copying it needs no buffer
		content = bytes.NewReader(head)
	}
	checked, err := measure(content, readers...)
	if err != nil {
		return Checked{}, err
	}
	checked.ContentType = PDF
	size := checked.size
	switch {
	case size > maxSize:
		return Checked{}, fmt.Errorf("%q is over the vendor's limit of %d bytes", name, maxSize)
	case wordPart.found:
		checked.ContentType = wordType
		return checked, nil
	case pdfStart < 0:
		return Checked{}, fmt.Errorf("%q is not a PDF or a Word file, or it needs a password to open", name)
	case !canGoBack:
		whole = bytes.NewReader(kept.data)
	}
	// Vendors repair many a file that can't be parsed here, so only a password is a reason to refuse.
	checked.Pages, err = pdfpages.Read(io.NewSectionReader(whole, pdfStart, size-pdfStart), size-pdfStart)
	if errors.Is(err, pdfpages.ErrPassword) {
		return Checked{}, fmt.Errorf("%q %w; save a copy without one", name, err)
	}
	return checked, nil
}

// smallCopy keeps what is written to it, or nothing if that is more than maxBuffered.
type smallCopy struct {
	data    []byte
	written int64
}

func (c *smallCopy) Write(p []byte) (int, error) {
	c.written += int64(len(p))
	if c.written > maxBuffered {
		c.data = nil
	} else {
		c.data = append(c.data, p...)
	}
	return len(p), nil
}
