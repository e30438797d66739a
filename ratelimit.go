package signpace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpace/signpace/internal/departure"
	"github.com/signpace/signpace/internal/pacer"
)

// RateLimit is where one limit stands.
type RateLimit struct {
	// Bucket is "key" for the limit of the plain headers, else the name that the
	// server or the provider gave, or a description of a [WithRouteLimit].
	Bucket string
	// Limit and Remaining are -1 where a reply left them out.
	Limit, Remaining int
	Window           time.Duration // zero if it is not known
	Reset            time.Time     // on the local clock; zero if it is not known

	// Only snapshots have these.
	InFlight, Waiting int
	Origin            string // under a [Transport], the server's scheme and host
}

// WithReserve sets the share of the limit that is spread over the time to the
// next refill instead of being sent at once. 0 sprints and leaves nothing for
// others on the key; 1 spaces every call evenly. The default is 0.15, and it
// shrinks while a long job has the key to itself.
func WithReserve(share float64) Option {
	return func(c *config) error {
		if c.reserve, c.reserveChosen = share, true; share >= 0 && share <= 1 {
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

// A Store lets the processes on one key share its budget. Package redisstore has one.
type Store interface {
	// Update atomically replaces the value at key with what change returns, or
	// leaves it if that is nil. old is empty if there is no value, and now is the
	// store's own time. Update may call change more than once, and must return
	// when ctx ends.
	Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error
}

// WithStore shares the ledger, its pauses and its quota through store. While the
// store is down calls go on, paced locally, and [EventStoreDown] says so.
func WithStore(store Store) Option {
	return func(c *config) error {
		if c.store = store; store == nil {
			return errors.New("WithStore: the store is nil")
		}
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

// RoundTrip is the pacing layer: every attempt, and every redirect within the
// API's origin, waits for the ledger and reports back to it.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	redirected := req.Response != nil
	paced := !x.exempt && (!redirected || x.api.owns(req.URL))
	var permit pacer.Permit
	if paced {
		var err error
		ask := pacer.Ask{Routes: x.buckets, Urgent: ctx.Value(urgentKey{}) != nil, InDoubt: x.mayHaveRun}
		if permit, err = x.pacer.Acquire(ctx, ask); err != nil {
			x.fail(x.unsent(err), false)
			return nil, x.failure
		}
	}
	// A transport or a hook that panics must not leave its request in flight for ever.
	owed := paced
	defer func() {
		if owed {
			x.pacer.Release(ctx, permit, pacer.Outcome{})
		}
	}()
	settle := func(out pacer.Outcome) {
		if !owed {
			return
		}
		owed = false
		news := x.pacer.Release(ctx, permit, out)
		if news.Quota { // only the ledger knows that a plain 429 came from a long window
			x.failure.Kind = ErrQuotaExceeded
		}
		x.announce(ctx, news)
	}
	x.waited += permit.Waited
	if !x.readOnly {
		if err := departure.Check(ctx); err != nil {
			x.fail(&Error{Err: err}, false)
			settle(pacer.Outcome{Unsent: true})
			return nil, x.failure
		}
	}
	if !redirected {
		x.attempts++
	}
	if permit.Waited > 0 {
		x.emit(ctx, Event{Kind: EventWaited, Bucket: permit.Bucket, Wait: permit.Waited})
	}
	x.failure = nil
	return x.attempt(req, settle)
}

// unsent explains why the pacer did not let an attempt go.
func (x *exchange) unsent(err error) *Error {
	e := &Error{Err: err}
	denied, ok := errors.AsType[*pacer.Denied](err)
	if !ok {
		return e
	}
	e.Kind, e.Err, e.RetryAt = ErrRateLimited, nil, time.Now().Add(denied.Wait)
	if denied.Quota {
		e.Kind = ErrQuotaExceeded
	}
	wait := denied.Wait.Round(time.Millisecond)
	if denied.Deadline {
		e.Err = context.DeadlineExceeded
		e.advice = fmt.Sprintf("the wait of %s for the %s limit would outlast the context", wait, denied.Bucket)
	} else if !denied.Quota {
		e.advice = fmt.Sprintf("the wait of %s for the %s limit is above RetryPolicy.MaxWait", wait, denied.Bucket)
	}
	return e
}

// rateLimits is what the latest reply said.
func (x *exchange) rateLimits() []RateLimit {
	var limits []RateLimit
	for _, o := range x.report.Limits {
		limit := RateLimit{Bucket: cmp.Or(o.Name, pacer.KeyBucket), Limit: o.Limit, Remaining: o.Remaining, Window: o.Window}
		if o.Reset.Given {
			limit.Reset = x.arrived.Add(o.Reset.In)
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
			InFlight: s.InFlight, Waiting: s.Waiting, Origin: origin,
		}
		if s.ResetIn > 0 {
			limit.Reset = time.Now().Add(s.ResetIn)
		}
		limits = append(limits, limit)
	}
	return limits
}
