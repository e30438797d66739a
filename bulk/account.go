package bulk

import (
	"context"
	"errors"
	"fmt"

	"github.com/signpace/signpace"
)

// A vendor knows an idempotency key only within one account. Repeating a call in doubt on another
// account would therefore send it again, so each record notes which account made its call.

const otherAccountReason = "it may have been sent, and with another API key or account, since this key can read no envelope that was sent with that one; " +
	"run the job with the first key to find out, or look for the envelope at the vendor"

// witnessesPerAccount is how many of an account's envelopes are tried, since some may have been deleted.
const witnessesPerAccount = 5

// recogniseAccounts finds out which of the accounts that left a row in doubt are the client's own.
// One with another digest is, if the client can read an envelope that it sent: its key was only rotated.
func (p *planner) recogniseAccounts(ctx context.Context) error {
	// Records of earlier releases name no account. They are taken for the client's own, unless their envelopes show otherwise.
	p.ownAccounts = map[string]bool{p.account: true, "": true}
	for account := range p.journal.accountsInDoubt {
		witnesses := p.journal.witnesses[account]
		if account == p.account || len(witnesses) == 0 || !p.content.client.Profile().Offers.Get {
			continue
		}
		found, err := p.content.client.Envelopes.GetMany(ctx, witnesses)
		p.ownAccounts[account] = len(found) > 0
		if len(found) == 0 && err != nil && !rejected(err) && !errors.Is(err, signpace.ErrUnauthorized) {
			return fmt.Errorf("finding out whether the rows in doubt were sent from this account: %w", err)
		}
	}
	return nil
}
