package pacer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/ledger"
)

const (
	leaseTime    = 30 * time.Second      // then a request in flight counts as spent
	storeTimeout = time.Second           // for one exchange
	storeTries   = 10                    // exchanges for an update that other processes keep overtaking
	storeRetry   = 5 * time.Second       // between tries of a store that is down
	busyPoll     = 50 * time.Millisecond // while a reply to another process may free credit
	idlePoll     = time.Second
)

// Store updates a value atomically, on its own clock. Update may call change
// several times; a nil result leaves the value as it is.
type Store interface {
	Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error
}

// shared is one process's way to the ledger in a store.
type shared struct {
	cfg     *Config
	turn    chan struct{} // one update at a time, so that only processes contend
	retryAt time.Time     // zero while the store is up; guarded by turn
}

func newShared(cfg *Config) *shared { return &shared{cfg: cfg, turn: make(chan struct{}, 1)} }

// admit asks the shared ledger, and takes a lease if it agrees.
func (s *shared) admit(ctx context.Context, ask ledger.Ask) (lease ledger.Ticket, hold ledger.Hold, decided bool) {
	decided = s.update(ctx, func(state *sharedState, now ledger.Instant) bool {
		if lease, hold = (ledger.Ticket{}), state.Hold(now, ask); hold.Wait > 0 {
			return false
		}
		lease = state.Begin(now, ask)
		state.leases = append(state.leases, lease)
		return true
	})
	return lease, hold, decided
}

// end gives a lease back with the outcome of its request, which lasted took.
func (s *shared) end(ctx context.Context, permit Permit, took time.Duration, out ledger.Outcome) {
	s.update(ctx, func(state *sharedState, now ledger.Instant) bool {
		lease := permit.lease
		if i := slices.IndexFunc(state.leases, func(t ledger.Ticket) bool { return t.Tick == lease.Tick && t.Sent == lease.Sent }); i >= 0 {
			state.leases = slices.Delete(state.leases, i, i+1)
		} else {
			// The lease expired or was lost. Without its place in the order, it supersedes nothing.
			lease = state.Begin(now, ledger.Ask{Routes: permit.ticket.Routes, Urgent: permit.ticket.Urgent})
			lease.Tick, lease.Sent = 0, now-took
		}
		state.End(now, lease, out)
		return true
	})
}

// update applies change, and reports whether the store could be used.
func (s *shared) update(ctx context.Context, change func(*sharedState, ledger.Instant) (changed bool)) bool {
	flipped, err := s.attempt(ctx, change)
	if flipped {
		s.cfg.OnStore(err)
	}
	return err == nil
}

var (
	errStillDown = errors.New("the store is not to be tried again yet")
	errOvertaken = errors.New("other processes kept changing the shared ledger first")
)

// attempt also reports whether the store has just gone down or come back.
func (s *shared) attempt(ctx context.Context, change func(*sharedState, ledger.Instant) bool) (flipped bool, err error) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	wasUp := s.retryAt.IsZero()
	if !wasUp && time.Now().Before(s.retryAt) {
		return false, errStillDown
	}
	for range storeTries {
		if err = s.exchange(ctx, change); !errors.Is(err, errOvertaken) {
			break
		}
	}
	if s.retryAt = (time.Time{}); err != nil {
		s.retryAt = time.Now().Add(storeRetry)
	}
	return wasUp != (err == nil), err
}

func (s *shared) exchange(ctx context.Context, change func(*sharedState, ledger.Instant) bool) error {
	// A cancelled call must still give its lease back.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	var changeErr error
	start, repeated := time.Now(), false
	err := s.cfg.Store.Update(ctx, s.cfg.StoreKey, func(old []byte, at time.Time) []byte {
		// A store that asks again is busy, not down. Stop between swaps, since after a
		// timeout it is not known whether the change was made.
		if repeated && time.Since(start) > storeTimeout/2 {
			changeErr = errOvertaken
			return nil
		}
		repeated = true
		var state sharedState
		now := ledger.Instant(at.UnixNano())
		if state, changeErr = decode(old, now); changeErr != nil {
			return nil
		}
		state.Configure(s.cfg.Key, s.cfg.Routes)
		expired := state.expireLeases(now)
		if changed := change(&state, now); !changed && !expired {
			return nil
		}
		var encoded []byte
		encoded, changeErr = state.encode()
		return encoded
	})
	return errors.Join(err, changeErr)
}
