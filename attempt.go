package signpace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/pacer"
)

// attempt is the last layer: one request on the user's transport. It calls settle as
// soon as the reply is judged, so that a long download does not hold up the ledger.
func (x *exchange) attempt(req *http.Request, settle func(pacer.Outcome)) (*http.Response, error) {
	ctx := req.Context()
	if x.api != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, x.api.timeout, x.api.timedOut)
		defer cancel()
	}
	var trace *writeTrace
	if !x.readOnly {
		ctx, trace = traceWrite(ctx, x.keyed)
	}
	req = req.WithContext(ctx)
	x.attachHeader(req)
	if err := x.attachBody(req); err != nil {
		trace.release(nil)
		x.fail(&Error{Kind: ErrInvalidRequest, Err: err}, false)
		settle(pacer.Outcome{Unsent: true})
		return nil, x.failure
	}
	if upload, ok := req.Body.(*formBody); ok {
		// net/http waits for a read that is stalled, and may go on reading after the reply.
		closeUpload := func() { _ = upload.Close() }
		defer closeUpload()
		defer context.AfterFunc(ctx, closeUpload)()
	}

	resp, err := x.engine.base.RoundTrip(req)
	x.mayHaveRun = x.mayHaveRun || trace.resent()
	if err == nil && resp == nil {
		err = errors.New("the transport returned neither a reply nor an error")
	}
	if err != nil {
		settle(x.judgeError(whyStopped(ctx, err), trace))
		trace.release(nil)
		return nil, x.failure
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	trace.release(resp)
	if x.api == nil {
		// The reply is the caller's. The loop must neither read it nor follow its redirect.
		settle(x.judgeReply(resp, nil))
		x.standIn = http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
		return &x.standIn, nil
	}

	// The body is read within the attempt, so that one cut short is retried.
	body := resp.Body
	defer func() { _ = body.Close() }()
	resp.Body, resp.Request = http.NoBody, req
	if resp.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status counts even if the body is cut
		settle(x.judgeReply(resp, text))
		return resp, nil
	}
	settle(x.judgeReply(resp, nil))
	x.receive(ctx, resp, body)
	return resp, nil
}

// whyStopped names our own reason for ending the attempt, where a transport gives only
// the context's error or that of the upload which it closed.
func whyStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) && !errors.Is(err, fs.ErrClosed) {
		return err
	}
	cause := context.Cause(ctx)
	if _, timedOut := errors.AsType[attemptTimeout](cause); timedOut || errors.Is(cause, errResend) {
		return cause
	}
	return ctx.Err()
}

type attemptTimeout time.Duration

func (t attemptTimeout) Error() string {
	return fmt.Sprintf("no whole reply within %s, the http.Client's Timeout", time.Duration(t))
}

func (attemptTimeout) Unwrap() error { return context.DeadlineExceeded }

func (x *exchange) attachHeader(req *http.Request) {
	switch {
	case x.api != nil && !x.api.owns(req.URL):
	case len(req.Header) == 0 && x.header != nil:
		req.Header = x.header
	default: // a cookie jar or the user's CheckRedirect has added some
		req.Header = req.Header.Clone()
		maps.Copy(req.Header, x.header)
	}
}

// attachBody opens the body only now, so that waiting calls hold no files open.
func (x *exchange) attachBody(req *http.Request) (err error) {
	if redirected := req.Response != nil; x.getBody == nil || redirected {
		return nil
	}
	if req.Body == nil || x.attempts > 1 {
		req.Body, err = x.getBody()
	}
	req.ContentLength, req.GetBody = x.length, x.getBody
	if !x.readOnly {
		req.GetBody = nil // or net/http may resend it unseen: with a key, or over HTTP/2
	}
	return err
}
