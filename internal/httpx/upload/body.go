// Package upload makes request bodies that can be sent again, byte for byte, on a retry.
package upload

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

// maxBuffered is the largest body without GetBody that is kept for a retry.
const maxBuffered = 1 << 20

// Body is a request's body. The zero value is no body.
type Body struct {
	// Open is called for each attempt, so that a waiting call holds no file open.
	Open        func() (io.ReadCloser, error)
	Length      int64
	ContentType string
	// OneShot is a body that can be opened only once.
	OneShot bool
	// Interruptible is a body that may be closed twice, and during a Read.
	Interruptible bool
}

// Bytes returns a body that reads data, which must not be modified meanwhile.
func Bytes(contentType string, data []byte) Body {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return Body{Open: open, Length: int64(len(data)), ContentType: contentType}
}

// FromRequest takes over the body of a caller's own request. The caller must call release
// at the end, which closes the body if no attempt has used it.
func FromRequest(req *http.Request) (_ Body, release func(), _ error) {
	if req.Body == nil || req.Body == http.NoBody {
		return Body{}, func() {}, nil
	}
	first, reopen := req.Body, req.GetBody
	if reopen == nil {
		head, err := readHead(req.Context(), req.Body)
		if err != nil {
			return Body{}, nil, err
		}
		first = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(head), req.Body), req.Body}
		if len(head) <= maxBuffered {
			reopen = Bytes("", head).Open
		}
	}

	var used atomic.Bool
	open := func() (io.ReadCloser, error) {
		if used.Swap(true) {
			return reopen()
		}
		return first, nil
	}
	release = func() {
		if !used.Swap(true) {
			_ = first.Close()
		}
	}
	return Body{Open: open, Length: req.ContentLength, OneShot: reopen == nil}, release, nil
}

// readHead reads one byte more than can be buffered. It closes body if that fails.
func readHead(ctx context.Context, body io.ReadCloser) ([]byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = body.Close() }) // closing ends a stalled read
	head, err := io.ReadAll(io.LimitReader(body, maxBuffered+1))
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = body.Close()
	}
	return head, err
}
