package once

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/provider/internal/wire"
)

// Drafts is the steps of one send, on a vendor that has drafts and a search.
//
// A draft is the lock on its idempotency key. Only the call that created it may send it, only
// within its lease, and only after a search has shown it as the key's one live draft. Each call
// creates before it searches, so of two calls the later always sees the other's draft.
type Drafts struct {
	// Settle is how long the server may go on with a request whose reply was lost.
	Settle time.Duration
	Leases *Leases
	// Requests is how many Create and Send take together.
	Requests int
	// SearchFirst says that a draft has a price, so it is worth a search to avoid one.
	SearchFirst bool

	// Create makes a draft that carries the key and the lease, and returns its id. It mails nobody.
	// With an error, it returns the id of a draft that is unfit to send, if it has made one.
	Create func(ctx context.Context, lease Lease) (id string, _ error)
	// Search returns every envelope that has the key, from a list that may lag.
	Search func(ctx context.Context) ([]Match, error)
	// Get reads one envelope in a way that does not lag.
	Get func(ctx context.Context, id string) (*signpace.Envelope, error)
	// Send mails the draft that Create made last.
	Send   func(ctx context.Context, id string) (*signpace.Envelope, error)
	Remove func(ctx context.Context, id string) error
}

// Match is an envelope that has the call's key.
type Match struct {
	*signpace.Envelope
	Fingerprint string // of the content that it was created for
	Lease       Lease
}

// ErrStartOver is the cause that a step's error has if the call should remove its draft and create another.
var ErrStartOver = errors.New("this call mailed nobody")

// draftSender is one call's way through the steps.
type draftSender struct {
	Drafts
	call     *signpace.Call
	claim    *claim.Claim
	keyGiven bool // other calls may have the key
	held     bool // this call has written the claim

	// lostCreates counts the requests that may have left a draft whose id we don't know.
	lostCreates int

	own    ownDraft // zero if the call has none
	others others
}

// ownDraft is the draft that this call has created.
type ownDraft struct {
	id    string
	lease time.Duration
	// The server created it between these two times on our clock.
	earliest, latest time.Time
	inDoubt          bool // a request may have sent it
}

// SendDraft sends an envelope, unless another call with the key has sent it or is about to.
// The claim only saves requests and waiting, so a store that fails does no harm.
func SendDraft(ctx context.Context, call *signpace.Call, steps Drafts) (env *signpace.Envelope, err error) {
	s := &draftSender{Drafts: steps, call: call, claim: claim.Of(call)}
	_, s.keyGiven = call.ClaimIdempotencyKey()
	for round := 1; ; round++ {
		env, err = s.round(ctx, round)
		if !errors.Is(err, ErrStartOver) || round >= mostRounds+s.lostCreates { // the retry policy bounds those
			break
		}
		s.withdraw(ctx)
	}
	s.finish(ctx, env)
	if err == nil {
		return env, nil
	}
	e := wire.AsError(err)
	if errors.Is(e, ErrStartOver) && e.RetryAt.IsZero() {
		e.RetryAt = time.Now().Add(s.Settle)
	}
	if s.own.id != "" {
		e.EnvelopeID = s.own.id
	}
	return nil, e
}

// round goes through the steps once, with at most one draft.
func (s *draftSender) round(ctx context.Context, number int) (*signpace.Envelope, error) {
	searchFirst := s.keyGiven && (s.SearchFirst || number > 1)
	if s.keyGiven {
		if err := s.consultClaim(ctx); err != nil {
			return nil, err
		}
		searchFirst = searchFirst || s.others.recorded != nil
	}
	s.plan(searchFirst)
	if searchFirst {
		if sent, err := s.awaitOthers(ctx); sent != nil || err != nil {
			return sent, err
		}
	}

	// Only the first round gives way to a claim, so a store that misbehaves can't stop the send.
	err := s.create(ctx, number == 1)
	switch {
	case err != nil && s.keyGiven && !searchFirst && refusedForGood(err):
		return s.sentEarlier(ctx, err)
	case err != nil:
		return nil, err
	}
	if s.keyGiven {
		if sent, err := s.awaitTurn(ctx); sent != nil || err != nil {
			return sent, err
		}
	}
	sent, err := s.send(ctx)
	if sent != nil {
		s.own = ownDraft{} // it is a draft no longer
	}
	return sent, err
}

func (s *draftSender) plan(searchFirst bool) {
	requests := s.Requests
	if s.keyGiven {
		requests++
	}
	if searchFirst {
		requests++
	}
	s.call.Plan(requests)
}

// consultClaim waits for a call that holds the key, and notes what an earlier call has recorded.
func (s *draftSender) consultClaim(ctx context.Context) error {
	status, err := awaitHolder(ctx, s.claim, s.Settle)
	if err != nil && !errors.Is(err, claim.ErrStoreDown) {
		return err
	}
	s.others.noteClaim(status)
	return nil
}

// hold writes the claim, which tells other calls to wait before they create a draft.
func (s *draftSender) hold(ctx context.Context, step claim.Step, id string) (taken bool) {
	taken = errors.Is(s.claim.Hold(ctx, step, id), claim.ErrTaken)
	s.held = s.held || !taken
	return taken
}

