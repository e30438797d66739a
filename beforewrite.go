package signpace

import (
	"context"
	"slices"
)

// A Journal is your own lasting record of a call, such as a row in your database. Package bulk keeps one.
type Journal struct {
	// Record must save, so that it survives a crash, that the call may take effect. It runs just
	// before the call's first write leaves, after any wait for the budget. If it fails, the write
	// does not leave.
	Record func() error
	// InDoubt says that you have recorded an earlier call with the same idempotency key, and don't
	// know how it ended.
	InDoubt bool
}

// WithJournal has the call report to your own record. Where the vendor has neither idempotency keys
// nor drafts, that record then takes the place of a [Store]. You must not make two calls with one
// key at the same time.
func WithJournal(j Journal) CallOption {
	return func(c *callConfig) error {
		if j.Record == nil {
			return invalid("Journal.Record", "the function is nil")
		}
		recorded := false
		c.journal = &j
		c.checks = append(c.checks, func(context.Context) error {
			if recorded {
				return nil
			}
			err := j.Record()
			recorded = err == nil
			return err
		})
		return nil
	}
}

// A writeCheck can stop a write that has had its turn and is about to leave.
type writeCheck = func(context.Context) error

// BeforeWrite runs check just before each attempt at a write leaves, until undo is called. A request
// can wait long for the budget, so this is the place to test what must hold at the moment of sending.
// If check fails, the attempt does not leave, and [Call.Do] returns an error that wraps check's.
//
// The check that was added last runs first, and must be undone first.
func (c *Call) BeforeWrite(check func(context.Context) error) (undo func()) {
	before := c.checks
	c.checks = append(slices.Clip(before), check)
	return func() { c.checks = before }
}

// checkWrite is the layer that runs those checks.
func checkWrite(next layer) layer {
	return func(ctx context.Context, req request) result {
		if req.ReadOnly {
			return next(ctx, req)
		}
		for i := len(req.checks) - 1; i >= 0; i-- { // an iterator would allocate on every call
			if err := req.checks[i](ctx); err != nil {
				return result{err: &Error{Err: err}}
			}
		}
		return next(ctx, req)
	}
}
