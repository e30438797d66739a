// Package replybody reads the bodies of replies, each kind up to a limit of its own.
package replybody

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	maxError = 64 << 10
	maxJSON  = 16 << 20
	maxFile  = 512 << 20

	// drainTime is how long Abandon waits in order to keep a connection.
	drainTime = 100 * time.Millisecond
)

// CutOff is the error for a body that ended early, where another attempt may get all of it.
type CutOff struct{ error }

// Unwrap returns the cause.
func (c CutOff) Unwrap() error { return c.error }

// Error reads the start of an error reply, and closes the body. It ignores a failed read,
// since the status counts without the body.
func Error(resp *http.Response) []byte {
	defer finish(resp)
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxError))
	return text
}

// Discard closes a body that nobody wants. It never fails.
func Discard(resp *http.Response) error {
	defer finish(resp)
	drain(resp)
	return nil
}

// JSON decodes the body into out, unless it is empty, and closes it.
func JSON(resp *http.Response, out any) error {
	defer finish(resp)
	buf := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), maxError)+bytes.MinRead))
	_, err := buf.ReadFrom(io.LimitReader(resp.Body, maxJSON+1))
	switch {
	case err != nil:
		return CutOff{fmt.Errorf("the reply was cut off: %w", err)}
	case buf.Len() > maxJSON:
		return fmt.Errorf("the reply is larger than %d MiB", maxJSON>>20)
	case buf.Len() == 0:
		return nil
	}
	if err := json.Unmarshal(buf.Bytes(), out); err != nil {
		return fmt.Errorf("reading the reply: %w", err)
	}
	return nil
}

// File is [Bytes] for a document, so it refuses a web page, JSON and an empty body.
func File(resp *http.Response, w Sink) error {
	contentType := resp.Header.Get("Content-Type")
	if strings.HasPrefix(contentType, "text/html") || strings.HasPrefix(contentType, "application/json") {
		finish(resp)
		return errors.New("the reply is a web page or JSON, not a file")
	}
	return copyBody(resp, w, max(resp.ContentLength, 1))
}

// Bytes copies the body to w, in place of what earlier attempts gave it, and closes the body.
func Bytes(resp *http.Response, w Sink) error {
	if resp.Request != nil && resp.Request.Method == http.MethodHead { // it has a length but no body
		return copyBody(resp, w, 0)
	}
	return copyBody(resp, w, resp.ContentLength)
}

// copyBody takes a body of fewer than least bytes for one that was cut off.
func copyBody(resp *http.Response, w Sink, least int64) error {
	defer finish(resp)
	if err := w.rewind(); err != nil {
		return err
	}
	sink := &trackedWriter{w: w}
	var n int64
	var err error
	if least <= maxFile {
		n, err = io.Copy(sink, io.LimitReader(resp.Body, maxFile+1))
	}
	if max(n, least) > maxFile {
		return fmt.Errorf("the file is larger than %d MiB", maxFile>>20)
	}
	if err == nil && n >= least {
		return w.Finish()
	}
	err = fmt.Errorf("the download stopped after %d bytes: %w", n, cmp.Or(err, io.ErrUnexpectedEOF))
	if sink.failed { // the connection is not at fault, so a retry would not help
		return err
	}
	return CutOff{err}
}

type trackedWriter struct {
	w      io.Writer
	failed bool
}

func (t *trackedWriter) Write(p []byte) (int, error) {
	n, err := t.w.Write(p)
	t.failed = err != nil || n < len(p)
	return n, err
}

// Abandon closes the body of a reply that is about to be retried. No timeout may cover that
// body, so it waits only briefly.
func Abandon(resp *http.Response) {
	giveUp := time.AfterFunc(drainTime, func() { _ = resp.Body.Close() })
	drain(resp)
	if giveUp.Stop() {
		_ = resp.Body.Close()
	}
}

// drain reads a short body to its end, so that the connection can be used again.
func drain(resp *http.Response) {
	var body io.Reader = resp.Body
	if resp.ContentLength < 0 {
		body = io.LimitReader(body, maxError)
	}
	if resp.ContentLength <= maxError {
		_, _ = io.Copy(io.Discard, body)
	}
}

func finish(resp *http.Response) {
	_ = resp.Body.Close()
	resp.Body = http.NoBody
}
