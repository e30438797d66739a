package signpace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/signpace/signpace/internal/departure"
	"github.com/signpace/signpace/internal/limitheader"
	"github.com/signpace/signpace/internal/pacer"
)

const (
	maxErrorBody = 64 << 10
	maxJSONBody  = 16 << 20
)

// exchange carries one request through all its attempts:
//
//	send (retry) -> RoundTrip (pace) -> transmit (timeout) -> the user's transport
type exchange struct {
	engine *engine
	*account
	api *api // nil under a Transport, whose caller reads the replies

	method, path string // without the query, which may hold secrets
	traits
	header  http.Header
	getBody func() (io.ReadCloser, error)
	length  int64
	oneShot bool      // the body can't be sent again
	sink    io.Writer // takes a success's body in place of body
	discard bool      // nobody wants a success's body

	attempts   int
	waited     time.Duration
	mayHaveRun bool
	connected  atomic.Bool   // this attempt at a write got a connection
	drawn      int           // from the retry budget
	lastChance bool          // the budget is strained, and this is the last retry
	failure    *Error        // of the latest attempt
	transient  bool          // another attempt may end differently
	answered   *Error        // the latest failure that had a status
	delay      time.Duration // before the next attempt

	resp    *http.Response
	arrived time.Time
	report  limitheader.Report
	body    []byte

	// Kept here so that a call allocates them together.
	limits  [2]limitheader.Observation
	client  http.Client
	loop    retryablehttp.Client
	request retryablehttp.Request
}

// send runs the attempts. A reply that is a failure comes with an error.
func (x *exchange) send(req *http.Request) (*http.Response, *Error) {
	// No Timeout here: it would count the time spent pacing.
	x.client = http.Client{Transport: x, CheckRedirect: leaveRedirect}
	if x.api != nil {
		x.client.CheckRedirect, x.client.Jar = x.api.checkRedirect, x.api.jar
	}
	x.loop.HTTPClient = &x.client
	x.loop.RetryMax = math.MaxInt // checkRetry keeps the count
	x.loop.CheckRetry = x.checkRetry
	x.loop.Backoff = x.backoff
	x.loop.ErrorHandler = retryablehttp.PassthroughErrorHandler
	// The headers join each attempt below the redirects, which so can't carry a credential away.
	x.header, req.Header = req.Header, http.Header{}
	x.request.Request = req

	resp, err := x.loop.Do(&x.request)
	if x.failure == nil && err == nil {
		x.budget.refund(x.drawn)
		return resp, nil
	}
	if x.failure == nil {
		x.failure = &Error{}
	}
	if err != nil && !errors.Is(err, x.failure) {
		x.failure.stoppedBy(x.cause(err)) // cancelled between attempts, or a bad redirect
	}
	return resp, x.finalError()
}

func leaveRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// transmit makes one attempt. It calls settle as soon as the reply is judged,
// so that a long download does not hold up the ledger.
func (x *exchange) transmit(req *http.Request, settle func(pacer.Outcome)) (*http.Response, error) {
	ctx := req.Context()
	if !x.readOnly {
		if err := departure.Check(ctx); err != nil {
			x.attempts--
			x.fail(&Error{Err: err}, false)
			settle(pacer.Outcome{Unsent: true})
			return nil, x.failure
		}
		x.connected.Store(false)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }})
	}
	if x.api != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, x.api.timeout)
		defer cancel()
	}
	attempt := req.WithContext(ctx)
	x.attachHeader(attempt)
	if err := x.attachBody(attempt); err != nil {
		x.fail(&Error{Kind: ErrInvalidRequest, Err: err}, false)
		settle(pacer.Outcome{Unsent: true})
		return nil, x.failure
	}
	resp, err := x.engine.base.RoundTrip(attempt)
	if err == nil && resp == nil {
		err = errors.New("the transport returned neither a reply nor an error")
	}
	if err != nil {
		settle(x.judgeError(err))
		return nil, x.failure
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if x.api == nil {
		settle(x.judgeReply(resp, nil))
		return resp, nil
	}

	// The body is read within the attempt, so that one cut short is retried.
	body := resp.Body
	defer func() { _ = body.Close() }()
	resp.Body, resp.Request = http.NoBody, attempt
	if resp.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status counts even if the body is cut
		settle(x.judgeReply(resp, text))
		return resp, nil
	}
	settle(x.judgeReply(resp, nil))
	x.receive(resp, body)
	return resp, nil
}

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

// receive reads the body of a success.
func (x *exchange) receive(resp *http.Response, body io.Reader) {
	switch {
	case x.discard:
		drain(body, resp.ContentLength)
	case x.sink != nil:
		x.receiveFile(resp, body)
	default:
		buf := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), maxErrorBody)+bytes.MinRead))
		_, err := buf.ReadFrom(io.LimitReader(body, maxJSONBody+1))
		if x.body = buf.Bytes(); err != nil {
			x.failAfterSuccess(fmt.Errorf("the reply was cut off: %w", err), true)
		} else if len(x.body) > maxJSONBody {
			x.failAfterSuccess(fmt.Errorf("the reply is larger than %d MiB", maxJSONBody>>20), false)
		}
	}
}

func (x *exchange) receiveFile(resp *http.Response, body io.Reader) {
	if isPage(resp.Header.Get("Content-Type")) {
		x.failAfterSuccess(errors.New("the reply is a web page or JSON, not a file"), false)
		return
	}
	sink := &trackedWriter{w: x.sink}
	n, err := io.Copy(sink, body)
	if err == nil && (n == 0 || n < resp.ContentLength) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		// What has been written can't be taken back, so only an untouched sink gets a retry.
		x.failAfterSuccess(fmt.Errorf("the download stopped after %d bytes: %w", n, err), !sink.touched)
	}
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
