package pacer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpace/signpace/internal/ledger"
)

// CeilingBucket names the user's own ceiling in a Hold.
const CeilingBucket = "ceiling"

// Config is fixed for the life of a Pacer.
type Config struct {
	Key    ledger.Spec
	Routes []ledger.Spec

	Reserve  float64
	Adaptive bool
	Ceiling  rate.Limit // zero for none

	MaxWait      time.Duration // a longer pause fails the call
	WaitForQuota bool

	Store    Store       // nil to pace alone
	StoreKey string      // names the key's ledger in Store
	OnStore  func(error) // hears when Store fails, and with nil when it is back
}

// Pacer queues calls until its ledger lets them go. It runs no goroutine: the
// call at the front of the queue does the asking and the sleeping.
type Pacer struct {
	cfg     Config
	started time.Time
	shared  *shared // nil without a Store

	mu      sync.Mutex    // never held while sleeping, or while talking to the store
	local   ledger.Ledger // fed also while a store decides, to take over if that fails
	ceiling *rate.Limiter
	queue   queue
	asking  int // calls that are talking to the store
}

// Permit lets one request leave. It must be given back to Release.
type Permit struct {
	Waited time.Duration
	Bucket string // the last one that held the call

	ticket ledger.Ticket
	lease  ledger.Ticket // in the shared ledger; zero if the store was down
}

// Denied is the error for a call that would have to wait too long.
type Denied struct {
	ledger.Hold
	Deadline bool // the context's deadline is in the way, not MaxWait
}

func (d *Denied) Error() string { return "held by " + d.Bucket + " for " + d.Wait.String() }

// New returns a pacer that knows only cfg.
func New(cfg Config) *Pacer {
	p := &Pacer{cfg: cfg, started: time.Now()}
	p.local.Configure(cfg.Key, cfg.Routes)
	if cfg.Ceiling > 0 {
		p.ceiling = rate.NewLimiter(cfg.Ceiling, 1)
	}
	if cfg.Store != nil {
		p.shared = newShared(&p.cfg)
	}
	return p
}

// now runs on the monotonic clock.
func (p *Pacer) now() ledger.Instant {
	return ledger.Instant(p.started.UnixNano()) + time.Since(p.started)
}

// Acquire waits until a request may leave. It fails with the context's error or a *Denied.
func (p *Pacer) Acquire(ctx context.Context, ask ledger.Ask) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	ask.Reserve, ask.Adaptive = p.cfg.Reserve, p.cfg.Adaptive
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	if p.queue.waiting == 0 && p.shared == nil {
		if permit, hold := p.try(ctx, now, ask); hold.Wait == 0 {
			return permit, nil
		}
	}
	var deadline ledger.Instant
	if at, ok := ctx.Deadline(); ok {
		deadline = now + time.Until(at)
	}
	w := p.queue.join(now, deadline, ask)
	defer p.queue.leave(w)
	return p.wait(ctx, w, ask)
}

// wait is called with p.mu held, and drops it to sleep.
func (p *Pacer) wait(ctx context.Context, w *waiter, ask ledger.Ask) (Permit, error) {
	var heldBy string
	for {
		now := p.now()
		var sleep time.Duration
		blocker, mine := p.queue.blocker(w)
		if mine {
			ask.Waited, ask.Last = now-w.since, p.queue.lastCalls(now)
			ask.Urgent = w.lane.urgent || p.queue.overdue()
			permit, hold := p.try(ctx, now, ask)
			if hold.Wait == 0 {
				p.queue.served(w)
				if permit.Bucket = heldBy; heldBy != "" {
					permit.Waited = ask.Waited
				}
				return permit, nil
			}
			p.queue.held(w, now, hold)
			sleep = p.recheckIn(hold)
		}
		hold := blocker.holdAt(now)
		if hold.Bucket != "" {
			heldBy = hold.Bucket
		}
		if err := p.deny(ctx, hold, ask); err != nil {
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

// try asks once. It is called with p.mu held, and drops it to talk to the store.
func (p *Pacer) try(ctx context.Context, now ledger.Instant, ask ledger.Ask) (Permit, ledger.Hold) {
	if p.ceiling != nil {
		if p.asking > 0 { // the ceiling's one token is spoken for
			return Permit{}, ledger.Hold{Bucket: CeilingBucket, Reason: ledger.Ceiling, Wait: busyPoll}
		}
		if short := 1 - p.ceiling.Tokens(); short > 0 {
			wait := time.Duration(short / float64(p.cfg.Ceiling) * float64(time.Second))
			return Permit{}, ledger.Hold{Bucket: CeilingBucket, Reason: ledger.Ceiling, Wait: wait + 1, Sure: true}
		}
	}
	var permit Permit
	var hold ledger.Hold
	decided := false
	if p.shared != nil {
		p.unlocked(func() { permit.lease, hold, decided = p.shared.admit(ctx, ask) })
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

// unlocked runs the user's store and hook, either of which may panic.
func (p *Pacer) unlocked(f func()) {
	p.asking++
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		p.asking--
	}()
	f()
}

// recheckIn is shorter than the hold where something can change unannounced:
// the replies to other processes, or the end of a job.
func (p *Pacer) recheckIn(hold ledger.Hold) time.Duration {
	switch {
	case !hold.Sure && hold.Wait < time.Millisecond: // or an absurdly short window would spin until a reply came
		return time.Millisecond
	case p.shared != nil && !hold.Sure:
		return min(hold.Wait, busyPoll)
	case p.shared != nil:
		return min(hold.Wait, idlePoll)
	case p.queue.lastEnd > p.queue.lastJoin && p.queue.lastCalls(p.now()) == 0 && hold.Wait < ledger.LongWindow:
		return min(hold.Wait, jobEndAfter)
	}
	return hold.Wait
}

func (p *Pacer) deny(ctx context.Context, hold ledger.Hold, ask ledger.Ask) error {
	if !hold.Sure || hold.Wait <= 0 {
		return nil
	}
	tooLong := hold.Wait > p.cfg.MaxWait && hold.Reason != ledger.Ceiling
	if hold.Reason == ledger.QuotaSpent {
		tooLong = !p.cfg.WaitForQuota || ask.InDoubt
	}
	if tooLong {
		return &Denied{Hold: hold}
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < hold.Wait {
		return &Denied{Hold: hold, Deadline: true}
	}
	return nil
}

// Release reports how the permitted request ended.
func (p *Pacer) Release(ctx context.Context, permit Permit, out ledger.Outcome) ledger.News {
	if p.shared != nil {
		p.shared.end(ctx, permit, p.now()-permit.ticket.Sent, out)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	news := p.local.End(now, permit.ticket, out)
	p.queue.lastEnd = now
	p.queue.wakeFronts()
	return news
}

// States describes the buckets as this process last saw them.
func (p *Pacer) States() []ledger.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	states := p.local.States(p.now())
	for i := range states {
		b := p.local.Find(states[i].Name)
		for _, l := range p.queue.lanes {
			if b.Covers(l.routes) {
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
	return p.queue.waiting == 0 && p.now() > p.local.MattersUntil() && (p.ceiling == nil || p.ceiling.Tokens() >= 1)
}
