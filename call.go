package signpace

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/httpx/upload"
	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/internal/pace/pacer"
	"github.com/signpace/signpace/internal/pace/route"
	"github.com/signpace/signpace/internal/pace/sleep"
)

// A Call is what a [Provider] makes the requests of one operation with. They are
// paced, retried and authenticated as those of [Client.Do] are. A Call is not
// safe for concurrent use, and must not be kept after the operation returns.
type Call struct {
	untyped bool // it is a Client.Do
	client  *Client
	callConfig
	claimCarrier
	budgets budgets
	plan    pacer.Plan
	ids     []string // that the caller passed

	spareKey    string // becomes the key if the user gave none and the call needs one
	keyClaimed  bool   // the provider de-duplicates by its own means
	fingerprint string
	checked     bool // the call was only to be checked, and got as far as a request

	retries retrier // for Retry; each request has its own
	retried int

	// For the user's Reply.
	requests int
	waited   time.Duration
	last     answer

	lastRoute string // for events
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

// FormPart is one part of a multipart form, for [Client.Do] or a [Request]: a text, or a file if File is set.
type FormPart struct {
	Name  string
	Value string
	File  *File // in a provider's Request, one of the send's own Files
	// These replace the part's usual headers, for a vendor with a form of its own. With a
	// Disposition, Name is not sent.
	Disposition, ContentType string
}

// errChecked makes the provider return from a call that was only to be checked.
var errChecked = errors.New("checked")

// Do sends req and decodes a JSON reply into out, or discards it if out is nil.
func (c *Call) Do(ctx context.Context, req Request, out any) error {
	return c.send(ctx, req, readJSON(out))
}

// bodyReader takes the body of a successful reply, and closes it.
type bodyReader func(*http.Response) error

func readJSON(out any) bodyReader {
	if out == nil {
		return replybody.Discard
	}
	return func(resp *http.Response) error { return replybody.JSON(resp, out) }
}

// Download copies the body of a GET, of up to 512 MiB, to w. It recovers from a cut as
// [EnvelopeService.Download] does. Pass it the operation's own writer, unwrapped, and for one file only.
func (c *Call) Download(ctx context.Context, path string, w io.Writer) error {
	if w == nil {
		return invalid("w", "the writer is nil")
	}
	sink := replybody.NewSink(w)
	return c.send(ctx, Request{Path: path}, func(resp *http.Response) error { return replybody.File(resp, sink) })
}

// ClaimIdempotencyKey returns the call's key, and whether the user chose it, in which
// case an earlier call may have had it too. By calling it, the provider promises to
// de-duplicate the call itself, so the key is accepted on a route that is not [Route.Keyed].
func (c *Call) ClaimIdempotencyKey() (key string, given bool) {
	c.keyClaimed = true
	return c.ensureKey(), c.keyGiven
}

// Plan says how many requests the operation is about to make. The first then waits until there is
// budget for all of them, and the others go ahead of new work. So a call with a short deadline is
// not left half done. The count need not be exact, and retries don't count.
func (c *Call) Plan(requests int) { c.plan.Expect(requests) }

// BaseURL returns the client's base URL, with no slash at its end.
func (c *Call) BaseURL() string { return c.client.profile.BaseURL }

// Account stands for the client's account at its base URL, and does not reveal the credential. A
// provider serves all of a client's tenants, so it must keep what it remembers apart by this name.
func (c *Call) Account() string { return c.budgets.account.Name + c.client.base.Path }

// VendorTime returns the time on the vendor's clock at the call's last reply, in whole seconds. If
// that reply gave none, it returns the local time.
func (c *Call) VendorTime() time.Time {
	date, err := http.ParseTime(c.reply().Header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return date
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
	c.client.pipeline.observer.emit(ctx, Event{Kind: EventRetried, Request: e.Request, Route: c.lastRoute, Origin: originOf(c.client.base), Attempt: c.retried, Wait: wait, Err: &kept})
	if err := sleep.For(ctx, wait); err != nil {
		e.stoppedBy(err)
		return e
	}
	return nil
}

func (c *Call) ensureKey() string {
	if c.key == "" {
		c.key = cmp.Or(c.spareKey, rand.Text())
	}
	return c.key
}

// send passes one request down the layers.
func (c *Call) send(ctx context.Context, r Request, read bodyReader) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	return c.sendBody(ctx, r, body, read)
}

// sendBody is send with a body that takes the place of r's own.
func (c *Call) sendBody(ctx context.Context, r Request, body upload.Body, read bodyReader) error {
	req, err := c.newRequest(ctx, r, body)
	if err != nil {
		return err
	}
	if c.checkOnly {
		c.checked = true
		return errChecked
	}
	req.read, req.untyped = read, c.untyped
	res := c.client.pipeline.send(ctx, req)
	c.requests += res.attempts
	c.waited += res.waited
	c.last, c.lastRoute = res.answer, req.template
	c.plan.Done()
	if res.err != nil {
		return res.err
	}
	return nil
}

func (c *Call) newRequest(ctx context.Context, r Request, body upload.Body) (request, error) {
	client := c.client
	if !strings.HasPrefix(r.Path, "/") || strings.Contains(r.Path, "#") {
		return request{}, invalid("path", "must start with a slash and have no fragment")
	}
	target, err := http.NewRequestWithContext(ctx, r.Method, client.profile.BaseURL+r.Path, nil)
	if err != nil {
		return request{}, &Error{Kind: ErrInvalidRequest, Err: redact.Error(err)}
	}
	req := request{http: target, body: body, budgets: c.budgets, plan: &c.plan, checks: c.checks, credential: client.credential()}
	path, _, _ := strings.Cut(r.Path, "?")
	client.pipeline.locate(&req, path)
	req.template = route.FoldIDs(req.template, c.ids)
	target.Header.Set("User-Agent", "signpace-go")

	switch {
	case req.Keyed && r.Step != "":
		target.Header.Set("Idempotency-Key", c.ensureKey()+":"+fingerprint.Digest(r.Step))
	case req.Keyed:
		target.Header.Set("Idempotency-Key", c.ensureKey())
	case c.keyGiven && !c.keyClaimed && !req.ReadOnly:
		return request{}, &Error{
			Kind: errors.ErrUnsupported, Request: req.name(), Field: "IdempotencyKey",
			Message: client.profile.Name + " can't de-duplicate this request, so a key would not protect it",
		}
	}

	if body.ContentType != "" {
		target.Header.Set("Content-Type", body.ContentType)
	}
	return req, c.addHeaders(req)
}

func (r Request) body() (upload.Body, error) {
	if r.Form != nil {
		return formBody(r.Form)
	}
	if r.JSON == nil {
		return upload.Body{}, nil
	}
	encoded, err := json.Marshal(r.JSON)
	if err != nil {
		return upload.Body{}, &Error{Kind: ErrInvalidRequest, Message: "the body can't be encoded as JSON", Err: err}
	}
	return upload.Bytes("application/json", encoded), nil
}

func formBody(form []FormPart) (upload.Body, error) {
	parts := make([]upload.Part, len(form))
	for i, p := range form {
		if strings.ContainsFunc(p.Disposition+p.ContentType, unicode.IsControl) {
			return upload.Body{}, invalid("Form", "a header of part %d has a control character", i)
		}
		parts[i] = upload.Part{Name: p.Name, Value: p.Value, Disposition: p.Disposition, ContentType: p.ContentType}
		if p.File == nil {
			continue
		}
		if p.File.checked.SHA256 == "" {
			return upload.Body{}, invalid("Form", "the file in part %q is not one of the send's own Files", p.Name)
		}
		parts[i].File = p.File.upload()
	}
	return upload.Form(parts), nil
}

func (f *File) upload() *upload.File {
	return &upload.File{Name: f.Name, Open: f.Open, Checked: f.checked}
}

func (c *Call) reply() Reply {
	reply := *result{answer: c.last, attempts: c.requests, waited: c.waited}.reply()
	reply.IdempotencyKey = c.key
	return reply
}

// finish reports the call to the user.
func (c *Call) finish(err error) error {
	if c.replyTo != nil {
		*c.replyTo = c.reply()
	}
	if err == nil || c.checked {
		if c.retries.drawn > 0 {
			c.retries.budget.Refund(c.retries.drawn)
		}
		return nil
	}
	e := asError(err)
	e.IdempotencyKey, e.keyGiven = c.key, c.keyGiven
	return e
}