// create makes the call's draft. Its lease starts when the request has been written, so that a slow
// upload does not use it up.
func (s *draftSender) create(ctx context.Context, giveWay bool) error {
	var written atomic.Pointer[time.Time] // net/http sets it from a goroutine of its own
	written.Store(new(time.Now()))
	undo := s.call.BeforeWrite(func(ctx context.Context) error {
		if taken := s.hold(ctx, claim.Drafting, ""); taken && giveWay {
			return ErrStartOver
		}
		written.Store(new(time.Now()))
		return nil
	})
	defer undo()
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { written.Store(new(time.Now())) }}

	lease := s.Leases.next(s.Settle)
	id, err := s.Create(httptrace.WithClientTrace(ctx, trace), lease)
	s.own = ownDraft{id: id, lease: lease.length(s.Settle), earliest: *written.Load(), latest: time.Now()}
	if err == nil {
		return nil
	}
	if id == "" && errors.Is(err, signpace.ErrOutcomeUnknown) {
		s.lostCreates++
		err = cmp.Or(s.call.Retry(ctx, err), ErrStartOver)
	}
	return nothingMailed(err)
}

// refusedForGood reports whether a repeat of the call would get the same refusal.
func refusedForGood(err error) bool {
	return errors.Is(err, signpace.ErrInvalidRequest) || errors.Is(err, signpace.ErrNotFound) || errors.Is(err, signpace.ErrQuotaExceeded)
}

// sentEarlier looks for the key's envelope after the vendor has refused a new draft, for example
// because the template has been deleted since the first send.
func (s *draftSender) sentEarlier(ctx context.Context, refusal error) (*signpace.Envelope, error) {
	seen, err := s.survey(ctx)
	switch {
	case seen.sent != nil:
		return seen.sent, nil
	case err != nil && !errors.Is(refusal, signpace.ErrQuotaExceeded):
		return nil, err
	}
	return nil, refusal
}

// send mails the call's draft. After a doubt it waits for the settle time, and reads the envelope
// before it tries again.
func (s *draftSender) send(ctx context.Context) (*signpace.Envelope, error) {
	id := s.own.id
	undo := s.call.BeforeWrite(func(ctx context.Context) error {
		s.hold(ctx, claim.Mailing, id)
		needed := time.Since(s.own.earliest)
		s.Leases.note(needed)
		if needed > s.own.lease {
			return fmt.Errorf("the draft's lease ran out before it could be sent: %w", ErrStartOver)
		}
		return nil
	})
	defer undo()
	for {
		env, err := s.Send(ctx, id)
		inDoubt := errors.Is(err, signpace.ErrOutcomeUnknown)
		// A server can also report a failure as an invalid request after it has done the work.
		rejected := errors.Is(err, signpace.ErrInvalidRequest) && wire.AsError(err).StatusCode != 0
		if !inDoubt && !rejected {
			return env, err
		}
		s.own.inDoubt = true
		if inDoubt {
			if err := waitUntil(ctx, time.Now().Add(s.Settle), err); err != nil {
				return nil, err
			}
		}
		current, readErr := s.Get(ctx, id)
		switch {
		case errors.Is(readErr, signpace.ErrNotFound): // another call has removed it as dead
			s.own = ownDraft{}
			return nil, &signpace.Error{Message: "the draft was removed", Err: ErrStartOver}
		case readErr != nil:
			return nil, inDoubtAbout(id, readErr)
		case !isDraft(current):
			return current, nil
		}
		s.own.inDoubt = false
		if err := s.call.Retry(ctx, err); err != nil {
			return nil, nothingMailed(err)
		}
	}
}

// withdraw gives up the call's draft, and removes it so that no other call need wait for it to die.
func (s *draftSender) withdraw(ctx context.Context) {
	if id := s.own.id; id != "" {
		s.own = ownDraft{}
		s.others.ignore(id)
		if !s.remove(ctx, id) {
			s.others.strays = append(s.others.strays, id)
		}
	}
}

// finish records how the call ended, and then removes the drafts that nobody will send.
func (s *draftSender) finish(ctx context.Context, sent *signpace.Envelope) {
	switch {
	case !s.held:
	case sent != nil:
		s.claim.Release(ctx, claim.Sent, sent.ID)
	case s.own.inDoubt:
		s.claim.Release(ctx, claim.Mailing, s.own.id)
	default:
		s.claim.Release(ctx, claim.Drafting, s.own.id)
	}
	unsent := s.own.id != "" && !s.own.inDoubt && (sent == nil || sent.ID != s.own.id)
	if unsent && s.remove(ctx, s.own.id) {
		s.own = ownDraft{}
	}
	if sent != nil {
		s.removeStrays(ctx, sent.ID)
	}
}

// remove reports whether the draft is gone. A draft that stays does no harm.
func (s *draftSender) remove(ctx context.Context, id string) bool {
	ctx, cancel := s.tidying(ctx)
	defer cancel()
	err := s.Remove(ctx, id)
	return err == nil || errors.Is(err, signpace.ErrNotFound)
}

// tidying bounds a request that the call's result does not depend on.
func (s *draftSender) tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := s.Settle
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}
