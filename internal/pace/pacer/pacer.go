package pacer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
	"github.com/signpace/signpace/internal/store"
)

// ceilingBucket names the user's own ceiling in a Hold.
const ceilingBucket = "ceiling"

// longestRefusal is how long a call waits while the server refuses every request, unless Config.MaxWait
// is longer. Calls take turns to try again, so without a bound the wait would grow with the queue.
// Two hours lets a call sit out two windows of an hourly limit.
const longestRefusal = 2 * time.Hour

// Config is fixed for the life of a Pacer.
type Config struct {
	Key      estimate.Spec
	Declared []ledger.Spec

	Reserve  float64
	Adaptive bool
	Ceiling  rate.Limit // zero for none

	MaxWait      time.Duration // a longer pause fails the call
	WaitForQuota bool

	Store    *store.Link // nil to pace alone
	StoreKey string      // names the ledger in Store
	// FormerStoreKeys are the names that earlier releases gave it, the latest first.
	FormerStoreKeys []string
}

// Pacer queues calls until its ledger lets them go. It runs no goroutine: the
// call at the front of the queue does the asking and the sleeping.
type Pacer struct {
	cfg     Config
	started time.Time

	mu       sync.Mutex    // never held while sleeping, or while talking to the store
	local    ledger.Ledger // kept up to date under a store too, to take over if that fails
	shared   *shared       // nil without a Store
	ceiling  *rate.Limiter
	queue    queue
	promised int           // tokens for the later requests of operations that have begun
	trip     time.Duration // the longest recent round trip
	// The server has refused every request between these times. They are zero if it served the last one.
	firstRefusal, lastRefusal ledger.Instant
}

// Permit lets one request leave. It must be given back to Release.
type Permit struct {
	Waited time.Duration
	Hold   ledger.Hold // the last one on the call

	ticket ledger.Ticket
	lease  uint64 // in the store; zero if it was not used
}

// Denied is the error for a call that would have to wait too long.
type Denied struct {
	ledger.Hold
	Deadline bool // the context's deadline is in the way, not MaxWait
	// RefusedFor is how long the server has refused every request. It is zero unless that is why the call failed.
	RefusedFor time.Duration
	// RetryIn is the call's appointment: after the hold, the queue, and the calls turned away before it.
	RetryIn time.Duration
}

// Request is a request that wants to leave.
type Request struct {
	ledger.Ask
	Plan   *Plan     // of its operation
	Tenant string    // tenants take turns
	Began  time.Time // when its first attempt began
}

func (d *Denied) Error() string { return "held by " + d.Bucket + " for " + d.Wait.String() }

// New returns a pacer that knows only cfg.
func New(cfg Config) *Pacer {
	p := &Pacer{cfg: cfg, started: time.Now()}
	p.local.Configure(cfg.Key, cfg.Declared)
	p.queue.applies = func(h ledger.Hold, t scope.Target) bool { return p.view().Applies(h, t) }
	if cfg.Ceiling > 0 {
		p.ceiling = rate.NewLimiter(cfg.Ceiling, 1)
	}
	if cfg.Store != nil {
		p.shared = &shared{}
	}
	return p
}

// now runs on the monotonic clock.
func (p *Pacer) now() ledger.Instant {
	return ledger.Instant(p.started.UnixNano()) + time.Since(p.started)
}

// view returns the ledger that decides, as this process last saw it.
func (p *Pacer) view() *ledger.Ledger {
	if p.shared != nil && p.shared.view != nil {
		return p.shared.view
	}
	return &p.local
}

// Acquire waits until a request may leave. It fails with the context's error or a *Denied.
func (p *Pacer) Acquire(ctx context.Context, req Request) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	ask, plan := req.Ask, req.Plan
	ask.Reserve, ask.Adaptive = p.cfg.Reserve, p.cfg.Adaptive
	kept := plan.promiseOf(p)
	ask.Admitted = kept != nil
	if !ask.Admitted {
		ask.Further = plan.further()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	permit, err := p.admit(ctx, ask, req.Tenant, req.Began)
	if err == nil && ask.Further > 0 {
		kept = &promise{pacer: p}
		plan.promises = append(plan.promises, kept)
	}
	if err == nil && kept != nil {
		kept.set(plan.further())
	}
	if denied, ok := errors.AsType[*Denied](err); ok {
		denied.RetryIn = p.appoint(ctx, ask, denied.Hold)
	}
	return permit, err
}

