// Package once sends an envelope once on a vendor that has no idempotency keys.
//
// [Send] is for a vendor with drafts and a search: look for the key, create a draft, send it.
// [SendDirect] is for one where a single request creates and mails: record the claim, send once.
package once

import (
	"context"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/claim"
	"github.com/signpace/signpace/internal/sleep"
	"github.com/signpace/signpace/provider/internal/wire"
)

// While another process holds the key, a call asks after firstPoll, and then less often.
const firstPoll, slowestPoll = 100 * time.Millisecond, time.Second

// awaitHolder waits until no other call holds the key, for at most half the time that ctx has left.
func awaitHolder(ctx context.Context, c *claim.Claim, settle time.Duration) (claim.Status, error) {
	start := time.Now()
	for poll := firstPoll; ; poll = min(2*poll, slowestPoll) {
		status, err := c.Read(ctx, settle)
		if err != nil || status.HeldFor == 0 {
			return status, err
		}
		wait := min(poll, status.HeldFor)
		if canWait(ctx, time.Since(start)+wait) {
			err = sleep.For(ctx, wait)
			if err == nil {
				continue
			}
		}
		return status, &signpace.Error{
			Kind: signpace.ErrIdempotencyInProgress, OutcomeUnknown: true, EnvelopeID: status.EnvelopeID,
			RetryAt: time.Now().Add(status.HeldFor), Err: err,
		}
	}
}

// canWait reports whether ctx leaves a second to work in after a wait of d.
func canWait(ctx context.Context, d time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return !bounded || d <= 0 || time.Until(deadline) > d+min(d, time.Second)
}

func inDoubtAbout(id string, err error) *signpace.Error {
	e := wire.About(id, err)
	e.OutcomeUnknown = true
	return e
}
