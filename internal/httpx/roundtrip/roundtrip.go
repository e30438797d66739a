// Package roundtrip sends one request, once, and reports how far it got.
package roundtrip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/httpx/upload"
)

// Request is one attempt at a request.
type Request struct {
	HTTP *http.Request // not modified; its context and its body are ignored
	Body upload.Body
	// Timeout covers the attempt until the reply's body is closed. Zero is none.
	Timeout time.Duration
	// Write is a request that changes something. net/http may resend it only if it is Keyed.
	Write, Keyed bool
}

// Result is how an attempt ended: with a Response, whose body must be closed, or with Err.
type Result struct {
	Response *http.Response
	Err      error
	// Unsent means that the server certainly did not get the request.
	Unsent bool
	// BadBody means that the request's body could not be read, so the server never had all of it.
	BadBody bool
	// Resent means that net/http dropped an earlier copy of the request, which may have run.
	Resent bool
}

// Do sends r through transport.
func Do(ctx context.Context, transport http.RoundTripper, r Request) (result Result) {
	// A transport would only return the context's error, which does not say that nothing left.
	if err := ended(ctx); err != nil {
		return Result{Err: err, Unsent: true}
	}
	a := &attempt{}
	a.begin(a.conn.watch(ctx, transport, r.HTTP.URL), r)
	defer func() {
		if result.Response == nil {
			a.end()
		}
	}()
	req := r.HTTP.WithContext(a.ctx)
	if err := a.attachBody(req, r); err != nil {
		return Result{Err: err, Unsent: true, BadBody: true}
	}

	resp, err := transport.RoundTrip(req) //nolint:bodyclose // the caller closes it
	if err == nil && resp == nil {
		err = errors.New("the transport returned neither a reply nor an error")
	}
	if err != nil {
		err = a.fail(err)
		return Result{Err: err, Unsent: a.trace.unsent(err), BadBody: errors.Is(err, upload.ErrFileChanged), Resent: a.trace.resent.Load()}
	}
	if resp.Request == nil {
		resp.Request = req
	}
	switch {
	case resp.Body == nil:
		resp.Body = http.NoBody
		a.end()
	case resp.StatusCode == http.StatusSwitchingProtocols: // its body is also a writer, which a wrapper would hide
		a.end()
	default:
		a.body, resp.Body = resp.Body, a
		a.openEnded = !r.Write && resp.ContentLength < 0
	}
	return Result{Response: resp, Resent: a.trace.resent.Load()}
}

// ended also catches a deadline that has passed before the context's timer has fired.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// attempt holds what must last until the reply has been read. It stands in for the reply's
// body, so that closing the body ends it.
type attempt struct {
	ctx   context.Context
	trace writeTrace
	conn  connection
	body  io.ReadCloser
	// openEnded is a reply to a read that does not state its length.
	openEnded bool

	stopTimer   context.CancelFunc
	stopWrite   context.CancelCauseFunc
	closeUpload func()
}

func (a *attempt) begin(ctx context.Context, r Request) {
	if r.Timeout > 0 {
		ctx, a.stopTimer = context.WithTimeoutCause(ctx, r.Timeout, timeoutError(r.Timeout))
	}
	if r.Write {
		ctx, a.stopWrite = context.WithCancelCause(ctx)
		ctx = a.trace.watch(ctx, func() {
			if !r.Keyed {
				a.stopWrite(errResend)
			}
		})
	}
	a.ctx = ctx
}

func (a *attempt) attachBody(req *http.Request, r Request) error {
	req.Body, req.GetBody = nil, nil
	if r.Body.Open == nil {
		return nil
	}
	body, err := r.Body.Open()
	if err != nil {
		return err
	}
	req.Body, req.ContentLength = body, r.Body.Length
	// With GetBody, net/http could resend a write without the pacer knowing.
	if !r.Write && !r.Body.OneShot {
		req.GetBody = r.Body.Open
	}
	// net/http waits for a stalled read of the body, and may go on reading after the reply.
	if r.Body.Interruptible {
		stop := context.AfterFunc(a.ctx, func() { _ = body.Close() })
		a.closeUpload = func() {
			stop()
			_ = body.Close()
		}
	}
	return nil
}

func (a *attempt) end() {
	if a.closeUpload != nil {
		a.closeUpload()
	}
	if a.stopWrite != nil {
		a.stopWrite(nil)
	}
	if a.stopTimer != nil {
		a.stopTimer()
	}
}

func (a *attempt) Read(p []byte) (int, error) {
	n, err := a.body.Read(p)
	switch {
	case err == nil:
		return n, nil
	case err != io.EOF:
		return n, a.fail(err)
	case a.openEnded && a.ctx.Err() != nil:
		// A server that sees us hang up may end the body early, and that looks like its proper end.
		return n, a.fail(a.ctx.Err())
	}
	return n, io.EOF
}

func (a *attempt) Close() error {
	defer a.end()
	return a.body.Close()
}

// fail keeps later requests off a connection on which this one timed out, and explains err.
func (a *attempt) fail(err error) error {
	if timedOut(a.ctx, err) {
		a.conn.retire()
	}
	return a.explain(err)
}

// explain replaces a bare "context canceled" or "file closed" with the reason why this
// package ended the attempt.
func (a *attempt) explain(err error) error {
	stopped := a.ctx.Err()
	if stopped == nil || !errors.Is(err, stopped) && !errors.Is(err, fs.ErrClosed) {
		return err
	}
	cause := context.Cause(a.ctx)
	if _, expired := errors.AsType[timeoutError](cause); expired || errors.Is(cause, errResend) {
		return cause
	}
	return stopped
}

type timeoutError time.Duration

func (t timeoutError) Error() string {
	return fmt.Sprintf("no whole reply within %s, the http.Client's Timeout", time.Duration(t))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }
