package signpace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/pacer"
	"github.com/signpace/signpace/internal/pace/scope"
	"github.com/signpace/signpace/internal/store"
)

// RateLimit is where one limit stands.
type RateLimit struct {
	// Bucket is "key" for the limit of the plain headers, else the name that the
	// server or the provider gave, or a description of a [WithRouteLimit]. A further limit
	// under one name has a number after it. "hidden" is a rate that only refusals have shown.
	Bucket string
	// Limit and Remaining are -1 where they are not known.
	Limit, Remaining int
	Window           time.Duration // zero if it is not known
	Reset            time.Time     // on the local clock; zero if it is not known

	// Only snapshots have these.
	InFlight, Waiting int
	Origin            string // under a [Transport], the server's scheme and host
	// Account tells the credentials under a [Transport] apart without revealing them. It counts
	// from 1, in the order that they were first used.
	Account int
	// Routes lists the routes that draw on a learnt limit, such as "GET /search, POST /jobs/{id}".
	// It is empty if all do.
	Routes string
}

// WithReserve sets the share of the limit that is spread over the time to the
// next refill instead of being sent at once. 0 sprints and leaves nothing for
// others on the key; 1 spaces every call evenly. The default is 0.15, and it
// shrinks while a long job has the key to itself, unless the window is over 20 minutes.
func WithReserve(share float64) Option {
	return func(c *config) error {
		if share >= 0 && share <= 1 {
			c.reserve, c.reserveChosen = share, true
			return nil
		}
		return fmt.Errorf("WithReserve: %v is not between 0 and 1", share)
	}
}

// WithRouteLimit adds a limit that the server's headers don't show: at most calls
// requests that match pattern in any period per. See [Route] for patterns; under a
// [Transport] they match the whole path. It can be given any number of times.
func WithRouteLimit(pattern string, calls int, per time.Duration) Option {
	return func(c *config) error {
		if calls <= 0 || per <= 0 {
			return errors.New("WithRouteLimit: the calls and the period must be above zero")
		}
		bucket := fmt.Sprintf("%s (%d per %s)", pattern, calls, per) // a pattern may have several
		c.routes = append(c.routes, Route{Pattern: pattern, Bucket: bucket, Limit: calls, Window: per})
		return nil
	}
}

// WithCeiling spaces requests so that at most calls leave in any period per,
// whatever the server allows. It holds for this process alone.
func WithCeiling(calls int, per time.Duration) Option {
	return func(c *config) error {
		if calls <= 0 || per <= 0 {
			return errors.New("WithCeiling: the calls and the period must be above zero")
		}
		c.ceiling = rate.Limit(float64(calls) / per.Seconds())
		return nil
	}
}

type urgentKey struct{}

// Urgent marks the calls made with the returned context as ones that a person is
// waiting for. They go ahead of the queue and may use the reserve at once. Other
// calls still get one turn in five.
//
// The mark travels in the context so that a web server's middleware can set it,
// and so that it reaches a [Transport].
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

func pacerConfig(cfg config, profile Profile) pacer.Config {
	refill := map[Refill]estimate.Refill{RefillFixed: estimate.Fixed, RefillRolling: estimate.Rolling}[profile.Refill]
	pacing := pacer.Config{
		Key:          estimate.Spec{Size: profile.Limit, Window: profile.Window, Refill: refill, Working: profile.WorkingLimit},
		Reserve:      cfg.reserve,
		Adaptive:     !cfg.reserveChosen,
		Ceiling:      cfg.ceiling,
		MaxWait:      cfg.policy.MaxWait,
		WaitForQuota: cfg.policy.WaitForQuota,
	}
	if cfg.store != nil {
		pacing.Store = store.NewLink(cfg.store, cfg.observer.storeChanged)
	}
	for i, r := range slices.Concat(profile.Routes, cfg.routes) {
		if r.Bucket != "" {
			pacing.Declared = append(pacing.Declared, ledger.Spec{Name: r.bucketName(), Spec: estimate.Spec{Size: r.Limit, Window: r.Window}, ByUser: i >= len(profile.Routes)})
		}
	}
	return pacing
}

// holdID is the layer that keeps to a limit on one id. It lies above pace, so that a call which
// must wait for its id holds no place in the queue. The retry layer does the waiting.
func (p *pipeline) holdID(next layer) layer {
	return func(ctx context.Context, req request) result {
		held, key := &req.account.HeldIDs, account.Use{Method: req.http.Method, ID: req.pathID}
		if until := held.Until(key); !until.IsZero() {
			return result{transient: true, err: &Error{Kind: ErrRateLimited, RetryAt: until, Message: "the server has refused an earlier request for this id"}}
		}
		res := next(ctx, req)
		if res.perID {
			wait := max(time.Until(res.err.RetryAt), 0)
			if req.pathID != "" {
				held.Start(key, wait)
			}
			p.observer.emitFor(ctx, req, Event{Kind: EventRefused, Bucket: res.bucket, Wait: wait, Err: res.err})
		}
		return res
	}
}

// pace is the layer that waits until a request may leave. A tenant that shares a limit by address
// waits first for its own limits, so that it takes no shared turn that it can't use.
func (p *pipeline) pace(next layer) layer {
	shared := func(ctx context.Context, req request) result {
		req.Buckets = nil
		return p.paceOn(ctx, req, req.address, addressPart, next)
	}
	return func(ctx context.Context, req request) result {
		switch {
		case req.Exempt:
			return next(ctx, req)
		case req.address != nil:
			return p.paceOn(ctx, req, req.account, accountPart, shared)
		}
		return p.paceOn(ctx, req, req.account, func(out ledger.Outcome) ledger.Outcome { return out }, next)
	}
}

// paceOn waits for one ledger, and then tells it its part of how the request ended.
func (p *pipeline) paceOn(ctx context.Context, req request, on *account.Account, part func(ledger.Outcome) ledger.Outcome, next layer) (res result) {
	target := scope.Target{Route: req.template, ID: req.pathID, Declared: req.Buckets}
	ask := ledger.Ask{Target: target, Ask: decide.Ask{Urgent: ctx.Value(urgentKey{}) != nil}, InDoubt: req.inDoubt}
	permit, err := on.Pacer.Acquire(ctx, pacer.Request{Ask: ask, Plan: req.plan, Tenant: req.account.Name, Began: req.began})
	if err != nil {
		return result{err: notAdmitted(err)}
	}
	// Deferred, so that a transport or a hook that panics does not leave the request in flight for ever.
	var outcome ledger.Outcome
	defer func() {
		news := on.Pacer.Release(permit, outcome)
		if news.Quota { // only the ledger knows that a plain 429 came from a long window
			res.err.Kind = ErrQuotaExceeded
		}
		res.probing = news.Refused != "" && outcome.Refusal.Wait == 0
		p.announce(ctx, req, res, news)
	}()
	if permit.Waited > 0 {
		p.observer.emitFor(ctx, req, Event{Kind: EventWaited, Bucket: permit.Hold.Bucket, Wait: permit.Waited, Reason: permit.Hold.Reason.Code()})
	}
	res = next(ctx, req)
	res.waited += permit.Waited
	outcome = part(p.outcomeOf(req, res))
	return res
}

// addressPart is what concerns the limit by address: the plain headers, and a refusal that names
// no other limit.
func addressPart(out ledger.Outcome) ledger.Outcome {
	out.Limits = slices.DeleteFunc(slices.Clone(out.Limits), func(o limitheader.Observation) bool { return o.Name != "" })
	if out.Refusal.Bucket != "" {
		out.Refusal = ledger.Refusal{}
	}
	return out
}

// accountPart is all that addressPart leaves.
func accountPart(out ledger.Outcome) ledger.Outcome {
	out.Limits = slices.DeleteFunc(slices.Clone(out.Limits), func(o limitheader.Observation) bool { return o.Name == "" })
	if out.Refusal.Refused && out.Refusal.Bucket == "" {
		return ledger.Outcome{Unsent: true}
	}
	return out
}

// share is the layer that passes outcomes on to a Store, if no later call is sure to. It lies
// above receive, so that a slow store can't cost a call a reply that has arrived.
func share(next layer) layer {
	return func(ctx context.Context, req request) result {
		res := next(ctx, req)
		req.account.Pacer.Flush(ctx)
		if req.address != nil {
			req.address.Pacer.Flush(ctx)
		}
		return res
	}
}

