package signpace

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/signpace/signpace/internal/limitheader"
)

// exchange carries one request through all its attempts. On the way up, each layer
// finds the result of the one below in the fields that are grouped under its name.
type exchange struct {
	engine *engine
	*account
	api *api // nil under a Transport, whose caller reads the replies

	// The request.
	method, path string // without the query, which may hold secrets
	traits
	header  http.Header
	getBody func() (io.ReadCloser, error)
	length  int64
	oneShot bool      // the body can't be sent again
	sink    io.Writer // takes a success's body in place of body
	discard bool      // nobody wants a success's body

	// From send.
	retries retrier
	delay   time.Duration // before the next attempt

	// From RoundTrip.
	attempts int
	waited   time.Duration

	// From attempt.
	resp       *http.Response // the latest
	arrived    time.Time
	report     limitheader.Report
	body       []byte
	failure    *Error // of the latest attempt
	transient  bool   // another attempt may end differently
	answered   *Error // the latest failure that had a status
	mayHaveRun bool

	// Kept here so that a call allocates them together.
	limits  [2]limitheader.Observation
	client  http.Client
	loop    retryablehttp.Client
	request retryablehttp.Request
	standIn http.Response
}

// send is the retry layer. It reports whether the last attempt brought a reply.
func (x *exchange) send(req *http.Request) (replied bool, _ *Error) {
	x.retries = x.engine.newRetrier(x.account)
	// No Timeout here: it would count the time spent pacing.
	x.client = http.Client{Transport: x}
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

	resp, err := x.loop.Do(&x.request) //nolint:bodyclose // the loop sees only empty bodies
	if x.failure == nil && err == nil {
		x.budget.refund(x.retries.drawn)
		return true, nil
	}
	if x.failure == nil {
		x.failure = &Error{}
	}
	if err != nil && !errors.Is(err, x.failure) {
		x.failure.stoppedBy(x.cause(err)) // cancelled between attempts, or a bad redirect
	}
	return resp != nil, x.finalError()
}

// checkRetry decides for go-retryablehttp. It goes by the judged attempt and not
// by the context, so a success that has arrived is never thrown away.
func (x *exchange) checkRetry(ctx context.Context, resp *http.Response, _ error) (retry bool, _ error) {
	if x.failure == nil || !x.transient || x.oneShot {
		return false, nil
	}
	if x.delay, retry = x.retries.next(ctx, x.failure, x.attempts, x.mayHaveRun); !retry {
		return false, nil
	}
	if resp != nil && x.api == nil {
		abandon(x.resp)
	}
	clear(x.request.Header) // or a jar's cookies would pile up
	x.emit(ctx, Event{Kind: EventRetried, Wait: x.delay, Err: x.eventError()})
	return true, nil
}

func (x *exchange) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return x.delay }

// finalError adds what the earlier attempts showed to the last one's failure.
func (x *exchange) finalError() *Error {
	e := x.failure
	if last := x.answered; e.StatusCode == 0 && last != nil {
		e.StatusCode, e.Code, e.Message, e.RequestID, e.RateLimits = last.StatusCode, last.Code, last.Message, last.RequestID, last.RateLimits
		if e.Kind == nil && errors.Is(last.Kind, ErrIdempotencyInProgress) {
			e.Kind = last.Kind
		}
	}
	e.Request, e.Attempts, e.OutcomeUnknown = x.name(), x.attempts, x.mayHaveRun
	return e
}

func (x *exchange) name() string { return x.method + " " + scrub(x.path) }
