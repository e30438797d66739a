package pacer

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/ledger"
)

const (
	// After this many urgent calls in a row, a waiting ordinary call has its turn.
	urgentRun = 4
	// A job is ending when a call has ended and none has joined for this long.
	jobEndAfter = time.Second
)

// queue orders the waiting calls: urgent ones first, then first come, first
// served. Calls that are alike share a lane, so that a lane whose route is spent can
// be passed, and one that must not wait empties from its front. Joining and leaving
// cost the same however many wait.
type queue struct {
	lanes   []*lane
	waiting int
	joined  uint64
	run     int // urgent calls served since an ordinary one was

	lastJoin, lastEnd ledger.Instant
}

type lane struct {
	routes  []string
	urgent  bool
	inDoubt bool
	waiters list.List

	hold    ledger.Hold // what its front was last told
	heldAt  ledger.Instant
	soonest ledger.Instant // no waiter's deadline is before it; zero if none has one
}

type waiter struct {
	lane     *lane
	element  *list.Element
	order    uint64
	since    ledger.Instant
	deadline ledger.Instant // zero for none
	wake     chan struct{}
}

func (q *queue) join(now, deadline ledger.Instant, ask ledger.Ask) *waiter {
	i := slices.IndexFunc(q.lanes, func(l *lane) bool {
		return l.urgent == ask.Urgent && l.inDoubt == ask.InDoubt && slices.Equal(l.routes, ask.Routes)
	})
	if i < 0 {
		i = len(q.lanes)
		q.lanes = append(q.lanes, &lane{routes: ask.Routes, urgent: ask.Urgent, inDoubt: ask.InDoubt})
	}
	q.joined++
	q.waiting++
	q.lastJoin = now
	w := &waiter{lane: q.lanes[i], order: q.joined, since: now, deadline: deadline, wake: make(chan struct{}, 1)}
	w.lane.watch(deadline)
	w.element = w.lane.waiters.PushBack(w)
	return w
}

func (q *queue) leave(w *waiter) {
	wasFront := w.lane.waiters.Front() == w.element
	w.lane.waiters.Remove(w.element)
	q.waiting--
	if w.lane.waiters.Len() == 0 {
		w.lane.hold = ledger.Hold{}
	}
	if wasFront {
		q.wakeFronts()
	}
}

// blocker returns the lane that w must wait for, or its own if it is w's turn to ask.
func (q *queue) blocker(w *waiter) (l *lane, mine bool) {
	if w.lane.front() != w {
		return w.lane, false
	}
	l = w.lane
	for _, other := range q.lanes { // only the foremost asks, so only its hold is current
		if front := other.front(); front != nil && !other.hold.Route && q.ahead(front, l.front()) {
			l = other
		}
	}
	return l, l == w.lane
}

func (q *queue) ahead(a, b *waiter) bool {
	if a.lane.urgent != b.lane.urgent {
		return a.lane.urgent != q.overdue()
	}
	return a.order < b.order
}

// overdue reports whether ordinary calls are owed a turn, reserve or not.
func (q *queue) overdue() bool { return q.run >= urgentRun }

func (q *queue) served(w *waiter) {
	w.lane.hold = ledger.Hold{}
	passed := slices.ContainsFunc(q.lanes, func(l *lane) bool { return !l.urgent && l.front() != nil && !l.hold.Route })
	if w.lane.urgent && passed {
		q.run++
	} else {
		q.run = 0
	}
}

func (q *queue) held(w *waiter, now ledger.Instant, hold ledger.Hold) {
	changed := hold.Route != w.lane.hold.Route || hold.Reason != w.lane.hold.Reason || hold.Sure && !w.lane.hold.Sure
	w.lane.hold, w.lane.heldAt = hold, now
	if hold.Sure {
		w.lane.wakeHopeless(now + hold.Wait)
	}
	if !changed {
		return
	}
	// The other lanes may now pass, or give up.
	for _, l := range q.lanes {
		if l != w.lane {
			l.wakeFront()
		}
	}
}

// lastCalls returns how many calls wait if their workers have run out of work, else zero.
func (q *queue) lastCalls(now ledger.Instant) int {
	if q.lastEnd > q.lastJoin && now >= q.lastEnd+jobEndAfter {
		return q.waiting
	}
	return 0
}

func (q *queue) wakeFronts() {
	for _, l := range q.lanes {
		l.wakeFront()
	}
}

func (l *lane) wakeFront() {
	if w := l.front(); w != nil {
		w.rouse()
	}
}

func (l *lane) watch(deadline ledger.Instant) {
	if deadline != 0 && (l.soonest == 0 || deadline < l.soonest) {
		l.soonest = deadline
	}
}

// wakeHopeless lets those give up who can't last until the lane moves. It walks the
// lane only if there is one.
func (l *lane) wakeHopeless(until ledger.Instant) {
	if l.soonest == 0 || l.soonest >= until {
		return
	}
	l.soonest = 0
	for e := l.waiters.Front().Next(); e != nil; e = e.Next() {
		if w, _ := e.Value.(*waiter); w.deadline != 0 && w.deadline < until {
			w.rouse()
		} else {
			l.watch(w.deadline)
		}
	}
}

func (w *waiter) rouse() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (l *lane) front() *waiter {
	if e := l.waiters.Front(); e != nil {
		w, _ := e.Value.(*waiter)
		return w
	}
	return nil
}

func (l *lane) holdAt(now ledger.Instant) ledger.Hold {
	hold := l.hold
	hold.Wait -= now - l.heldAt
	return hold
}

// sleep ends when w is woken, or after d if that is above zero.
func (w *waiter) sleep(ctx context.Context, d time.Duration) error {
	var elapsed <-chan time.Time
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		elapsed = timer.C
	}
	select {
	case <-w.wake:
	case <-elapsed:
	case <-ctx.Done():
	}
	return ctx.Err()
}
