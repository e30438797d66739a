package signpace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/signpace/signpace/internal/claim"
	"github.com/signpace/signpace/internal/departure"
	"github.com/signpace/signpace/internal/fingerprint"
	"github.com/signpace/signpace/internal/gate"
)

// sendOnce runs a provider's send under its key.
func (c *Call) sendOnce(ctx context.Context, what fingerprint.Content, send func(context.Context) (*Envelope, error)) (env *Envelope, err error) {
	err = c.exclusively(ctx, what, func(ctx context.Context) (err error) {
		env, err = send(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	env.IdempotencyKey = c.key
	return env, nil
}

// exclusively runs an operation that invites someone. No other call in this process has its key
// meanwhile, and a shutdown lets it finish once it has made its first write.
func (c *Call) exclusively(ctx context.Context, what fingerprint.Content, invite func(context.Context) error) error {
	c.fingerprint = what.Sum()
	if c.checkOnly { // it must neither wait for a claim nor touch the store
		return invite(claim.With(ctx, c.client.claims.Trial().Open(claim.Name(c.budgets.account.Name, c.key), c.fingerprint)))
	}
	ctx, pass, err := c.client.sends.Enter(ctx)
	if err != nil {
		return &Error{Kind: ErrShuttingDown}
	}
	defer pass.Leave()

	err = c.withClaim(departure.Before(ctx, pass.Begin), invite)
	if err != nil && errors.Is(context.Cause(ctx), gate.ErrClosed) {
		return &Error{Kind: ErrShuttingDown, OutcomeUnknown: errors.Is(err, ErrOutcomeUnknown)}
	}
	return err
}

func (c *Call) withClaim(ctx context.Context, invite func(context.Context) error) error {
	if !c.keyGiven {
		c.spareKey = rand.Text() // so that the claim has the right name if the provider uses a key
	}
	name := claim.Name(c.budgets.account.Name, cmp.Or(c.key, c.spareKey))
	unlock, err := c.client.claims.Lock(ctx, name)
	if err != nil {
		return &Error{Kind: ErrIdempotencyInProgress, OutcomeUnknown: true, Err: err}
	}
	defer unlock()
	return invite(claim.With(ctx, c.client.claims.Open(name, c.fingerprint)))
}
