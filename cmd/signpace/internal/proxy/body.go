package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/signpace/signpace/internal/httpx/upload"
)

var (
	errBodyTooLarge = errors.New("the body is too large")
	errNoRoom       = errors.New("no room for the body")
)

// meteredBody is a request's body that keeps to the proxy's limits.
type meteredBody struct {
	io.ReadCloser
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
	r.Body = b
	body, _, err := upload.FromRequest(r) // the server closes the body
	if err != nil {
		return err
	}
	b.attached = true
	if body.OneShot {
		// The reply may begin before the upload ends, which leaves the connection unfit for another request.
		_ = http.NewResponseController(w).EnableFullDuplex() // fails only where it is not needed
		w.Header().Set("Connection", "close")
	} else {
		r.GetBody = body.Open
	}
	r.Body, err = body.Open()
	return err
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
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

// Close leaves the body to the server, whose own Close would wait for the rest of a refused upload.
func (b *meteredBody) Close() error { return nil }

func (b *meteredBody) tooLarge() bool { return b.size.Load() > b.limits.BodyBytes }

func (b *meteredBody) release() { b.allHeld.Add(-b.held) }
