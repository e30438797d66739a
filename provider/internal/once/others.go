package once

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/claim"
)

// This file is how a call learns about the other drafts that have its key.

// others is what a call knows of those drafts.
type others struct {
	// deadAt is when, on our clock, a draft can no longer be sent.
	deadAt map[string]time.Time
	// ignored has the drafts that were never sent and never will be.
	ignored map[string]bool
	// recorded is the envelope that the claim names, which the search may not show.
	recorded *Match
	strays   []string // ignored drafts that are still to be removed
}

func (o *others) ignore(id string) {
	if o.ignored == nil {
		o.ignored = map[string]bool{}
	}
	o.ignored[id] = true
}

func (o *others) setDeadAt(id string, at time.Time) {
	if o.deadAt == nil {
		o.deadAt = map[string]time.Time{}
	}
	o.deadAt[id] = at
}

// noteClaim uses the record of a call that has ended. That call sends nothing more, so its draft is
// dead before its lease is over.
func (o *others) noteClaim(status claim.Status) {
	id := status.EnvelopeID
	switch {
	case id == "" || !status.Ended || o.ignored[id]:
	case status.Step == claim.Drafting:
		o.ignore(id)
	default:
		o.recorded = &Match{Envelope: &signpace.Envelope{ID: id, Status: signpace.StatusDraft}, Fingerprint: status.Fingerprint}
		o.setDeadAt(id, time.Now())
		if status.Step == claim.Mailing {
			o.setDeadAt(id, time.Now().Add(status.InDoubtFor))
		}
	}
}

// view is what one search has shown.
type view struct {
	sent *signpace.Envelope // the key's envelope, if it has been sent
	own  *Match             // the call's draft, unless the list lags

	liveUntil time.Time // when the last of the other drafts dies; zero if none is live
	olderLive bool      // one of those is older than the call's own
}

// survey searches for the key. It reads a dead draft by its id before it ignores it, because the
// list may not yet show that the draft was sent.
func (s *draftSender) survey(ctx context.Context) (v view, err error) {
	matches, err := s.Search(ctx)
	if err != nil {
		return view{}, err
	}
	if r := s.others.recorded; r != nil && !slices.ContainsFunc(matches, func(m Match) bool { return m.ID == r.ID }) {
		matches = append(matches, *r)
	}
	v.sent, err = s.sentAmong(matches)
	if v.sent != nil || err != nil {
		return v, err
	}
	matches = slices.DeleteFunc(matches, func(m Match) bool { return m.Deleted })
	if i := slices.IndexFunc(matches, func(m Match) bool { return m.ID == s.own.id }); i >= 0 {
		v.own = &matches[i]
	}
	for _, m := range matches {
		if m.ID == s.own.id {
			continue
		}
		if s.others.ignored[m.ID] {
			s.noteStray(m.ID)
			continue
		}
		deadAt, certain := s.deadAt(m, v.own)
		if time.Now().Before(deadAt) {
			v.liveUntil = latest(v.liveUntil, deadAt)
			v.olderLive = v.olderLive || v.own != nil && older(m, *v.own)
		} else if certain {
			v.sent, err = s.readDead(ctx, m)
			if v.sent != nil || err != nil {
				return v, err
			}
		}
	}
	return v, nil
}

// sentAmong fails if the key's envelope was sent with other content.
func (s *draftSender) sentAmong(matches []Match) (sent *signpace.Envelope, err error) {
	for _, m := range matches {
		switch {
		case isDraft(m.Envelope):
		case m.Fingerprint == s.call.Fingerprint():
			return m.Envelope, nil
		default:
			err = &signpace.Error{Kind: signpace.ErrIdempotencyConflict, EnvelopeID: m.ID}
		}
	}
	return nil, err
}

// deadAt says when m can no longer be sent. Our clock may differ from the server's, so the answer
// is certain only if it comes from comparing m's time of creation with that of our own draft.
func (s *draftSender) deadAt(m Match, own *Match) (_ time.Time, certain bool) {
	if at, known := s.others.deadAt[m.ID]; known {
		return at, true
	}
	now, lifetime := time.Now(), m.Lease.lifetime(s.Settle)
	if own == nil {
		if m.CreatedAt.After(now.Add(s.Settle)) { // the clocks differ too much for a guess
			return now, false
		}
		return m.CreatedAt.Add(lifetime), false
	}
	at := now.Add(lifetime)
	if !m.CreatedAt.IsZero() && m.CreatedAt.Before(own.CreatedAt) {
		at = s.own.latest.Add(m.CreatedAt.Sub(own.CreatedAt) + lifetime)
	}
	s.others.setDeadAt(m.ID, at)
	return at, true
}

