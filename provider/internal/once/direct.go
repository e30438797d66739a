package once

import (
	"context"
	"errors"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	// After a doubt, the first search comes this soon, and each pause is twice the last.
	firstSearch = time.Second
	// slowestReturn is the longest that a caller is told to wait before it asks about a doubt again.
	slowestReturn = time.Hour
	// claimKeep is how long a store keeps a claim. After that the search decides, since it has long
	// caught up.
	claimKeep = 30 * 24 * time.Hour
)

// Direct is the steps of one send, on a vendor where one request creates and mails, and whose
// search may lag. A match settles a doubt, but no match proves nothing. So a request that may have
// run is never repeated.
type Direct struct {
	// Settle is how long the vendor may take to finish a request, and also to list its envelope.
	Settle time.Duration

	// Account returns a name for the account that is the same for all its API keys.
	Account func(ctx context.Context) (string, error)
	// SentBefore reports whether signpace has sent any of the account's newest envelopes.
	SentBefore func(ctx context.Context) (bool, error)
	// Look returns the key's envelope, or nil if the search shows none. It fails with
	// ErrIdempotencyConflict if the key was used for other content. inDoubt asks it to spend
	// further requests on an envelope that may be too new for the search.
	Look func(ctx context.Context, inDoubt bool) (*signpace.Envelope, error)
	Get  func(ctx context.Context, id string) (*signpace.Envelope, error)
	// Send makes the one request, for an envelope that Look will find.
	Send func(ctx context.Context) (*signpace.Envelope, error)
}

// directSender is one call's way through the steps.
type directSender struct {
	Direct
	call  *signpace.Call
	claim *claim.Claim
	epoch string // the store's, when the call last searched; empty if the call does not rely on the store
}

// SendDirect sends an envelope unless an earlier call with the key may have. Only the claim can
// tell, so it fails with nothing mailed while the claim can't be trusted.
func SendDirect(ctx context.Context, call *signpace.Call, steps Direct) (env *signpace.Envelope, err error) {
	s := &directSender{Direct: steps, call: call, claim: claim.Of(call)}
	_, keyGiven := call.ClaimIdempotencyKey()
	if keyGiven && !s.claim.Journaled && !s.claim.Shared() && !s.claim.Remembered() {
		return nil, wire.Unsupported("IdempotencyKey", "this vendor can't de-duplicate a send, so a key protects it only with signpace.WithStore or WithJournal, or in package bulk")
	}
	s.claim.KeepFor(claimKeep)
	if s.claim.Shared() && !s.claim.AccountNamed {
		account, err := s.Account(ctx)
		if err != nil {
			return nil, err
		}
		s.claim.Rename(account)
	}
	for round := 1; round <= mostRounds; round++ {
		if keyGiven {
			if found, err := s.resume(ctx); found != nil || err != nil {
				return found, err
			}
		}
		env, err = s.send(ctx)
		if !errors.Is(err, claim.ErrTaken) {
			return env, err
		}
	}
	return nil, &signpace.Error{Message: "the key's claim in the store keeps changing", RetryAt: time.Now().Add(s.Settle), Err: claim.ErrTaken}
}

// resume returns the envelope of an earlier call with the key, or nil if no such call can have mailed.
func (s *directSender) resume(ctx context.Context) (*signpace.Envelope, error) {
	status, err := awaitHolder(ctx, s.claim, s.Settle)
	err = s.unlessJournaled(err)
	switch {
	case err != nil:
		return nil, err
	case status.MayHaveMailed() && status.Fingerprint != "" && status.Fingerprint != s.call.Fingerprint():
		return nil, &signpace.Error{Kind: signpace.ErrIdempotencyConflict}
	case status.Step == claim.Sent:
		env, err := s.Get(ctx, status.EnvelopeID)
		if err != nil {
			return nil, inDoubtAbout(status.EnvelopeID, err)
		}
		return env, nil
	case !status.MayHaveMailed() && !s.claim.JournalInDoubt:
		return s.lookForUnrecorded(ctx)
	}
	found, err := s.Look(ctx, true)
	switch {
	case found != nil:
		s.claim.Release(ctx, claim.Sent, found.ID)
		return found, nil
	case errors.Is(err, signpace.ErrIdempotencyConflict):
		return nil, err
	case err != nil:
		return nil, inDoubtAbout("", err)
	}
	return nil, &signpace.Error{
		OutcomeUnknown: true, RetryAt: time.Now().Add(min(max(status.Age, s.Settle), slowestReturn)),
		Message: "an earlier call with this key got no answer", Err: claim.ErrNoMatch,
	}
}

