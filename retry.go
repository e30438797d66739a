package signpace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/limitheader"
)

// NoRetries is the [RetryPolicy.MaxRetries] that allows each call a single attempt.
const NoRetries = -1

// excusedPerRetry is explained at [RetryPolicy.MaxRetries].
const excusedPerRetry = 5

// RetryPolicy bounds how often and how long a call is tried again. The package
// documentation says which failures are. A zero field takes its default.
type RetryPolicy struct {
	// MaxRetries is the number of attempts after the first: 5 by default. Up to five times as many
	// refusals over a rate limit don't count: those between which the server serves other calls, and
	// those that name no wait, from a server that has served the account before.
	MaxRetries int
	// Where the server names no wait, the first is MinBackoff (500 ms) and each
	// doubles, up to MaxBackoff (30 s). Jitter adds up to a quarter.
	MinBackoff, MaxBackoff time.Duration
	// MaxWait (2 minutes) is the longest single pause that a call sits out. Faced
	// with a longer one, it returns at once with the time to come back. Where the vendor's
	// ordinary limit has a longer window, as with [Profile.WorkingLimit], the default covers that window.
	MaxWait time.Duration
	// WaitForQuota makes calls wait for a spent quota, for up to 32 days, if the time
	// of its reset is known.
	WaitForQuota bool
}

func (p RetryPolicy) withDefaults() RetryPolicy {
	p.MaxRetries = cmp.Or(p.MaxRetries, 5)
	p.MaxBackoff = cmp.Or(p.MaxBackoff, max(30*time.Second, p.MinBackoff))
	p.MinBackoff = cmp.Or(p.MinBackoff, min(500*time.Millisecond, p.MaxBackoff))
	p.MaxWait = cmp.Or(p.MaxWait, 2*time.Minute)
	return p
}

func (p RetryPolicy) validate() error {
	switch {
	case p.MaxRetries < NoRetries:
		return errors.New("WithRetryPolicy: MaxRetries is negative; for a single attempt use NoRetries")
	case min(p.MinBackoff, p.MaxBackoff, p.MaxWait) < 0:
		return errors.New("WithRetryPolicy: a duration is negative")
	case p.MinBackoff > p.MaxBackoff:
		return errors.New("WithRetryPolicy: MinBackoff is above MaxBackoff")
	}
	return nil
}

// backoff is the wait after the given number of attempts, before jitter.
func (p RetryPolicy) backoff(attempts int) time.Duration {
	if doublings := max(attempts-1, 0); doublings < 63 && p.MinBackoff <= p.MaxBackoff>>doublings {
		return p.MinBackoff << doublings
	}
	return p.MaxBackoff
}

// mostJitter caps what is added to a wait that the server named.
const mostJitter = 3 * time.Second

