package signpace

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/expiring"
)

const (
	// mostWastedReads is how many reads that confirm nothing new one signature may cause in wastedReadsPer.
	mostWastedReads = 3
	wastedReadsPer  = time.Minute
)

// hintReads keeps replayed webhooks from spending an account's budget. Where a signature covers only
// an event's type and time, whoever has seen one can put it on any number of bodies, and each would cost
// a read. Real events share a signature too, but each of those confirms something new. So only the
// other reads are limited. The zero value is ready to use.
type hintReads struct {
	mu          sync.Mutex
	bySignature expiring.Map[hintSignature, *signatureReads]
}

// hintSignature is what a signature covers, and the account that pays for the reads.
type hintSignature struct {
	account account.ID
	rawType string
	second  int64
}

// signatureReads is what the deliveries with one signature have caused.
type signatureReads struct {
	ends time.Time
	turn chan struct{} // holds a value during a read, and guards the fields below

	answers   map[[sha256.Size]byte]*WebhookEvent // by the delivery's body; nil if it was not confirmed
	confirmed map[string]bool                     // by the event's ID
	wasted    int
}

func (s *signatureReads) Ended() bool { return !time.Now().Before(s.ends) }

// confirm returns what read does, which is nil for a hint that is not confirmed. A delivery that was
// answered a moment ago gets the same answer, with no read.
func (h *hintReads) confirm(ctx context.Context, payer account.ID, hint *WebhookEvent, read func() (*WebhookEvent, error)) (*WebhookEvent, error) {
	s := h.readsOf(hintSignature{payer, hint.RawType, hint.At.Unix()})
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, &Error{Err: ctx.Err()}
	}
	body := sha256.Sum256(slices.Concat([]byte(hint.ID), hint.Raw))
	if event, answered := s.answers[body]; answered {
		return event.clone(), nil
	}
	if s.wasted >= mostWastedReads {
		return nil, &Error{Kind: ErrRateLimited, RetryAt: s.ends, Message: "this webhook's signature has come with too many deliveries that confirmed nothing, so it may be a replay"}
	}
	event, err := read()
	if errors.Is(err, ErrLoginRevoked) { // no request was made
		return nil, err
	}
	if err != nil || event == nil || s.confirmed[event.ID] {
		s.wasted++
	} else {
		s.confirmed[event.ID] = true
	}
	if err == nil {
		s.answers[body] = event
	}
	return event.clone(), err
}

func (h *hintReads) readsOf(signature hintSignature) *signatureReads {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s, found := h.bySignature.Get(signature); found {
		return s
	}
	s := &signatureReads{
		ends: time.Now().Add(wastedReadsPer), turn: make(chan struct{}, 1),
		answers: map[[sha256.Size]byte]*WebhookEvent{}, confirmed: map[string]bool{},
	}
	h.bySignature.Put(signature, s)
	return s
}

// clone returns a copy of a confirmed event that an app may change. It returns nil for nil.
func (e *WebhookEvent) clone() *WebhookEvent {
	if e == nil {
		return nil
	}
	c := *e
	c.RecipientIDs = slices.Clone(e.RecipientIDs)
	return &c
}