// unlessJournaled drops a failure of the store if the caller's journal prevents a second mail.
func (s *directSender) unlessJournaled(err error) error {
	if s.claim.Journaled && errors.Is(err, claim.ErrStoreDown) {
		return nil
	}
	return err
}

// lookForUnrecorded searches for a send whose claim has expired or been lost. If the store has just
// lost its claims, it waits until such a send would have finished and been listed.
func (s *directSender) lookForUnrecorded(ctx context.Context) (*signpace.Envelope, error) {
	if s.claim.Journaled || !s.claim.Shared() || s.claim.CheckOnly {
		return s.Look(ctx, false)
	}
	epoch, err := s.claim.Epoch(ctx, s.SentBefore)
	if err != nil {
		return nil, err
	}
	s.epoch = epoch.ID
	listed := time.Now().Add(2*s.Settle - epoch.Age)
	if epoch.AfterLoss && time.Now().Before(listed) {
		if found, err := s.Look(ctx, false); found != nil || err != nil {
			return found, err
		}
		lost := &signpace.Error{Message: "the store has lost its record of recent sends, and the vendor's search may not show them yet"}
		if err := waitUntil(ctx, listed, lost); err != nil {
			return nil, err
		}
	}
	return s.Look(ctx, false)
}

// send records the claim just before the request leaves, and how it ended afterwards.
func (s *directSender) send(ctx context.Context) (*signpace.Envelope, error) {
	held := false
	undo := s.call.BeforeWrite(func(ctx context.Context) error {
		err := s.claim.Hold(ctx, claim.Mailing, "")
		held = !errors.Is(err, claim.ErrTaken)
		if err == nil {
			err = s.checkEpoch(ctx)
		}
		return s.unlessJournaled(err)
	})
	env, err := s.Send(ctx)
	undo()
	if errors.Is(err, signpace.ErrOutcomeUnknown) {
		env, err = s.search(ctx, wire.AsError(err))
	}
	switch {
	case !held:
	case err == nil:
		s.claim.Release(ctx, claim.Sent, env.ID)
	case errors.Is(err, signpace.ErrOutcomeUnknown):
		s.claim.Release(ctx, claim.Mailing, "")
	default:
		s.claim.Release(ctx, claim.Drafting, "")
	}
	return env, err
}

// checkEpoch fails if the store has been emptied since the search. The claim that this call has
// just taken may then have been another call's.
func (s *directSender) checkEpoch(ctx context.Context) error {
	if s.epoch == "" {
		return nil
	}
	epoch, err := s.claim.Epoch(ctx, func(context.Context) (bool, error) { return true, nil })
	if err == nil && epoch.ID != s.epoch {
		return claim.ErrTaken
	}
	return err
}

// search looks for the envelope of a request that may have run. Without a match it returns doubt.
func (s *directSender) search(ctx context.Context, doubt *signpace.Error) (*signpace.Envelope, error) {
	end := time.Now().Add(s.Settle)
	for wait := firstSearch; time.Now().Before(end); wait *= 2 {
		if pause(ctx, min(wait, time.Until(end))) != nil {
			break
		}
		// A search that fails is no worse than one that finds nothing.
		if found, _ := s.Look(ctx, true); found != nil {
			return found, nil
		}
	}
	doubt.RetryAt = time.Now().Add(s.Settle)
	return nil, doubt
}
