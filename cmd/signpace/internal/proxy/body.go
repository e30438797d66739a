package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// maxKept is the largest body that is kept for a retry. It is the Transport's own limit.
const maxKept = 1 << 20

var (
	errBodyTooLarge = errors.New("the body is too large")
	errNoRoom       = errors.New("no room for the body")
)

// meteredBody is a request's body that keeps to the proxy's limits.
type meteredBody struct {
	source  io.Reader
	limits  Limits
	allHeld *atomic.Int64 // the bytes that all calls keep in memory

	attached bool  // the part to keep has been read, and any more is streamed
	held     int64 // this body's part of allHeld
	size     atomic.Int64
}

// attach reads the part of the body that is kept for a retry, and makes r send the whole. It runs before
// the call begins to wait, so that a slow upload does not count against Max-Wait.
func (b *meteredBody) attach(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength == 0 {
		return nil
	}
	if r.ContentLength > b.limits.BodyBytes {
		return errBodyTooLarge
	}
	head, err := io.ReadAll(io.LimitReader(b, maxKept+1))
	if err != nil {
		return err
	}
	b.attached = true
	if len(head) <= maxKept {
		r.Body = io.NopCloser(bytes.NewReader(head))
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(head)), nil }
		return nil
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), b))
	// The reply may begin before the upload ends, which leaves the connection unfit for another request.
	_ = http.NewResponseController(w).EnableFullDuplex() // fails only where it is not needed
	w.Header().Set("Connection", "close")
	return nil
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if b.size.Add(int64(n)) > b.limits.BodyBytes {
		return 0, errBodyTooLarge
	}
	if b.attached {
		return n, err
	}
	b.held += int64(n)
	if b.allHeld.Add(int64(n)) > b.limits.HeldBytes {
		return 0, errNoRoom
	}
	return n, err
}

func (b *meteredBody) tooLarge() bool { return b.size.Load() > b.limits.BodyBytes }

func (b *meteredBody) release() { b.allHeld.Add(-b.held) }