// retryAfter decides whether to try again after the failure e, and when. If not, it notes
// the reason on e.
func (p RetryPolicy) retryAfter(ctx context.Context, e *Error, attempts int) (time.Duration, bool) {
	quota := errors.Is(e.Kind, ErrQuotaExceeded)
	hint := time.Until(e.RetryAt)
	var wait time.Duration
	switch {
	case quota && (!p.WaitForQuota || e.RetryAt.IsZero() || hint > limitheader.LongestWindow), attempts > max(p.MaxRetries, 0):
		return 0, false
	case ctx.Err() != nil:
		e.stoppedBy(ctx.Err())
		return 0, false
	case hint > p.MaxWait && !quota:
		e.advice = fmt.Sprintf("the server asks for a wait of %s, above RetryPolicy.MaxWait (%s)%s", hint.Round(time.Second), p.MaxWait, windowNote(e))
		return 0, false
	case hint > 0:
		wait = hint + jitter(min(hint/10, mostJitter))
	default:
		hint = p.backoff(attempts)
		wait = hint + jitter(hint/4)
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= wait {
		e.stoppedBy(context.DeadlineExceeded)
		e.advice = "the wait before another attempt would outlast the context"
		return 0, false
	}
	return wait, true
}

func jitter(most time.Duration) time.Duration { return rand.N(most + 1) } //nolint:gosec // no secret depends on it

// windowNote adds the window's reset to the advice, which shows up a Retry-After in the wrong unit.
func windowNote(e *Error) string {
	if len(e.RateLimits) == 0 || e.RateLimits[0].Reset.IsZero() {
		return ""
	}
	return fmt.Sprintf(", while its window resets in %s", time.Until(e.RateLimits[0].Reset).Round(time.Second))
}

// retry is the top layer. go-retryablehttp runs the loop and does the waiting.
func (p *pipeline) retry(next layer) layer {
	return func(ctx context.Context, req request) result {
		run := &retryRun{next: next, observer: &p.observer, retries: p.newRetrier(req.account), req: req}
		run.req.began = time.Now()
		run.served = req.account.Served.Load()
		run.client.Transport = run // and no Timeout, which would count the wait for the pacer
		run.loop = retryablehttp.Client{
			HTTPClient:   &run.client,
			RetryMax:     math.MaxInt, // checkRetry keeps the count
			CheckRetry:   run.checkRetry,
			Backoff:      run.backoff,
			ErrorHandler: retryablehttp.PassthroughErrorHandler,
		}
		// The loop needs only the context. The layers below make each attempt's request.
		carrier := (&http.Request{URL: req.http.URL}).WithContext(ctx)
		_, _ = run.loop.Do(&retryablehttp.Request{Request: carrier}) //nolint:bodyclose // run has the result
		return run.finish(ctx)
	}
}

// retryRun connects go-retryablehttp to the layers below, for one request.
type retryRun struct {
	loop     retryablehttp.Client
	client   http.Client
	next     layer
	observer *observer
	retries  retrier
	req      request // of the current attempt

	total    result        // the last attempt's, with the counts of all
	answered *Error        // the last failure that came with a response
	delay    time.Duration // before the next attempt; zero unless the loop is waiting

	unsafe  bool   // a write may have run, and nothing says that it can be repeated
	renewed bool   // a rejected token has been replaced
	excused int    // attempts that don't count against MaxRetries
	served  uint64 // the account's successes at the last failure
}

// RoundTrip makes one attempt. It gives the loop a failure as an error, even if a response
// came with it, or http.Client would follow that response's redirect and drain its body.
func (r *retryRun) RoundTrip(carrier *http.Request) (*http.Response, error) {
	r.req.attempt++
	res := r.next(carrier.Context(), r.req)
	r.req.inDoubt = r.req.inDoubt || r.req.leavesDoubt(res)
	r.unsafe = r.unsafe || r.req.leavesDoubt(res) && !res.repeatable
	res.attempts += r.total.attempts
	res.waited += r.total.waited
	if res.response == nil {
		res.answer = r.total.answer
	} else {
		r.answered = res.err
	}
	r.total, r.delay = res, 0
	if res.err != nil {
		return nil, res.err
	}
	return res.response, nil
}

// checkRetry goes by the attempt's result before the context, so that it never throws away
// a success that has arrived.
func (r *retryRun) checkRetry(ctx context.Context, _ *http.Response, _ error) (retry bool, _ error) {
	repeatable := !r.req.body.OneShot && (r.req.Keyed || !r.unsafe)
	switch {
	case !repeatable:
	case r.total.newToken && !r.renewed: // once, at once, and whatever the policy
		r.renewed, r.delay, retry = true, time.Nanosecond, true
		r.excused++
	case r.total.transient:
		r.excuseRefusal()
		r.delay, retry = r.retries.next(ctx, r.total.err, r.req.attempt-r.excused, r.req.inDoubt)
		if retry && r.total.probing && r.total.err.byLimiter {
			r.delay = time.Nanosecond // the pacer holds the next attempt; a backoff would hide the limiter's rate from it
		}
	}
	if !retry {
		return false, nil
	}
	if r.total.response != nil {
		replybody.Abandon(r.total.response)
		r.total.response = nil
	}
	r.observer.emitFor(ctx, r.req, Event{Kind: EventRetried, Wait: r.delay, Err: r.total.err})
	return true, nil
}

// excuseRefusal leaves a refusal out of the count if another call has succeeded since this one
// was last refused. The server is then working, and this call was only unlucky. It also leaves out
// the pacer's probes of a server that has worked before, since a window can outlast any backoff.
func (r *retryRun) excuseRefusal() {
	served := r.req.account.Served.Load()
	limited := errors.Is(r.total.err.Kind, ErrRateLimited) || r.total.err.byLimiter
	blameless := served != r.served || r.total.probing && served > 0
	if limited && blameless && r.excused/excusedPerRetry < r.retries.policy.MaxRetries {
		r.excused++
	}
	r.served = served
}

func (r *retryRun) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return r.delay }

// finish completes the last attempt's error with what the earlier attempts showed.
func (r *retryRun) finish(ctx context.Context) result {
	e := r.total.err
	if e == nil {
		r.retries.budget.Refund(r.retries.drawn)
		r.req.account.Served.Add(1)
		return r.total
	}
	if r.delay > 0 { // the context ended between two attempts
		e.stoppedBy(ctx.Err())
	}
	if last := r.answered; e.StatusCode == 0 && last != nil {
		e.StatusCode, e.Code, e.Message, e.RequestID, e.RateLimits = last.StatusCode, last.Code, last.Message, last.RequestID, last.RateLimits
		if e.Kind == nil && errors.Is(last.Kind, ErrIdempotencyInProgress) {
			e.Kind = last.Kind
		}
	}
	e.Request, e.Attempts, e.OutcomeUnknown = r.req.name(), r.total.attempts, r.req.inDoubt
	return r.total
}

// retrier decides on the retries of one request, or on those that a provider makes.
type retrier struct {
	policy *RetryPolicy
	budget *account.RetryBudget

	drawn      int  // from the budget
	lastChance bool // the budget is strained, and the last retry has been made
}

func (p *pipeline) newRetrier(a *account.Account) retrier {
	return retrier{policy: &p.policy, budget: &a.Retries}
}

// next is retryAfter within the account's retry budget. Only faults of the server or the
// network draw on the budget, since the pacer already limits the retries of refusals.
func (r *retrier) next(ctx context.Context, e *Error, attempts int, inDoubt bool) (time.Duration, bool) {
	outage := e.Kind == nil && !e.byLimiter
	if outage && r.lastChance {
		return 0, false
	}
	policy := *r.policy
	policy.WaitForQuota = policy.WaitForQuota && !inDoubt // by then the vendor may have forgotten the key
	if outage && r.drawn > 0 && r.budget.Strained() {
		// One late attempt outlasts more of an outage than several quick ones.
		policy.MinBackoff, r.lastChance = policy.MaxBackoff, true
	}
	wait, retry := policy.retryAfter(ctx, e, attempts)
	if retry && outage {
		if !r.budget.Draw() {
			e.advice = "so many calls are failing that retries are suspended"
			return 0, false
		}
		r.drawn++
	}
	return wait, retry
}
