package once

import (
	"context"
	"errors"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/claim"
	"github.com/signpace/signpace/internal/departure"
	"github.com/signpace/signpace/internal/sleep"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	// After a doubt, the first search comes this soon, and each pause is twice the last.
	firstSearch = time.Second
	// slowestReturn is the longest that a caller is told to wait before it asks about a doubt again.
	slowestReturn = time.Hour
)

// Direct is the steps of one send, on a vendor where one request creates and mails, and whose
// search may lag. A match settles a doubt, but no match proves nothing. So a request that may have
// run is never repeated.
type Direct struct {
	// Settle is how long a call goes on searching after its own request has ended in doubt.
	Settle time.Duration

	// Look returns the key's envelope, or nil if the search shows none. It fails with
	// ErrIdempotencyConflict if the key was used for other content. inDoubt asks it to spend
	// further requests on an envelope that may be too new for the search.
	Look func(ctx context.Context, key string, inDoubt bool) (*signpace.Envelope, error)
	Get  func(ctx context.Context, id string) (*signpace.Envelope, error)
	// Send makes the one request, for an envelope that Look will find.
	Send func(ctx context.Context, key string) (*signpace.Envelope, error)
}

// directSender is one call's way through the steps.
type directSender struct {
	Direct
	claim   *claim.Claim
	journal claim.Journal // zero if the caller has none
	key     string
}

// SendDirect sends an envelope unless an earlier call with the key may have.
func SendDirect(ctx context.Context, call *signpace.Call, v Direct) (*signpace.Envelope, error) {
	s := &directSender{Direct: v, claim: claim.From(ctx)}
	var given, journaled bool
	s.key, given = call.ClaimIdempotencyKey()
	if j := claim.JournalFrom(ctx); j != nil {
		j.ReliedOn = true
		s.journal, journaled = *j, true
	}
	s.claim.RelyOn(journaled)
	if given && !journaled && !s.claim.Lasts() && !s.claim.Remembered() {
		return nil, &signpace.Error{
			Kind: errors.ErrUnsupported, Field: "IdempotencyKey",
			Message: "this vendor can't de-duplicate a send, so a key protects it only with signpace.WithStore, or in package bulk",
		}
	}
	for mayExist := given; ; mayExist = true {
		if mayExist {
			if found, err := s.resume(ctx); found != nil || err != nil {
				return found, err
			}
		}
		if env, err := s.send(ctx); !errors.Is(err, claim.ErrTaken) {
			return env, err
		}
	}
}

// resume returns the envelope of an earlier call with the key, or nil if no such call can have mailed.
func (s *directSender) resume(ctx context.Context) (*signpace.Envelope, error) {
	status, err := awaitHolder(ctx, s.claim, s.Settle)
	switch {
	case err != nil:
		return nil, err
	case status.MayHaveMailed && status.OtherContent:
		return nil, &signpace.Error{Kind: signpace.ErrIdempotencyConflict}
	case status.EnvelopeID != "":
		env, err := s.Get(ctx, status.EnvelopeID)
		if err != nil {
			return nil, inDoubtAbout(status.EnvelopeID, err)
		}
		return env, nil
	case !status.MayHaveMailed && !s.journal.MayHaveMailed:
		return s.Look(ctx, s.key, false) // the record may have expired, or been lost
	}
	found, err := s.Look(ctx, s.key, true)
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

// send records the claim just before the request leaves, and how it ended afterwards.
func (s *directSender) send(ctx context.Context) (*signpace.Envelope, error) {
	held := false
	env, err := s.Send(departure.Before(ctx, func() error {
		err := s.claim.Hold(ctx, claim.Mailing, "")
		held = !errors.Is(err, claim.ErrTaken) // a write that failed may have been stored all the same
		return err
	}), s.key)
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

// search looks for the envelope of a request that may have run. Without a match it returns doubt.
func (s *directSender) search(ctx context.Context, doubt *signpace.Error) (*signpace.Envelope, error) {
	end := time.Now().Add(s.Settle)
	for pause := firstSearch; time.Now().Before(end); pause *= 2 {
		wait := min(pause, time.Until(end))
		if !canWait(ctx, wait) || sleep.For(ctx, wait) != nil {
			break
		}
		// A search that fails is no worse than one that finds nothing.
		if found, _ := s.Look(ctx, s.key, true); found != nil {
			return found, nil
		}
	}
	doubt.RetryAt = time.Now().Add(s.Settle)
	return nil, doubt
}
