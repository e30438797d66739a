package signpace

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/httpx/roundtrip"
	"github.com/signpace/signpace/internal/httpx/upload"
	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/pacer"
)

// Transport is an [http.RoundTripper] that paces and retries requests to any API. It
// learns the limits from the replies' headers, or else from refusals. It keeps a ledger for each origin and
// credential, holds no credential in clear, and forgets ledgers that fall idle.
// Make one with [NewTransport].
//
// It adds no idempotency key, and repeats a write that may have run only if the
// request has an Idempotency-Key, if it is a PUT or DELETE that a 503 asks to come back,
// or if a [WithClassifier] function says so. When it gives up on a reply, such as a 429, the
// caller gets that reply, with a Retry-After if the time to come back is known. When
// it has no reply to give, it returns an [*Error].
//
// The Timeout of an [http.Client] around it counts the time spent waiting for the
// budget. Leave that zero and set timeouts on the base transport.
type Transport struct {
	pipeline *pipeline
	accounts *account.Table
	base     http.RoundTripper // as it was given; the pipeline may use a clone
}

// NewTransport returns a Transport that sends through base, or through
// [http.DefaultTransport] if that is nil.
//
// A Transport sets no timeout, so it needs pings to notice a dead HTTP/2 connection. If base is an
// [*http.Transport] that speaks HTTP/2 and has no [http.HTTP2Config.SendPingTimeout], the Transport
// uses a clone that has one. The clone has its own connections, and lacks what was added with
// RegisterProtocol. Give any other base a timeout or pings of its own.
func NewTransport(base http.RoundTripper, opts ...Option) (*Transport, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if cfg.baseURL != "" || cfg.httpClient != nil || cfg.tokens != nil || cfg.fallbackTokens != nil || cfg.account != "" {
		return nil, errors.New("signpace: WithBaseURL, WithHTTPClient, WithTokenSource and WithAccount are for New, not NewTransport")
	}
	base = orDefaultTransport(base)
	// The caller's own http.Client reads the replies and follows the redirects.
	path, err := newPipeline(cfg, Profile{}, server{
		transport:     roundtrip.WithPings(base),
		classify:      func(*http.Response, []byte) Verdict { return Verdict{} },
		checkRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	if err != nil {
		return nil, err
	}
	return &Transport{pipeline: path, base: base, accounts: account.NewTable(pacerConfig(cfg, Profile{}))}, nil
}

func orDefaultTransport(transport http.RoundTripper) http.RoundTripper {
	if transport == nil {
		return http.DefaultTransport
	}
	return transport
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	entry := t.accounts.Enter(accountOf(original), original.URL)
	defer t.accounts.Leave(entry)

	target := *original
	target.Method = cmp.Or(target.Method, http.MethodGet)
	target.RequestURI = "" // set on a request that a proxy forwards, and not allowed on one that is sent
	req := request{http: &target, budgets: budgets{account: entry.Account}, plan: &pacer.Plan{}, read: leaveBody, untyped: true}
	t.pipeline.locate(&req, target.URL.EscapedPath())
	req.Keyed = !req.ReadOnly && strings.TrimSpace(target.Header.Get("Idempotency-Key")+target.Header.Get("X-Idempotency-Key")) != ""

	body, release, err := upload.FromRequest(original)
	if err != nil {
		return nil, &Error{Request: req.name(), Message: "reading the request's body", Err: err}
	}
	defer release()
	req.body = body

	res := t.send(original.Context(), req)
	if res.response == nil {
		res.err.keyGiven = req.Keyed
		return nil, res.err
	}
	addRetryAfter(res.response, res.err)
	return res.response, nil
}

// addRetryAfter adds a Retry-After header to a refusal that gives its wait only in other headers,
// such as Reset, because most callers read only Retry-After.
func addRetryAfter(resp *http.Response, failure *Error) {
	if failure == nil || !refused(failure) || resp.Header.Get("Retry-After") != "" {
		return
	}
	if wait := time.Until(failure.RetryAt); wait > 0 {
		resp.Header.Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	}
}

// send reports the request to the hooks as a call.
func (t *Transport) send(ctx context.Context, req request) result {
	const operation = "Transport.RoundTrip"
	observer, start := t.pipeline.observer, time.Now()
	if len(observer.hooks) == 0 {
		return t.pipeline.send(ctx, req)
	}
	call := Event{Kind: EventCallStarted, Operation: operation, Route: req.template, Origin: originOf(req.http.URL)}
	ctx = observer.emit(ctx, call)
	res := t.pipeline.send(ctx, req)
	call.Kind, call.Took, call.Reply, call.Err = EventCallFinished, time.Since(start), res.reply(), res.failure()
	observer.emit(ctx, call)
	return res
}

type accountKey struct{}

// ForAccount names the account whose budget the requests made with the returned context use,
// under a [Transport]. Use it where the credential does not tell: when tokens are renewed or
// several share one budget, or when the credential is in a cookie or an unusual header.
func ForAccount(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, accountKey{}, name)
}

func accountOf(req *http.Request) account.Names {
	if name, _ := req.Context().Value(accountKey{}).(string); name != "" {
		return account.Names{ID: account.Identify(req.URL, name)}
	}
	return account.IdentifyRequest(req)
}

func leaveBody(*http.Response) error { return nil }

// RateLimits returns where each limit stands, for every origin and credential in use.
func (t *Transport) RateLimits() []RateLimit {
	var limits []RateLimit
	for _, entry := range t.accounts.Entries() {
		for _, limit := range snapshot(entry.Pacer, entry.Origin) {
			limit.Account = entry.Number
			limits = append(limits, limit)
		}
	}
	slices.SortStableFunc(limits, func(a, b RateLimit) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Account, b.Account))
	})
	return limits
}

// CloseIdleConnections passes [http.Client.CloseIdleConnections] on to the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.pipeline.transport}).CloseIdleConnections()
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}
