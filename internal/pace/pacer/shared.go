package pacer

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/scope"
	"github.com/signpace/signpace/internal/store"
)

// This file paces by a ledger in a store. A process has one update in flight at a time. Each
// carries all the outcomes since the last, and leases turns for all the calls in a lane. So
// the store's round trip does not bound the rate.

const (
	// turnLife is how long a leased turn may be used, and how far apart the turns of one lease may lie.
	turnLife  = 250 * time.Millisecond
	mostTurns = 512 // in one lease
	// spareFor is how far ahead a process leases turns for calls that it expects. Such a turn is used
	// only when its call comes, so a longer time makes evenly spaced requests reach the server in bunches.
	// A shorter time costs more updates of the store.
	spareFor = turnLife / 2
	// A call that waits for other processes' replies asks again after firstPoll, and then less often.
	firstPoll, slowestPoll = 50 * time.Millisecond, time.Second
)

// shared is one process's side of the ledger in a store. Pacer.mu guards it.
type shared struct {
	view     *ledger.Ledger // as the last update left it; nil if that failed
	skew     time.Duration  // how far the store's clock is ahead
	updating bool
	pools    []*pool
	reports  []report // not yet in the store
	refused  bool     // a report is a refusal, which other processes must hear of at once
}

// pool holds the turns that this process has leased for calls that are alike.
type pool struct {
	target           scope.Target
	urgent, admitted bool
	turns            []turn // soonest first
	used             int    // since usedAt, which predicts how many more will be wanted
	usedAt           ledger.Instant
}

// turn lets one request leave, from a time on the local clock.
type turn struct {
	lease uint64
	from  ledger.Instant
	hold  ledger.Hold // the reason why from lay ahead
}

// report is the end of a request, or of a turn that was not used.
type report struct {
	lease   uint64        // zero if the request left while the store was down
	ticket  ledger.Ticket // with times on the local clock
	outcome ledger.Outcome
}

// poll remembers what the store last told a call.
type poll struct {
	hold      ledger.Hold
	at, again ledger.Instant
	every     time.Duration
}

// trySharing returns a leased turn or a hold. decided is false if the store is down. It is called
// with p.mu held, and drops it to talk to the store.
func (p *Pacer) trySharing(ctx context.Context, w *waiter, ask ledger.Ask) (lease uint64, _ ledger.Hold, decided bool) {
	s, now := p.shared, p.now()
	if p.cfg.Store.Down() {
		p.stopSharing()
		return 0, ledger.Hold{}, false
	}
	s.returnTurns(func(t turn) bool { return now > t.from+turnLife })
	pool := s.pool(now, p.view().Narrow(ask.Target), ask.Urgent, ask.Admitted)
	if len(pool.turns) == 0 {
		switch {
		case s.updating:
			return 0, ledger.Hold{Bucket: scope.KeyBucket, Reason: decide.Probing, All: true, Wait: slowestPoll}, true
		case now < w.poll.again && len(s.reports) == 0:
			return 0, w.poll.holdAt(now), true
		}
		ask.Target = pool.target
		hold, err := p.update(ctx, pool, demand{ask: ask, waiting: p.turnsWanted(w), spare: pool.spare(now)})
		if errors.Is(err, store.ErrInterrupted) {
			return 0, ledger.Hold{Bucket: scope.KeyBucket, Reason: decide.Probing, All: true, Wait: firstPoll}, true
		} else if err != nil {
			return 0, ledger.Hold{}, false
		}
		now = p.now()
		if len(pool.turns) == 0 {
			w.poll.told(now, hold)
			return 0, hold, true
		}
	}
	next := pool.turns[0]
	if next.from > now {
		if next.from > now+turnLife && len(s.reports) > 0 && !s.updating { // too long to keep them back
			_, _ = p.update(ctx, nil, demand{})
		}
		next.hold.Wait = max(next.from-p.now(), 1)
		return 0, next.hold, true
	}
	pool.turns = pool.turns[1:]
	pool.used++
	return next.lease, ledger.Hold{}, true
}

func (p *Pacer) turnsWanted(w *waiter) int {
	if p.ceiling != nil {
		return 1
	}
	return min(w.lane.waiters.Len(), mostTurns)
}

// update sends the reports, and leases turns for pool unless that is nil. It is called with
// p.mu held, and drops it meanwhile.
func (p *Pacer) update(ctx context.Context, pool *pool, want demand) (ledger.Hold, error) {
	s := p.shared
	reports := s.reports
	s.reports, s.refused, s.updating = nil, false, true
	var state sharedState
	var turns []turn
	var hold ledger.Hold
	var err error
	written := false
	first := s.view == nil
	skew := s.skew
	began := p.now()
	p.unlocked(func() {
		var former []byte
		if first {
			former, err = p.formerValue(ctx)
		}
		if err != nil {
			return
		}
		err = p.cfg.Store.Update(ctx, p.cfg.StoreKey, func(old []byte, at time.Time) (_ []byte, _ time.Duration, err error) {
			now := ledger.Instant(at.UnixNano())
			if len(old) == 0 {
				old = former
			}
			state, err = decode(old, now)
			if err != nil {
				return nil, 0, err
			}
			// The store read its clock between the start of this update and now, which bounds the skew.
			// Keep the last skew if it is within the bounds. Measuring it afresh would count the delay of
			// the store's reply as skew, and every Reset would seem sooner than it is.
			least, most := now-p.now(), now-began
			skew = min(max(skew, least), most)
			state.Configure(p.cfg.Key, p.cfg.Declared)
			expired := state.expireLeases(now)
			for _, r := range reports {
				state.end(now, skew, r)
			}
			turns, hold = state.lease(now, skew, want)
			written = expired || len(reports)+len(turns) > 0
			if !written {
				return nil, 0, nil
			}
			return state.encode(now)
		})
	})
	switch {
	case err == nil:
		s.view, s.skew = &state.Ledger, skew
		if pool != nil {
			pool.add(p.now(), turns)
		}
	case !errors.Is(err, store.ErrInterrupted):
		p.stopSharing()
		s.pools, s.reports = nil, nil // their leases will expire
	case !written:
		s.reports = append(reports, s.reports...)
	}
	return hold, err
}

