package once

import (
	"context"
	"errors"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/provider/internal/wire"
)

// mostSteps bounds a change. It leaves room for a few waits, each of which takes a dozen steps.
const mostSteps = 64

// Change is a change to a sent envelope that may invite someone. Every write is chosen from a fresh
// read of the envelope, so a repeat goes on where the last call stopped.
type Change struct {
	// Settle is how long the server may go on with a request whose reply was lost.
	Settle time.Duration
	// Requests is how many the change takes if nothing goes wrong.
	Requests int
	// VendorLocks says that the vendor's own state keeps two calls from both mailing. Otherwise only
	// the claim or the caller's journal does, and without a journal no write leaves while the store is down.
	VendorLocks bool
	// Inspect reads the envelope and returns the next step.
	Inspect func(context.Context) (Step, error)
}

// Step is what a change needs next: a wait, Prepare or Commit. The zero Step means that it is done.
type Step struct {
	// WaitUntil is when other work on the envelope will have ended at the latest.
	WaitUntil time.Time
	// Prepare makes writes that invite nobody. Inspect runs again afterwards.
	Prepare func(context.Context) error
	// Commit makes the last write, which may invite someone.
	Commit func(context.Context) error

	// LeaseEnd is when the vendor's lock runs out, after which none of the step's writes may leave.
	// It is zero if the step needs no lock.
	LeaseEnd time.Time
	// Undoes says that Prepare takes back earlier steps of a change that can't be finished.
	Undoes bool
}

func (s Step) done() bool { return s.WaitUntil.IsZero() && s.Prepare == nil && s.Commit == nil }

var errLeaseOver = errors.New("the lease ran out before the request could leave")

// changer is one call's way through the steps.
type changer struct {
	Change
	call  *signpace.Call
	claim *claim.Claim

	held    bool   // this call has written the claim, and not released it
	gaveWay bool   // another call took the claim first
	epoch   string // the store's, when the claim was last read; empty if the call does not rely on the store
	epochs  int    // how many different ones the call has seen
	poll    time.Duration

	settled time.Time // no earlier write, of this call or another, can be running after this
	doubt   error     // of this call's last write, until a read after settled shows how it ended
	refusal error     // the vendor's, of this call's last write
}

// Apply takes a change from wherever earlier calls left it, to done.
func Apply(ctx context.Context, call *signpace.Call, change Change) error {
	c := &changer{Change: change, call: call, claim: claim.Of(call), poll: change.Settle / 40}
	c.claim.Rename("corrections at " + call.BaseURL()) // an envelope's id needs no account, whose API key may change
	if c.claim.JournalInDoubt && !c.VendorLocks {
		c.unsettledFor(c.Settle)
	}
	call.Plan(c.Requests)
	err := c.run(ctx)
	c.release(ctx, claim.Drafting)
	if err == nil {
		return nil
	}
	e := wire.AsError(err)
	e.OutcomeUnknown = e.OutcomeUnknown || c.doubt != nil
	if errors.Is(e, claim.ErrStoreDown) {
		e.RetryAt = time.Now().Add(c.Settle)
	}
	return e
}