func older(a, b Match) bool {
	return a.CreatedAt.Before(b.CreatedAt) || a.CreatedAt.Equal(b.CreatedAt) && a.ID < b.ID
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// readDead returns a dead draft's envelope if it was sent after all.
func (s *draftSender) readDead(ctx context.Context, m Match) (*signpace.Envelope, error) {
	env, err := s.Get(ctx, m.ID)
	switch {
	case errors.Is(err, signpace.ErrNotFound):
	case err != nil:
		return nil, inDoubtAbout(m.ID, err)
	case !isDraft(env):
		return s.sentAmong([]Match{{Envelope: env, Fingerprint: m.Fingerprint}})
	case !env.Deleted:
		s.noteStray(m.ID)
	}
	s.others.ignore(m.ID)
	if r := s.others.recorded; r != nil && r.ID == m.ID {
		s.others.recorded = nil
	}
	return nil, nil
}

func (s *draftSender) noteStray(id string) {
	if !slices.Contains(s.others.strays, id) {
		s.others.strays = append(s.others.strays, id)
	}
}

// removeStrays removes the drafts that nobody will send. It never removes another call's live
// draft, since that could erase an envelope that has just been sent.
func (s *draftSender) removeStrays(ctx context.Context, sentID string) {
	if s.lostCreates > 0 && !s.keyGiven { // no other call has the key, so all its drafts are ours
		searching, cancel := s.tidying(ctx)
		defer cancel()
		matches, _ := s.Search(searching)
		for _, m := range matches {
			if m.ID != sentID && isDraft(m.Envelope) && !m.Deleted {
				s.noteStray(m.ID)
			}
		}
	}
	for _, id := range s.others.strays {
		if !s.remove(ctx, id) {
			return
		}
	}
}

// awaitOthers waits, without a draft of its own, until the key's envelope is sent or no other draft
// is live. Drafts that appear meanwhile can't make it wait any longer.
func (s *draftSender) awaitOthers(ctx context.Context) (*signpace.Envelope, error) {
	var end time.Time
	for poll := s.firstPoll(); ; poll *= 2 {
		v, err := s.survey(ctx)
		end = cmp.Or(end, v.liveUntil)
		if v.sent != nil || err != nil || v.liveUntil.IsZero() || time.Now().After(end) {
			return v.sent, err
		}
		if err := pause(ctx, min(poll, time.Until(v.liveUntil))); err != nil {
			return nil, inProgress("", v.liveUntil, err)
		}
		s.plan(true)
	}
}

// awaitTurn returns nothing once the call's draft is the key's only live one, and so may be sent.
// Of several live drafts only the oldest waits for that. The others are withdrawn.
func (s *draftSender) awaitTurn(ctx context.Context) (*signpace.Envelope, error) {
	lastSearch := s.own.earliest.Add(s.own.lease - s.Settle/4) // it must leave time to send
	for poll := s.firstPoll(); ; poll *= 2 {
		v, err := s.survey(ctx)
		if v.sent != nil || err != nil || v.own != nil && v.liveUntil.IsZero() {
			return v.sent, err
		}
		obstacle := &signpace.Error{Message: "the vendor's search does not show the new draft yet, so it can't show whether the key was used", RetryAt: time.Now().Add(s.Settle)}
		if !v.liveUntil.IsZero() {
			obstacle = inProgress("", v.liveUntil, nil)
		}
		if v.olderLive || !time.Now().Before(lastSearch) {
			if v.own == nil {
				s.Leases.note(time.Since(s.own.earliest))
			}
			obstacle.Err = ErrStartOver
			return nil, obstacle
		}
		obstacle.Err = pause(ctx, min(poll, time.Until(lastSearch)))
		if obstacle.Err != nil {
			return nil, obstacle
		}
		s.call.Plan(s.Requests)
	}
}

// firstPoll is the first pause between two searches. Each later one is twice as long, since every
// search spends budget and a lease can last for minutes.
func (s *draftSender) firstPoll() time.Duration { return s.Settle / 40 }
