package signpace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// maxReplayBody is the largest body without GetBody that is kept for a retry.
	maxReplayBody = 1 << 20
	sweepEvery    = time.Minute
)

// Transport is an [http.RoundTripper] that paces and retries requests to any API
// that reports its limits in headers. It keeps a ledger for each origin and
// credential, holds no credential in clear, and forgets ledgers that fall idle.
// Make one with [NewTransport].
//
// It adds no idempotency key, and repeats a write that may have run only if the
// request has an Idempotency-Key. When it gives up on a reply, such as a 429, the
// caller gets that reply. When it has none to give, it returns an [*Error].
//
// The Timeout of an [http.Client] around it counts the time spent waiting for the
// budget. Leave that zero and set timeouts on the base transport.
type Transport struct {
	engine *engine

	mu      sync.Mutex
	ledgers map[identity]*ledger
	swept   time.Time
}

type ledger struct {
	*account
	origin string
	calls  int // under way; guarded by Transport.mu
}

// NewTransport returns a Transport that sends through base, or through
// [http.DefaultTransport] if that is nil.
func NewTransport(base http.RoundTripper, opts ...Option) (*Transport, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if cfg.baseURL != "" || cfg.httpClient != nil {
		return nil, errors.New("signpace: WithBaseURL and WithHTTPClient are for New, not NewTransport")
	}
	e, err := newEngine(cfg, Profile{}, base)
	if err != nil {
		return nil, err
	}
	return &Transport{engine: e, ledgers: map[identity]*ledger{}}, nil
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	l := t.enter(req)
	defer t.leave(l)

	x := &exchange{engine: t.engine, account: l.account, method: cmp.Or(req.Method, http.MethodGet), path: req.URL.EscapedPath()}
	x.traits = matchRoutes(t.engine.routes, x.method, x.path)
	x.readOnly = safeMethod(x.method)
	x.keyed = !x.readOnly && strings.TrimSpace(req.Header.Get("Idempotency-Key")+req.Header.Get("X-Idempotency-Key")) != ""

	own := *req
	own.RequestURI, own.Response = "", nil // a proxy's request has one, and a redirected one the other
	if err := x.keepBody(&own); err != nil {
		return nil, err
	}
	replied, failure := x.send(&own)
	if x.attempts == 0 && own.Body != nil {
		_ = own.Body.Close() // the base transport never saw it
	}
	if !replied {
		return nil, failure
	}
	return x.resp, nil
}

// keepBody arranges for req's body to be sent again, if it can be.
func (x *exchange) keepBody(req *http.Request) error {
	if req.Body == nil || req.Body == http.NoBody {
		return nil
	}
	x.getBody, x.length = req.GetBody, req.ContentLength
	if req.GetBody != nil {
		return nil
	}
	ctx, body := req.Context(), req.Body
	keepOpen := context.AfterFunc(ctx, func() { _ = body.Close() }) // which ends a read that is stalled
	head, err := io.ReadAll(io.LimitReader(body, maxReplayBody+1))
	if !keepOpen() {
		err = ctx.Err()
	} else if err != nil {
		_ = body.Close()
	}
	if err != nil {
		return &Error{Request: x.name(), Message: "reading the request's body", Err: err}
	}
	if x.oneShot = len(head) > maxReplayBody; !x.oneShot {
		x.getBody = replay(head)
	}
	req.Body = readCloser{io.MultiReader(bytes.NewReader(head), body), body.Close}
	return nil
}

// enter returns the ledger for req, which is not forgotten before leave.
func (t *Transport) enter(req *http.Request) *ledger {
	id := identifyRequest(req)
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.swept) >= sweepEvery {
		t.swept = time.Now()
		maps.DeleteFunc(t.ledgers, func(_ identity, l *ledger) bool { return l.calls == 0 && l.pacer.Idle() })
	}
	l := t.ledgers[id]
	if l == nil {
		l = &ledger{account: t.engine.newAccount(id), origin: req.URL.Scheme + "://" + req.URL.Host}
		t.ledgers[id] = l
	}
	l.calls++
	return l
}

func (t *Transport) leave(l *ledger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.calls--
}

func identifyRequest(req *http.Request) identity {
	credentials := make([]string, 0, 4)
	for _, name := range [...]string{"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Api-Token", "X-Auth-Token", "Private-Token"} {
		credentials = append(credentials, req.Header[name]...)
	}
	return identify(req.URL, credentials...)
}

// RateLimits returns where each limit stands, for every origin and credential in use.
func (t *Transport) RateLimits() []RateLimit {
	t.mu.Lock()
	defer t.mu.Unlock()
	var limits []RateLimit
	for _, l := range t.ledgers {
		limits = append(limits, snapshot(l.pacer, l.origin)...)
	}
	slices.SortStableFunc(limits, func(a, b RateLimit) int { return cmp.Compare(a.Origin, b.Origin) })
	return limits
}

// CloseIdleConnections passes [http.Client.CloseIdleConnections] on to the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.engine.base}).CloseIdleConnections()
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
