package signpace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/sleep"
)

// A Call is what a [Provider] makes the requests of one operation with. They are
// paced, retried and authenticated as those of [Client.Do] are. A Call is not
// safe for concurrent use, and must not be kept after the operation returns.
type Call struct {
	client *Client
	callConfig

	keyClaimed  bool // the provider de-duplicates by its own means
	fingerprint string
	checked     bool // the call was only to be checked, and got as far as a request

	retries retrier // for Retry; each request has its own
	retried int

	requests int
	waited   time.Duration
	last     exchange
}

// Request is one request of a [Call].
type Request struct {
	Method string     // GET if empty
	Path   string     // appended to the base URL; it may carry a query
	JSON   any        // the body, unless it is nil
	Form   []FormPart // a multipart body, in place of JSON
	// Step tells apart the writes of a call that makes several. Each gets its own
	// idempotency key, derived from the call's.
	Step string
}

// errChecked unwinds the provider from a call that was only to be checked.
var errChecked = errors.New("checked")

// Do sends req and decodes a JSON reply into out, or discards it if out is nil.
func (c *Call) Do(ctx context.Context, req Request, out any) error {
	x := &c.last
	if err := c.send(ctx, req, nil, out == nil); err != nil {
		return err
	}
	if out == nil || len(x.body) == 0 {
		return nil
	}
	if err := json.Unmarshal(x.body, out); err != nil {
		x.failAfterSuccess(fmt.Errorf("reading the reply: %w", err), false)
		return x.finalError()
	}
	return nil
}

// Download copies the body of a GET, of up to 512 MiB, to w.
func (c *Call) Download(ctx context.Context, path string, w io.Writer) error {
	if w == nil {
		return invalid("w", "the writer is nil")
	}
	return c.send(ctx, Request{Method: http.MethodGet, Path: path}, w, false)
}

// ClaimIdempotencyKey returns the call's key, and whether the user chose it, in which
// case an earlier call may have had it too. The provider thereby undertakes to honour
// the key, so it is no longer refused on a route that is not [Route.Keyed].
func (c *Call) ClaimIdempotencyKey() (key string, given bool) {
	c.keyClaimed = true
	return c.ensureKey(), c.keyGiven
}

// Fingerprint returns 32 hexadecimal digits that stand for a send's content. The
// same parameters give the same digits in every release.
func (c *Call) Fingerprint() string { return c.fingerprint }

// Retry is for a provider that can recover from a write that failed with
// [ErrOutcomeUnknown]. It waits as the retry policy says and returns nil, or
// returns the error with which the call should end.
func (c *Call) Retry(ctx context.Context, err error) error {
	e := asError(err)
	if !e.OutcomeUnknown {
		return err
	}
	c.retried++
	wait, retry := c.retries.next(ctx, e, c.retried, true)
	if !retry {
		return e
	}
	kept := *e // a hook may keep it while the call goes on
	c.client.engine.observer.emit(ctx, Event{Kind: EventRetried, Request: e.Request, Attempt: c.retried, Wait: wait, Err: &kept})
	if err := sleep.For(ctx, wait); err != nil {
		e.stoppedBy(err)
		return e
	}
	return nil
}

func (c *Call) ensureKey() string {
	if c.key == "" {
		c.key = rand.Text()
	}
	return c.key
}

func (c *Call) send(ctx context.Context, r Request, sink io.Writer, discard bool) error {
	client, x := c.client, &c.last
	*x = exchange{
		engine: client.engine, account: client.account, api: client.api,
		method: cmp.Or(r.Method, http.MethodGet), path: stripQuery(r.Path), sink: sink, discard: discard,
	}
	x.traits = matchRoutes(client.engine.routes, x.method, x.path)
	x.readOnly = x.readOnly || safeMethod(x.method)
	x.keyed = x.keyed && !x.readOnly

	req, err := c.newRequest(ctx, r)
	if err != nil {
		return err
	}
	if c.checkOnly {
		c.checked = true
		return errChecked
	}
	_, failure := x.send(req)
	c.requests += x.attempts
	c.waited += x.waited
	if failure != nil {
		return failure
	}
	return nil
}

func (c *Call) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	client, x := c.client, &c.last
	if !strings.HasPrefix(r.Path, "/") || strings.Contains(r.Path, "#") {
		return nil, invalid("path", "must start with a slash and have no fragment")
	}
	req, err := http.NewRequestWithContext(ctx, x.method, client.profile.BaseURL+r.Path, nil)
	if err != nil {
		return nil, &Error{Kind: ErrInvalidRequest, Err: withoutURL(err)}
	}
	values := []string{client.api.authValue(), "signpace-go"} // one allocation for both
	req.Header[client.api.authHeader], req.Header["User-Agent"] = values[:1:1], values[1:]

	switch {
	case x.keyed && r.Step != "":
		req.Header.Set("Idempotency-Key", c.ensureKey()+":"+digest(r.Step))
	case x.keyed:
		req.Header.Set("Idempotency-Key", c.ensureKey())
	case c.keyGiven && !c.keyClaimed && !x.readOnly:
		return nil, &Error{
			Kind: errors.ErrUnsupported, Request: x.name(), Field: "IdempotencyKey",
			Message: client.profile.Name + " can't de-duplicate this request, so a key would not protect it",
		}
	}

	switch {
	case r.Form != nil:
		form, err := newForm(r.Form)
		if err != nil {
			return nil, err
		}
		req.Header.Set("Content-Type", form.contentType)
		x.getBody, x.length = form.open, form.length
	case r.JSON != nil:
		body, err := json.Marshal(r.JSON)
		if err != nil {
			return nil, &Error{Kind: ErrInvalidRequest, Message: "the body can't be encoded as JSON", Err: err}
		}
		req.Header.Set("Content-Type", "application/json")
		x.getBody, x.length = replay(body), int64(len(body))
	}
	return req, nil
}

func replay(body []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
}

// finish reports the call to the user.
func (c *Call) finish(err error) error {
	if c.replyTo != nil {
		*c.replyTo = c.reply()
	}
	if err == nil || c.checked {
		if c.retries.drawn > 0 {
			c.retries.budget.refund(c.retries.drawn)
		}
		return nil
	}
	e := asError(err)
	e.IdempotencyKey = c.key
	return e
}
