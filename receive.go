package signpace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// How much of a body is read.
const (
	maxErrorBody = 64 << 10
	maxJSONBody  = 16 << 20
	maxFileBody  = 512 << 20

	// drainTime is how long a connection is worth waiting for.
	drainTime = 100 * time.Millisecond
)

// receive reads the body of a success.
func (x *exchange) receive(ctx context.Context, resp *http.Response, body io.Reader) {
	switch {
	case x.discard:
		drain(body, resp.ContentLength)
	case x.sink != nil:
		x.receiveFile(ctx, resp, body)
	default:
		buf := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), maxErrorBody)+bytes.MinRead))
		_, err := buf.ReadFrom(io.LimitReader(body, maxJSONBody+1))
		if x.body = buf.Bytes(); err != nil {
			x.failAfterSuccess(fmt.Errorf("the reply was cut off: %w", whyStopped(ctx, err)), true)
		} else if len(x.body) > maxJSONBody {
			x.failAfterSuccess(fmt.Errorf("the reply is larger than %d MiB", maxJSONBody>>20), false)
		}
	}
}

func (x *exchange) receiveFile(ctx context.Context, resp *http.Response, body io.Reader) {
	if isPage(resp.Header.Get("Content-Type")) {
		x.failAfterSuccess(errors.New("the reply is a web page or JSON, not a file"), false)
		return
	}
	sink := &trackedWriter{w: x.sink}
	var n int64
	var err error
	if resp.ContentLength <= maxFileBody {
		n, err = io.Copy(sink, io.LimitReader(body, maxFileBody+1))
	}
	switch {
	case max(n, resp.ContentLength) > maxFileBody:
		x.failAfterSuccess(fmt.Errorf("the file is larger than %d MiB", maxFileBody>>20), false)
	case err != nil || n == 0 || n < resp.ContentLength:
		// What has been written can't be taken back, so only an untouched sink gets a retry.
		err = whyStopped(ctx, cmp.Or(err, io.ErrUnexpectedEOF))
		x.failAfterSuccess(fmt.Errorf("the download stopped after %d bytes: %w", n, err), !sink.touched)
	}
}

func isPage(contentType string) bool {
	return strings.HasPrefix(contentType, "text/html") || strings.HasPrefix(contentType, "application/json")
}

type trackedWriter struct {
	w       io.Writer
	touched bool
}

func (t *trackedWriter) Write(p []byte) (int, error) {
	t.touched = true
	return t.w.Write(p)
}

// drain lets the connection be used again, unless the body is long.
func drain(body io.Reader, length int64) {
	if length < 0 {
		body = io.LimitReader(body, maxErrorBody)
	}
	if length <= maxErrorBody {
		_, _ = io.Copy(io.Discard, body)
	}
}

// abandon closes a reply that a Transport does not pass on. No timeout covers its body.
func abandon(resp *http.Response) {
	giveUp := time.AfterFunc(drainTime, func() { _ = resp.Body.Close() })
	if drain(resp.Body, resp.ContentLength); giveUp.Stop() {
		_ = resp.Body.Close()
	}
}
