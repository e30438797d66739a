// Package once keeps a vendor that has no idempotency keys from mailing anyone twice.
//
// [SendDraft] is for a vendor with drafts and a search, whose own list decides which call may send.
// [SendDirect] is for one where a single request creates and mails, so that only a claim can decide.
package once

import (
	"context"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/internal/pace/sleep"
	"github.com/signpace/signpace/provider/internal/wire"
)

// mostRounds is how often a call starts over before it gives up, with nothing mailed.
const mostRounds = 4

// While another process holds the key, a call asks the store after firstPoll, and then less often.
const firstPoll, slowestPoll = 100 * time.Millisecond, time.Second

// awaitHolder waits until no other call holds the key. It fails with ErrIdempotencyInProgress after
// half the time that ctx has left, or if the holder is still at work after twice the settle time.
func awaitHolder(ctx context.Context, c *claim.Claim, settle time.Duration) (claim.Status, error) {
	start := time.Now()
	for poll := firstPoll; ; poll = min(2*poll, slowestPoll) {
		status, err := c.Read(ctx, settle)
		if err != nil || status.HeldFor == 0 {
			return status, err
		}
		wait, waited := min(poll, status.HeldFor), time.Since(start)
		if waited >= 2*settle || !canWait(ctx, waited+wait) {
			return status, inProgress(status.EnvelopeID, time.Now().Add(status.HeldFor), nil)
		}
		if err := sleep.For(ctx, wait); err != nil {
			return status, inProgress(status.EnvelopeID, time.Now().Add(status.HeldFor-wait), err)
		}
	}
}

// inProgress is the error of a call that can't wait any longer for another call with its key.
func inProgress(envelopeID string, retryAt time.Time, cause error) *signpace.Error {
	return &signpace.Error{Kind: signpace.ErrIdempotencyInProgress, OutcomeUnknown: true, EnvelopeID: envelopeID, RetryAt: retryAt, Err: cause}
}

// canWait reports whether ctx leaves a second to work in after a wait of d.
func canWait(ctx context.Context, d time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return !bounded || d <= 0 || time.Until(deadline) > d+min(d, time.Second)
}

// pause fails at once if ctx would end first.
func pause(ctx context.Context, d time.Duration) error {
	if !canWait(ctx, d) {
		return context.DeadlineExceeded
	}
	return sleep.For(ctx, d)
}

// waitUntil fails at once if ctx would end first. The error is cause, if that is not nil, with the
// time to come back.
func waitUntil(ctx context.Context, until time.Time, cause error) error {
	stopped := pause(ctx, time.Until(until))
	if stopped == nil {
		return nil
	}
	e := wire.AsError(cause)
	e.Err, e.RetryAt = stopped, until
	return e
}

func inDoubtAbout(id string, err error) *signpace.Error {
	e := wire.About(id, err)
	e.OutcomeUnknown = true
	return e
}

// nothingMailed clears the doubt of an error about a request that can't have mailed anyone.
func nothingMailed(err error) *signpace.Error {
	e := wire.AsError(err)
	e.OutcomeUnknown = false
	return e
}

func isDraft(env *signpace.Envelope) bool { return env != nil && env.Status == signpace.StatusDraft }
