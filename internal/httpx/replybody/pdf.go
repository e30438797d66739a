package replybody

import (
	"bytes"
	"errors"
)

// headerRoom is how far into a file readers look for the PDF header.
const headerRoom = 1024

// ErrNotPDF is a download that is something else.
var ErrNotPDF = errors.New("the reply is not a PDF; a proxy or a sign-in page may have answered")

// PDFWriter is a [Sink] that passes nothing on until it has seen that the bytes are a PDF.
type PDFWriter struct {
	To Sink

	head  []byte
	isPDF bool
}

func (w *PDFWriter) rewind() error {
	w.head, w.isPDF = nil, false
	return w.To.rewind()
}

func (w *PDFWriter) Write(p []byte) (int, error) {
	if w.isPDF {
		return w.To.Write(p)
	}
	w.head = append(w.head, p...)
	w.isPDF = bytes.Contains(w.head[:min(len(w.head), headerRoom)], []byte("%PDF-"))
	switch {
	case w.isPDF:
		if _, err := w.To.Write(w.head); err != nil {
			return 0, err
		}
	case len(w.head) >= headerRoom:
		return 0, ErrNotPDF
	}
	return len(p), nil
}

// Finish fails if the bytes have ended with no PDF header.
func (w *PDFWriter) Finish() error {
	if !w.isPDF {
		return ErrNotPDF
	}
	return w.To.Finish()
}
