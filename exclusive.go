package signpace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/internal/once/fingerprint"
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

// claimCarrier lets Call embed a claim.Carrier under a name that is not exported.
type claimCarrier = claim.Carrier

// exclusively runs an operation that invites someone. No other call in this process has its key
// meanwhile, and a shutdown lets it finish once it has made its first write.
func (c *Call) exclusively(ctx context.Context, what fingerprint.Content, invite func(context.Context) error) error {
	c.fingerprint = what.Sum()
	if !c.keyGiven {
		c.spareKey = rand.Text() // so that the claim has the right name if the provider uses a key
	}
	send := claim.Send{
		Account: c.budgets.account.Name, AccountNamed: c.client.accountName != "", Key: cmp.Or(c.key, c.spareKey), Fingerprint: c.fingerprint,
		Journaled: c.journal != nil, JournalInDoubt: c.journal != nil && c.journal.InDoubt, CheckOnly: c.checkOnly,
	}
	c.claimCarrier = claim.Carry(c.client.claims.Open(send))
	if c.checkOnly { // a check must not wait for another call
		return invite(ctx)
	}
	ctx, pass, err := c.client.sends.enter(ctx)
	if err != nil {
		return &Error{Kind: ErrShuttingDown}
	}
	defer pass.leave()
	c.BeforeWrite(func(context.Context) error { return pass.begin() })

	err = c.locked(ctx, claim.Name(send.Account, send.Key), invite)
	if err != nil && errors.Is(context.Cause(ctx), errGateClosed) {
		return &Error{Kind: ErrShuttingDown, OutcomeUnknown: errors.Is(err, ErrOutcomeUnknown)}
	}
	return err
}

func (c *Call) locked(ctx context.Context, name string, invite func(context.Context) error) error {
	unlock, err := c.client.claims.Lock(ctx, name)
	if err != nil {
		return &Error{Kind: ErrIdempotencyInProgress, OutcomeUnknown: true, Err: err}
	}
	defer unlock()
	return invite(ctx)
}