// admit is called with p.mu held.
func (p *Pacer) admit(ctx context.Context, ask ledger.Ask, tenant string, began time.Time) (Permit, error) {
	now := p.now()
	ask.Promised = p.promised
	if p.queue.waiting == 0 && p.ceiling == nil && p.shared == nil && p.local.Hold(now, ask).Wait == 0 {
		return Permit{ticket: p.local.Begin(now, ask)}, nil
	}
	deadline := p.leaveBy(ctx, now, ask)
	w := p.queue.join(now, deadline, p.view().Narrow(ask.Target), ask, tenant)
	defer p.queue.leave(w)
	w.began = now - time.Since(began)
	if deadline != 0 {
		if hold := p.queueHold(w, ask); w.lane.front() != w && now+hold.Wait > deadline {
			return Permit{}, &Denied{Hold: hold, Deadline: true}
		}
	}
	permit, err := p.wait(ctx, w, ask)
	if denied, ok := errors.AsType[*Denied](err); ok && denied.Reason != decide.QuotaSpent {
		denied.Wait = max(denied.Wait, p.queueHold(w, ask).Wait)
	}
	return permit, err
}

// leaveBy is the latest that a request may leave, or zero if ctx has no deadline. It leaves time for the
// replies, because a write that its deadline cuts off is left in doubt. A call may always wait for half its time.
func (p *Pacer) leaveBy(ctx context.Context, now ledger.Instant, ask ledger.Ask) ledger.Instant {
	deadline, ok := ctx.Deadline()
	if !ok {
		return 0
	}
	left := time.Until(deadline)
	return now + left - min(time.Duration(2+ask.Further)*p.trip, left/2)
}

// queueHold is the least that w must wait for the calls ahead of it.
func (p *Pacer) queueHold(w *waiter, ask ledger.Ask) ledger.Hold {
	ahead := p.queue.requestsAhead(w)
	if ahead == 0 {
		return ledger.Hold{}
	}
	hold := p.view().QueueHold(p.now()+p.skew(), ask, ahead)
	if p.ceiling != nil {
		if wait := time.Duration(min(float64(ahead)/float64(p.cfg.Ceiling), 1e9) * float64(time.Second)); wait > hold.Wait {
			hold.Bucket, hold.Wait = ceilingBucket, wait
		}
	}
	return hold
}

// skew is how far the clock of [Pacer.view] is ahead of ours.
func (p *Pacer) skew() time.Duration {
	if p.shared != nil && p.shared.view != nil {
		return p.shared.skew
	}
	return 0
}

// appoint is called with p.mu held. A quota's calls all get its reset, since none is spread.
func (p *Pacer) appoint(ctx context.Context, ask ledger.Ask, hold ledger.Hold) time.Duration {
	if hold.Reason == decide.QuotaSpent {
		return hold.Wait
	}
	if p.shared != nil {
		if wait, err := p.appointShared(ctx, ask, hold); err == nil {
			return wait
		}
	}
	return p.local.Appoint(p.now(), ask, hold)
}

// wait is called with p.mu held, and drops it to sleep.
func (p *Pacer) wait(ctx context.Context, w *waiter, ask ledger.Ask) (Permit, error) {
	var last ledger.Hold
	for {
		// deny turns a call away early only if a wait is certain. An uncertain one can outlast the deadline too.
		if last.Reason != 0 && w.deadline != 0 && p.now() > w.deadline {
			last.Wait = 0
			return Permit{}, &Denied{Hold: last, Deadline: true}
		}
		var sleep time.Duration
		blocker, mine := p.queue.blocker(w)
		if mine {
			permit, hold := p.try(ctx, w, ask)
			if hold.Wait == 0 {
				p.queue.served(w)
				if last.Reason != 0 {
					permit.Waited, permit.Hold = permit.ticket.Sent-w.since, last
				}
				return permit, nil
			}
			p.queue.held(w, p.now(), hold)
			sleep = p.recheckIn(w, hold)
		}
		hold := blocker.holdAt(p.now())
		if hold.Reason != 0 {
			last = hold
		}
		// A call further back may yet be let through the spreading; see [decide.Ask.Within].
		if err := p.deny(w, hold, ask); err != nil && (mine || hold.Reason != decide.Spreading) {
			return Permit{}, err
		}
		p.mu.Unlock()
		err := w.sleep(ctx, sleep)
		p.mu.Lock()
		if err != nil {
			return Permit{}, err
		}
	}
}

