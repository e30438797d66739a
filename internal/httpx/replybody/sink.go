package replybody

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

var errChanged = errors.New("the download was cut off, and the vendor then sent a different file; discard what was written and download again")

// A Sink takes one file over several attempts, each from the file's start. It never joins the
// parts of two different files, since a vendor may make a new PDF for every request.
type Sink interface {
	io.Writer
	// rewind prepares for an attempt.
	rewind() error
	// Finish fails if the bytes since the last attempt began don't make a whole file.
	Finish() error
}

// NewSink returns a Sink that writes to w, or w itself if it is one.
func NewSink(w io.Writer) Sink {
	if sink, ok := w.(Sink); ok {
		return sink
	}
	return &resumer{to: w, writtenSum: sha256.New(), repeatedSum: sha256.New()}
}

// resumer is the Sink for a writer that can't take bytes back. It skips as many bytes as it has
// written, and goes on only if they are the same, so the writer gets exactly the last reply.
type resumer struct {
	to                      io.Writer
	written, repeated       int64
	writtenSum, repeatedSum hash.Hash
	behind                  bool // this attempt has not yet repeated all that was written
}

func (r *resumer) rewind() error {
	r.repeated, r.behind = 0, r.written > 0
	r.repeatedSum.Reset()
	return nil
}

func (r *resumer) Write(p []byte) (int, error) {
	skip := 0
	if r.behind {
		skip = int(min(int64(len(p)), r.written-r.repeated))
		r.repeatedSum.Write(p[:skip])
		r.repeated += int64(skip)
		if r.repeated < r.written {
			return skip, nil
		}
		if !bytes.Equal(r.repeatedSum.Sum(nil), r.writtenSum.Sum(nil)) {
			return 0, errChanged
		}
		r.behind = false
	}
	n, err := r.to.Write(p[skip:])
	r.writtenSum.Write(p[skip : skip+n])
	r.written += int64(n)
	return skip + n, err
}

func (r *resumer) Finish() error {
	if r.behind {
		return errChanged
	}
	return nil
}
