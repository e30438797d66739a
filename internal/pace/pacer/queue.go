package pacer

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/scope"
)

const (
	// After this many urgent calls in a row, a waiting ordinary call has its turn.
	urgentRun = 4
	// A job is ending when a call has ended and none has joined for this long.
	jobEndAfter = time.Second
	// mostLanes bounds the work of each wake-up. Calls to further targets share one lane.
	mostLanes = 64
)

// queue orders the waiting calls: urgent ones first, then those of operations that have begun.
// Otherwise tenants take turns, and each one's calls are first come, first served.
//
// Calls that are alike share a lane, and only a lane's first call asks the ledger. It may ask
// unless a lane ahead of it has a hold that applies to it too. So a spent route holds up no other.
type queue struct {
	applies func(ledger.Hold, scope.Target) bool // see [ledger.Ledger.Applies]

	lanes   []*lane // none is empty
	waiting int
	joined  uint64
	run     int // urgent calls served since an ordinary one was

	// Each round has one call of each tenant. rounds has the last round of each that is waiting.
	round  uint64 // of the call served last
	rounds map[string]uint64

	lastJoin, lastEnd ledger.Instant
}

type lane struct {
	target   scope.Target
	urgent   bool
	admitted bool
	inDoubt  bool
	waiters  list.List
	requests int // that its calls stand for

	hold    ledger.Hold // what its first call was last told; zero if that has yet to ask
	heldAt  ledger.Instant
	soonest ledger.Instant // no waiter's deadline is before it; zero if none has one
}

type waiter struct {
	lane         *lane
	element      *list.Element
	tenant       string
	round, order uint64
	requests     int            // with those that its operation will make later
	since        ledger.Instant // when it joined
	began        ledger.Instant // when its call made its first attempt
	deadline     ledger.Instant // by which it must leave; zero for none
	wake         chan struct{}
	poll         poll // under a store
}

func (q *queue) join(now, deadline ledger.Instant, target scope.Target, ask ledger.Ask, tenant string) *waiter {
	l := q.findLane(target, ask)
	if l == nil && len(q.lanes) >= mostLanes {
		target = scope.Target{}
		l = q.findLane(target, ask)
	}
	if l == nil {
		l = &lane{target: target, urgent: ask.Urgent, admitted: ask.Admitted, inDoubt: ask.InDoubt}
		q.lanes = append(q.lanes, l)
	}
	q.joined++
	q.waiting++
	q.lastJoin = now
	w := &waiter{lane: l, order: q.joined, since: now, deadline: deadline, wake: make(chan struct{}, 1)}
	if q.rounds == nil {
		q.rounds = map[string]uint64{}
	}
	w.tenant, w.round, w.requests = tenant, max(q.round, q.rounds[tenant])+1, 1+ask.Further
	q.rounds[tenant] = w.round
	l.watch(deadline)
	l.insert(w)
	return w
}

// insert puts w behind the calls of its own round and of earlier ones.
func (l *lane) insert(w *waiter) {
	l.requests += w.requests
	for e := l.waiters.Back(); e != nil; e = e.Prev() {
		if other, _ := e.Value.(*waiter); other.round <= w.round {
			w.element = l.waiters.InsertAfter(w, e)
			return
		}
	}
	w.element = l.waiters.PushFront(w)
}

// requestsAhead counts the requests that will go before w's and that wait for the same thing.
func (q *queue) requestsAhead(w *waiter) int {
	blocker, _ := q.blocker(w)
	ahead := -w.requests
	q.walk(func(l, waitsFor *lane) bool {
		if waitsFor != blocker {
			return true
		}
		ahead += l.requests
		for e := l.waiters.Back(); e != nil; e = e.Prev() {
			other, _ := e.Value.(*waiter)
			if !q.ahead(w, other) {
				break
			}
			ahead -= other.requests
		}
		return true
	})
	return ahead
}

func (q *queue) findLane(target scope.Target, ask ledger.Ask) *lane {
	for _, l := range q.lanes {
		if l.urgent == ask.Urgent && l.admitted == ask.Admitted && l.inDoubt == ask.InDoubt && l.target.Equal(target) {
			return l
		}
	}
	return nil
}

func (q *queue) leave(w *waiter) {
	wasFront := w.lane.front() == w
	w.lane.waiters.Remove(w.element)
	w.lane.requests -= w.requests
	q.waiting--
	if q.waiting == 0 {
		clear(q.rounds)
	} else if q.rounds[w.tenant] <= q.round {
		delete(q.rounds, w.tenant)
	}
	if w.lane.waiters.Len() == 0 {
		q.lanes = slices.DeleteFunc(q.lanes, func(l *lane) bool { return l == w.lane })
	}
	if wasFront {
		q.wakeAskers()
	}
}