// try asks once, for the call whose turn it is. It is called with p.mu held.
func (p *Pacer) try(ctx context.Context, w *waiter, ask ledger.Ask) (Permit, ledger.Hold) {
	if hold := p.ceilingHold(); hold.Wait > 0 {
		return Permit{}, hold
	}
	now := p.now()
	ask.Waited, ask.Last = now-w.since, p.queue.lastCalls(now)
	ask.Urgent, ask.Promised = ask.Urgent || p.queue.overdue(), p.promised
	ask.Within = p.cfg.MaxWait
	if w.deadline != 0 {
		ask.Within = min(ask.Within, max((w.deadline-now)/2, 1)) // the other half is for the request
	}

	var permit Permit
	var hold ledger.Hold
	decided := false
	if p.shared != nil {
		permit.lease, hold, decided = p.trySharing(ctx, w, ask)
		now = p.now()
	}
	if !decided {
		hold = p.local.Hold(now, ask)
	}
	if hold.Wait > 0 {
		return Permit{}, hold
	}
	if p.ceiling != nil {
		p.ceiling.Reserve()
	}
	permit.ticket = p.local.Begin(now, ask)
	return permit, ledger.Hold{}
}

func (p *Pacer) ceilingHold() ledger.Hold {
	if p.ceiling == nil {
		return ledger.Hold{}
	}
	short := 1 - p.ceiling.Tokens()
	if short <= 0 {
		return ledger.Hold{}
	}
	wait := time.Duration(short/float64(p.cfg.Ceiling)*float64(time.Second)) + 1
	return ledger.Hold{Bucket: ceilingBucket, Reason: decide.Ceiling, All: true, Wait: wait, Sure: true}
}

// recheckIn is shorter than the hold where something can change without waking the call: a
// reply to another process, or the end of a job.
func (p *Pacer) recheckIn(w *waiter, hold ledger.Hold) time.Duration {
	now := p.now()
	switch {
	case !hold.Sure && hold.Wait < time.Millisecond: // or an absurdly short window would spin until a reply came
		return time.Millisecond
	case w.poll.again > now:
		return min(hold.Wait, w.poll.again-now)
	case p.queue.lastEnd > p.queue.lastJoin && p.queue.lastCalls(now) == 0 && hold.Wait < limitheader.LongWindow:
		return min(hold.Wait, jobEndAfter)
	}
	return hold.Wait
}

func (p *Pacer) deny(w *waiter, hold ledger.Hold, ask ledger.Ask) error {
	if !hold.Sure || hold.Wait <= 0 {
		return nil
	}
	tooLong := hold.Wait > p.cfg.MaxWait && hold.Reason != decide.Ceiling
	if hold.Reason == decide.QuotaSpent {
		tooLong = !p.cfg.WaitForQuota || ask.InDoubt
	}
	if tooLong {
		return &Denied{Hold: hold}
	}
	if refusedFor := p.lastRefusal - max(p.firstRefusal, w.began); refusedFor >= max(longestRefusal, p.cfg.MaxWait) {
		return &Denied{Hold: hold, RefusedFor: refusedFor}
	}
	if w.deadline != 0 && w.deadline < p.now()+hold.Wait {
		return &Denied{Hold: hold, Deadline: true}
	}
	return nil
}

// Release records how the permitted request ended. It never talks to the store; see [Pacer.Flush].
func (p *Pacer) Release(permit Permit, out ledger.Outcome) ledger.News {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	permit.ticket.Ended = now
	p.trip = max(now-permit.ticket.Sent, p.trip-p.trip/20)
	if p.shared != nil && !p.cfg.Store.Down() {
		p.shared.report(report{lease: permit.lease, ticket: permit.ticket, outcome: out})
	}
	news := p.local.End(now, permit.ticket, out)
	switch {
	case out.Refusal.Refused && !news.Quota: // Config.WaitForQuota says how long to wait for a quota
		p.firstRefusal, p.lastRefusal = cmp.Or(p.firstRefusal, now), now
	case !out.Unsent:
		p.firstRefusal, p.lastRefusal = 0, 0
	}
	p.queue.lastEnd = now
	p.queue.wakeAskers()
	return news
}

// States describes the buckets as this process's own replies have shown them.
func (p *Pacer) States() []ledger.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	states := p.local.States(p.now())
	for i, s := range states {
		for _, l := range p.queue.lanes {
			if p.local.Holds(s, l.target) {
				states[i].Waiting += l.waiters.Len()
			}
		}
	}
	return states
}

// Idle reports whether a new pacer would do as well as this one.
func (p *Pacer) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.waiting == 0 && p.local.Idle(p.now()) && p.ceilingHold().Wait == 0
}