// outcomeOf puts an attempt's result in the ledger's terms.
func (p *pipeline) outcomeOf(req request, res result) ledger.Outcome {
	out := ledger.Outcome{
		Limits:    res.answer.Limits,
		Succeeded: res.response != nil && res.answer.status < http.StatusBadRequest && !refused(res.err),
		Unsent:    res.effect == notSent,
		Busy:      res.load.Slow,
		Outage:    res.load.Outage,
	}
	if out.Busy {
		out.Refusal.Wait = res.answer.RetryAfter
	}
	if refused(res.err) && !res.perID {
		out.Refusal = ledger.Refusal{
			Refused: true,
			Quota:   errors.Is(res.err.Kind, ErrQuotaExceeded),
			Bucket:  res.bucket,
			Wait:    max(res.err.RetryAt.Sub(res.answer.arrived), 0),
			Backoff: p.policy.backoff(req.attempt),
		}
	}
	return out
}

// announce turns what the ledger learnt from res into events.
func (p *pipeline) announce(ctx context.Context, req request, res result, news ledger.News) {
	if news.Low != "" {
		p.observer.emitFor(ctx, req, Event{Kind: EventQuotaLow, Bucket: news.Low})
	}
	switch {
	case news.Refused != "":
		e := Event{Kind: EventRefused, Bucket: news.Refused, Wait: max(time.Until(res.err.RetryAt), 0), Err: res.err}
		if news.Quota {
			e.Kind = EventQuotaSpent
		}
		p.observer.emitFor(ctx, req, e)
	case news.Gone != "":
		p.observer.emitFor(ctx, req, Event{Kind: EventQuotaSpent, Bucket: news.Gone, Wait: res.answer.resetHint(true, false)})
	}
}

// notAdmitted explains why the pacer did not let an attempt go.
func notAdmitted(err error) *Error {
	denied, ok := errors.AsType[*pacer.Denied](err)
	if !ok {
		return &Error{Err: err}
	}
	e := &Error{Kind: ErrRateLimited, RetryAt: time.Now().Add(denied.RetryIn)}
	if denied.Reason == decide.QuotaSpent {
		e.Kind = ErrQuotaExceeded
	}
	e.advice = fmt.Sprintf("the %s limit holds the call for %s because %s", denied.Bucket, denied.Wait.Round(time.Millisecond), denied.Reason)
	switch {
	case denied.Deadline:
		e.Err = context.DeadlineExceeded
		e.advice += ", which would outlast the context"
	case denied.RefusedFor > 0:
		e.advice += fmt.Sprintf(", and the server has refused every request for %s", denied.RefusedFor.Round(time.Minute))
	case denied.Reason != decide.QuotaSpent:
		e.advice += ", which is above RetryPolicy.MaxWait"
	}
	return e
}

// resetHint says how long to wait after a refusal that has no Retry-After: until the last of the
// spent limits resets. A limit with tokens left did not cause the refusal, so its Reset does not
// count, unless the provider has named the cause: one vendor's windows turn together.
func (a answer) resetHint(quota, named bool) time.Duration {
	var wait time.Duration
	for _, o := range a.Limits {
		in := o.Reset.In + o.Reset.Late
		long := max(o.Window, in) > limitheader.LongWindow
		if o.Remaining == 0 && (long || !quota) || (named || o.Remaining == limitheader.Absent) && !long && !quota {
			wait = max(wait, in)
		}
	}
	return wait
}

// throttled reports whether the headers show that the server is limiting us.
func (a answer) throttled() bool {
	return a.RetryAfter > 0 || slices.ContainsFunc(a.Limits, func(o limitheader.Observation) bool { return o.Remaining == 0 && o.Reset.Given })
}

func (a answer) rateLimits() []RateLimit {
	var limits []RateLimit
	for _, o := range a.Limits {
		limit := RateLimit{Bucket: cmp.Or(o.Name, scope.KeyBucket), Limit: o.Limit, Remaining: o.Remaining, Window: o.Window}
		if o.Reset.Given {
			limit.Reset = a.arrived.Add(o.Reset.In)
		}
		limits = append(limits, limit)
	}
	return limits
}

func snapshot(p *pacer.Pacer, origin string) []RateLimit {
	var limits []RateLimit
	for _, s := range p.States() {
		limit := RateLimit{
			Bucket: s.Name, Limit: s.Limit, Remaining: s.Remaining, Window: s.Window,
			InFlight: s.InFlight, Waiting: s.Waiting, Origin: origin, Routes: strings.Join(s.Routes, ", "),
		}
		if s.ResetIn > 0 {
			limit.Reset = time.Now().Add(s.ResetIn)
		}
		limits = append(limits, limit)
	}
	return limits
}