// walk visits the lanes in order of precedence, each with the lane that it must wait for. That
// is the lane itself if it may ask. The walk ends when visit returns false.
func (q *queue) walk(visit func(l, waitsFor *lane) bool) {
	slices.SortFunc(q.lanes, func(a, b *lane) int {
		if q.ahead(a.front(), b.front()) {
			return -1
		}
		return 1
	})
	askers := make([]*lane, 0, 8)
	for _, l := range q.lanes {
		i := slices.IndexFunc(askers, func(a *lane) bool { return a.hold.Wait == 0 || q.applies(a.hold, l.target) })
		if i < 0 {
			i = len(askers)
			askers = append(askers, l)
		}
		if !visit(l, askers[i]) {
			return
		}
	}
}

// blocker returns the lane whose hold w waits for, and whether it is w's own turn to ask.
func (q *queue) blocker(w *waiter) (blocker *lane, mine bool) {
	q.walk(func(l, waitsFor *lane) bool {
		blocker = waitsFor
		return l != w.lane
	})
	return blocker, blocker.front() == w
}

// wakeAskers wakes the calls whose turn it is to ask.
func (q *queue) wakeAskers() {
	q.walk(func(l, waitsFor *lane) bool {
		if l == waitsFor {
			l.front().rouse()
		}
		return true
	})
}

func (q *queue) ahead(a, b *waiter) bool {
	if a.lane.urgent != b.lane.urgent {
		urgentFirst := !q.overdue() || a.lane.urgent && a.lane.admitted || b.lane.urgent && b.lane.admitted
		return a.lane.urgent == urgentFirst
	}
	if a.lane.admitted != b.lane.admitted {
		return a.lane.admitted
	}
	return a.round < b.round || a.round == b.round && a.order < b.order
}

// overdue reports whether ordinary calls are owed a turn, even from the reserve.
func (q *queue) overdue() bool { return q.run >= urgentRun }

func (q *queue) served(w *waiter) {
	w.lane.hold = ledger.Hold{}
	if !w.lane.urgent && !w.lane.admitted {
		q.round = max(q.round, w.round)
	}
	passed := slices.ContainsFunc(q.lanes, func(l *lane) bool {
		return !l.urgent && (l.hold.Wait == 0 || q.applies(l.hold, w.lane.target))
	})
	switch {
	case !w.lane.urgent || !passed:
		q.run = 0
	case !w.lane.admitted: // an operation counts once, so that nothing comes between its requests
		q.run++
	}
}

// held records what w was told, and wakes the calls that may now pass it or must give up.
func (q *queue) held(w *waiter, now ledger.Instant, hold ledger.Hold) {
	before := w.lane.hold
	w.lane.hold, w.lane.heldAt = hold, now
	changed := hold.Bucket != before.Bucket || hold.Reason != before.Reason || hold.Route != before.Route
	q.walk(func(l, waitsFor *lane) bool {
		blockedByW := waitsFor == w.lane
		if blockedByW && hold.Sure {
			l.wakeHopeless(now+hold.Wait, w)
		}
		mayGiveUp := blockedByW && hold.Sure && (changed || !before.Sure)
		if l != w.lane && (changed && l == waitsFor || mayGiveUp) {
			l.front().rouse()
		}
		return true
	})
}

// lastCalls returns how many calls wait if their workers have run out of work, else zero.
func (q *queue) lastCalls(now ledger.Instant) int {
	if q.lastEnd > q.lastJoin && now >= q.lastEnd+jobEndAfter {
		return q.waiting
	}
	return 0
}

func (l *lane) watch(deadline ledger.Instant) {
	if deadline != 0 && (l.soonest == 0 || deadline < l.soonest) {
		l.soonest = deadline
	}
}

// wakeHopeless wakes the calls whose deadline comes before until, other than asker, so that
// they give up. It walks the lane only if there is such a call.
func (l *lane) wakeHopeless(until ledger.Instant, asker *waiter) {
	if l.soonest == 0 || l.soonest >= until {
		return
	}
	l.soonest = 0
	for e := l.waiters.Front(); e != nil; e = e.Next() {
		if w, _ := e.Value.(*waiter); w != asker && w.deadline != 0 && w.deadline < until {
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
	w, _ := l.waiters.Front().Value.(*waiter)
	return w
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
