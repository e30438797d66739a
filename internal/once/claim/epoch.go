package claim

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// epochKeep is how long a store keeps an epoch. One that expires counts as a loss, which is harmless.
const epochKeep = 365 * 24 * time.Hour

// An Epoch is the time for which a store has kept an account's claims without a break. The store
// holds it beside the claims, so a store that is emptied loses both, and a new epoch shows the loss.
type Epoch struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Since   time.Time `json:"since"` // on the store's clock
	// AfterLoss says that the account had claims before Since, which the store no longer has.
	AfterLoss bool `json:"after_loss,omitempty"`

	Age time.Duration `json:"-"`
}

// Epoch returns the account's epoch, and starts one if the store has none.
//
// An empty store is either new or has been emptied. A process that has seen an earlier epoch knows
// which. Any other asks sentBefore, which reports whether the account has sent an envelope.
func (c *Claim) Epoch(ctx context.Context, sentBefore func(context.Context) (bool, error)) (Epoch, error) {
	name := "claims:" + fingerprint.Digest(c.Account)
	known := c.book.epochs.get(name)
	epoch, err := c.updateEpoch(ctx, name, known, known != "", true)
	if err == nil && epoch.ID == "" {
		epoch, err = c.startFirstEpoch(ctx, name, sentBefore)
	}
	if err == nil {
		c.book.epochs.put(name, epoch.ID)
	}
	return epoch, err
}

// startFirstEpoch lets one call at a time ask sentBefore, so that workers who start together ask once.
func (c *Claim) startFirstEpoch(ctx context.Context, name string, sentBefore func(context.Context) (bool, error)) (Epoch, error) {
	unlock, err := c.book.Lock(ctx, name)
	if err != nil {
		return Epoch{}, err
	}
	defer unlock()
	known := c.book.epochs.get(name)
	epoch, err := c.updateEpoch(ctx, name, known, known != "", true)
	if err != nil || epoch.ID != "" {
		return epoch, err
	}
	lost, err := sentBefore(ctx)
	if err != nil {
		return Epoch{}, err
	}
	return c.updateEpoch(ctx, name, "", true, lost)
}

// updateEpoch reads the stored epoch. If there is none and start is set, it stores one with afterLoss.
func (c *Claim) updateEpoch(ctx context.Context, name, knownID string, start, afterLoss bool) (epoch Epoch, err error) {
	err = c.update(ctx, name, func(old []byte, now time.Time) ([]byte, time.Duration, error) {
		epoch = Epoch{}
		_ = json.Unmarshal(old, &epoch) // a value that is no epoch counts as none
		epoch.Age = now.Sub(epoch.Since)
		switch {
		case epoch.ID == "" && start:
			epoch = Epoch{Version: 1, ID: rand.Text(), Since: now.UTC(), AfterLoss: afterLoss}
		case epoch.ID != "" && epoch.Age < 0: // the store's clock was set back
			epoch.Since, epoch.Age = now.UTC(), 0
		case epoch.ID != "" && knownID != "" && epoch.ID != knownID && !epoch.AfterLoss: // its starter did not know of the loss
			epoch.AfterLoss = true
		default:
			return nil, 0, nil
		}
		value, err := json.Marshal(epoch)
		return value, epochKeep, err
	})
	return epoch, err
}