// stopSharing falls back on the local ledger. That ledger has not seen what other processes have
// spent, so it sends one request and reads the reply before it sends more.
func (p *Pacer) stopSharing() {
	if p.shared.view != nil {
		p.shared.view = nil
		p.local.Outdate()
	}
}

// unlocked runs the user's store and hook, either of which may panic.
func (p *Pacer) unlocked(update func()) {
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		p.shared.updating = false
		p.queue.wakeAskers()
	}()
	update()
}

// Flush tells the store what no later call is sure to: a refusal, or the last outcomes of a
// process that has fallen idle. It takes at most half the time that ctx has left.
func (p *Pacer) Flush(ctx context.Context) {
	if p.shared == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := p.shared; !s.updating; {
		if !s.refused && (p.queue.waiting > 0 || p.local.InFlight() > 0) {
			return
		}
		s.returnTurns(func(turn) bool { return true })
		if len(s.reports) == 0 || p.flushOnce(ctx) != nil {
			return
		}
	}
}

func (p *Pacer) flushOnce(ctx context.Context) error {
	ctx, cancel := store.Parting(ctx)
	defer cancel()
	_, err := p.update(ctx, nil, demand{})
	return err
}

// appointShared gives an appointment from the store, so that processes don't hand out the same
// ones. It is called with p.mu held, and drops it meanwhile.
func (p *Pacer) appointShared(ctx context.Context, ask ledger.Ask, hold ledger.Hold) (wait time.Duration, err error) {
	p.mu.Unlock()
	defer p.mu.Lock()
	ctx, cancel := store.Parting(ctx)
	defer cancel()
	err = p.cfg.Store.Update(ctx, p.cfg.StoreKey, func(old []byte, at time.Time) ([]byte, time.Duration, error) {
		now := ledger.Instant(at.UnixNano())
		state, err := decode(old, now)
		if err != nil {
			return nil, 0, err
		}
		state.Configure(p.cfg.Key, p.cfg.Declared)
		wait = state.Appoint(now, ask, hold)
		return state.encode(now)
	})
	return wait, err
}

// formerValue reads what an earlier release stored under another name, if there is one.
func (p *Pacer) formerValue(ctx context.Context) (value []byte, err error) {
	for _, key := range p.cfg.FormerStoreKeys {
		err = p.cfg.Store.Update(ctx, key, func(old []byte, _ time.Time) ([]byte, time.Duration, error) {
			value = bytes.Clone(old)
			return nil, 0, nil
		})
		if err != nil || len(value) > 0 {
			break
		}
	}
	return value, err
}

func (s *shared) report(r report) {
	s.reports = append(s.reports, r)
	if r.outcome.Refusal.Refused {
		s.refused = true
		s.returnTurns(func(turn) bool { return true })
	}
}

// returnTurns gives back the unused turns that match.
func (s *shared) returnTurns(matches func(turn) bool) {
	for _, pool := range s.pools {
		pool.turns = slices.DeleteFunc(pool.turns, func(t turn) bool {
			if !matches(t) {
				return false
			}
			s.reports = append(s.reports, report{lease: t.lease, outcome: ledger.Outcome{Unsent: true}})
			return true
		})
	}
}

// pool finds or adds a pool, and drops those that have fallen out of use.
func (s *shared) pool(now ledger.Instant, target scope.Target, urgent, admitted bool) *pool {
	if !s.updating {
		s.pools = slices.DeleteFunc(s.pools, func(p *pool) bool { return len(p.turns) == 0 && now > p.usedAt+4*turnLife })
	}
	for _, p := range s.pools {
		if p.urgent == urgent && p.admitted == admitted && p.target.Equal(target) {
			return p
		}
	}
	p := &pool{target: target, urgent: urgent, admitted: admitted, usedAt: now}
	s.pools = append(s.pools, p)
	return p
}

// spare is how many more turns will be wanted within spareFor at the present pace. It at most
// doubles from one lease to the next.
func (p *pool) spare(now ledger.Instant) int {
	return min(int(float64(p.used)*float64(spareFor)/float64(now-p.usedAt+1)), 2*p.used, mostTurns)
}

// add takes the turns of a lease that has just arrived. None is older than that, or a slow
// store would deliver turns that have expired.
func (p *pool) add(now ledger.Instant, turns []turn) {
	if len(turns) == 0 {
		return
	}
	late := max(now-turns[0].from, 0)
	for _, t := range turns {
		t.from += late
		p.turns = append(p.turns, t)
	}
	p.used, p.usedAt = 0, now
}

func (p *poll) told(now ledger.Instant, hold ledger.Hold) {
	p.hold, p.at, p.again = hold, now, now+hold.Wait
	if !hold.Sure {
		p.every = min(max(2*p.every, firstPoll), slowestPoll)
		p.again = now + min(hold.Wait, p.every)
	}
}

func (p *poll) holdAt(now ledger.Instant) ledger.Hold {
	hold := p.hold
	hold.Wait -= now - p.at
	return hold
}