func (c *changer) run(ctx context.Context) error {
	for range mostSteps {
		if err := c.awaitClaim(ctx); err != nil {
			return err
		}
		// A reply shows how things stood when the request left, so the time is taken first.
		unsettled := time.Now().Before(c.settled)
		step, err := c.Inspect(ctx)
		switch {
		case refused(err) && !unsettled:
			c.doubt = nil
			return err
		case err != nil:
			return err
		case step.done() && (!unsettled || !c.VendorLocks): // a late write could leave a lock behind
			return nil
		case unsettled:
			err = c.awaitSettled(ctx)
		case !step.WaitUntil.IsZero():
			err = c.wait(ctx, step.WaitUntil)
		case c.refusal != nil && !step.Undoes:
			return c.refusal
		default:
			var written bool
			written, err = c.write(ctx, step)
			if written && step.Commit != nil {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
	return inProgress("", time.Now().Add(c.Settle), nil)
}

// awaitClaim waits for another call that is changing the envelope, and notes a doubt that it left.
// Reading the envelope is safe without the store, so a store that is down stops only a write.
func (c *changer) awaitClaim(ctx context.Context) error {
	if c.held {
		return nil
	}
	status, err := awaitHolder(ctx, c.claim, c.Settle)
	c.unsettledFor(status.InDoubtFor)
	if err == nil && c.reliesOnStore() {
		var epoch claim.Epoch
		epoch, err = c.readEpoch(ctx)
		if err == nil {
			err = c.noteEpoch(epoch)
		}
	}
	if errors.Is(err, claim.ErrStoreDown) {
		c.epoch = ""
		return nil
	}
	return err
}

// noteEpoch makes the call wait if the store has just been emptied, since it may have held the claim
// of a request in flight. It fails if that keeps happening.
func (c *changer) noteEpoch(epoch claim.Epoch) error {
	if epoch.ID != c.epoch {
		c.epoch = epoch.ID
		c.epochs++
	}
	c.unsettledFor(c.Settle - epoch.Age)
	if c.epochs > mostRounds {
		return &signpace.Error{Message: "the store keeps losing its values, so it can't show whether another call is making this change", RetryAt: c.settled}
	}
	return nil
}

// reliesOnStore reports whether only the store can tell this call about another one.
func (c *changer) reliesOnStore() bool {
	return !c.VendorLocks && c.claim.Shared() && !c.claim.Journaled && !c.claim.CheckOnly
}

// readEpoch takes an empty store for one that has lost its claims, since no search can tell otherwise.
func (c *changer) readEpoch(ctx context.Context) (claim.Epoch, error) {
	return c.claim.Epoch(ctx, func(context.Context) (bool, error) { return true, nil })
}

func (c *changer) unsettledFor(d time.Duration) {
	if d > 0 && d > time.Until(c.settled) {
		c.settled = time.Now().Add(d)
	}
}

func (c *changer) awaitSettled(ctx context.Context) error {
	if c.doubt != nil {
		return waitUntil(ctx, c.settled, c.doubt)
	}
	return waitUntil(ctx, c.settled, inProgress("", c.settled, nil))
}

// wait pauses a little longer each time, since the other work usually ends well before until.
func (c *changer) wait(ctx context.Context, until time.Time) error {
	length := min(c.poll, time.Until(until))
	c.poll = min(2*c.poll, longestLease)
	if err := pause(ctx, length); err != nil {
		return inProgress("", until, err)
	}
	return nil
}

// write runs the step's writes. If it returns neither true nor an error, the envelope must be
// inspected again.
func (c *changer) write(ctx context.Context, step Step) (written bool, _ error) {
	if doubt := c.doubt; doubt != nil {
		c.doubt = nil
		if err := c.call.Retry(ctx, doubt); err != nil {
			return false, err
		}
	}
	undo := c.call.BeforeWrite(func(ctx context.Context) error { return c.beforeWrite(ctx, step.LeaseEnd) })
	defer undo()
	writes := step.Commit
	if writes == nil {
		writes = step.Prepare
	}
	err := writes(ctx)
	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, signpace.ErrOutcomeUnknown):
		c.doubt, c.settled = err, time.Now().Add(c.Settle)
		c.release(ctx, claim.Mailing)
	case errors.Is(err, claim.ErrTaken):
		c.held, c.gaveWay = false, true
	case errors.Is(err, errLeaseOver):
	case c.refusal == nil && refused(err):
		// Another call may have made the change, or the recipient may have signed. A read will tell.
		c.refusal = err
	default:
		return false, err
	}
	return false, nil
}

func refused(err error) bool {
	return errors.Is(err, signpace.ErrInvalidRequest) || errors.Is(err, signpace.ErrNotFound)
}

func (c *changer) beforeWrite(ctx context.Context, leaseEnd time.Time) error {
	// Where the vendor locks, the claim only saves requests, so a call gives way to it at most once.
	givesWay := !c.held && !c.gaveWay
	err := c.claim.Hold(ctx, claim.Mailing, "")
	taken := errors.Is(err, claim.ErrTaken)
	if taken && (givesWay || !c.VendorLocks) {
		return err
	}
	c.held = true // a write that failed may have been stored all the same
	if c.reliesOnStore() {
		return c.checkStore(ctx, err)
	}
	if !leaseEnd.IsZero() && time.Now().After(leaseEnd) {
		return errLeaseOver
	}
	return nil
}

// checkStore fails unless the store has kept the claim from before the envelope was read until now.
func (c *changer) checkStore(ctx context.Context, holdErr error) error {
	if holdErr != nil {
		return holdErr
	}
	epoch, err := c.readEpoch(ctx)
	if err == nil && epoch.ID != c.epoch {
		// The claim may be another call's that this one has overwritten, so it is left in doubt.
		c.release(ctx, claim.Mailing)
		return claim.ErrTaken
	}
	return err
}

func (c *changer) release(ctx context.Context, step claim.Step) {
	if c.held {
		c.claim.Release(ctx, step, "")
		c.held = false
	}
}
