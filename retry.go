package signpace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// NoRetries is the [RetryPolicy.MaxRetries] that allows each call a single attempt.
const NoRetries = -1

// RetryPolicy bounds how often and how long a call is tried again. The package
// documentation says which failures are. A zero field takes its default.
type RetryPolicy struct {
	// MaxRetries is the number of attempts after the first: 5 by default.
	MaxRetries int
	// Where the server names no wait, the first is MinBackoff (500 ms) and each
	// doubles, up to MaxBackoff (30 s). Jitter adds up to a quarter.
	MinBackoff, MaxBackoff time.Duration
	// MaxWait (2 minutes) is the longest single pause that a call sits out. Faced
	// with a longer one, it returns at once with the time to come back.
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
	if doublings := attempts - 1; doublings < 63 && p.MinBackoff <= p.MaxBackoff>>doublings {
		return p.MinBackoff << doublings
	}
	return p.MaxBackoff
}

// mostJitter caps what is added to a wait that the server named.
const mostJitter = 3 * time.Second

// retryAfter decides whether the failure e of the given attempt gets another,
// and when. If not, it notes the reason on e.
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

// windowNote gives the other side of a Retry-After that may be in the wrong unit.
func windowNote(e *Error) string {
	if len(e.RateLimits) == 0 || e.RateLimits[0].Reset.IsZero() {
		return ""
	}
	return fmt.Sprintf(", while its window resets in %s", time.Until(e.RateLimits[0].Reset).Round(time.Second))
}

// retrier decides on the retries of one request, or on those that a provider makes.
type retrier struct {
	policy *RetryPolicy
	budget *retryBudget

	drawn      int  // from the budget
	lastChance bool // the budget is strained, and the last retry has been made
}

func (e *engine) newRetrier(a *account) retrier { return retrier{policy: &e.policy, budget: &a.budget} }

// next is retryAfter within the retry budget, on which only an outage draws.
func (r *retrier) next(ctx context.Context, e *Error, attempts int, mayHaveRun bool) (time.Duration, bool) {
	outage := e.Kind == nil
	if outage && r.lastChance {
		return 0, false
	}
	policy := *r.policy
	policy.WaitForQuota = policy.WaitForQuota && !mayHaveRun // by then the vendor may have forgotten the key
	if outage && r.drawn > 0 && r.budget.strained() {
		// One late attempt outlasts more of an outage than several quick ones.
		policy.MinBackoff, r.lastChance = policy.MaxBackoff, true
	}
	wait, retry := policy.retryAfter(ctx, e, attempts)
	if retry && outage {
		if !r.budget.draw() {
			e.advice = "so many calls are failing that retries are suspended"
			return 0, false
		}
		r.drawn++
	}
	return wait, retry
}
