package token

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/signpace/signpace/internal/store"
)

const (
	// lockVersion must rise with any change that an earlier release would misread.
	lockVersion = 1

	// lease is how long a holder keeps the lock. It outlasts the time that a source is given.
	lease = timeout + 30*time.Second
	// notice is how much longer a holder keeps the lock once another process has found the lease
	// over. A holder that is alive, but was cut off from the store, renews its lease in that time.
	notice = 15 * time.Second

	firstPoll, slowestPoll = 10 * time.Millisecond, 500 * time.Millisecond
)

var (
	// ErrNoLock means that the source was not asked, because the lock could not be had.
	ErrNoLock = errors.New("it was not asked, because the account's lock in the store is not available")

	errHeld = errors.New("another client holds it")
)

// A Lock lets one process at a time ask for an account's token. Without a store it is always free.
type Lock struct {
	Store   *store.Link
	Account string // a digest, since it shows in the store
}

// lockRecord is a lock as it is stored. Its time is on the store's clock.
type lockRecord struct {
	Version int       `json:"version"`
	Holder  string    `json:"holder,omitempty"` // random; empty if the lock is free
	Until   time.Time `json:"until,omitzero"`
	// OnNotice says that the lease has ended, and Until is the end of the notice.
	OnNotice bool `json:"on_notice,omitempty"`
}

// acquire takes the lock or renews holder's lease. It keeps trying for wait, even if the store is down.
func (l Lock) acquire(ctx context.Context, holder string, wait time.Duration) error {
	if l.Store == nil {
		return nil
	}
	deadline := time.Now().Add(wait)
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		err := l.tryAcquire(ctx, holder)
		if err == nil {
			return nil
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("%w: %w", ErrNoLock, err)
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
}

func (l Lock) tryAcquire(ctx context.Context, holder string) error {
	var refusal error
	err := l.update(ctx, func(r lockRecord, now time.Time) *lockRecord {
		refusal = errHeld
		// A time far in the future comes from a clock that was set back, and must not block the account.
		over := !now.Before(r.Until) || r.Until.After(now.Add(2*lease))
		switch {
		case r.Version > lockVersion:
			refusal = fmt.Errorf("it has format %d and this release reads %d: upgrade signpace", r.Version, lockVersion)
		case r.Holder == "", r.Holder == holder, over && r.OnNotice:
			refusal = nil
			return &lockRecord{Holder: holder, Until: now.Add(lease)}
		case over:
			return &lockRecord{Holder: r.Holder, Until: now.Add(notice), OnNotice: true}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return refusal
}

// release frees the lock if holder has it. If the store fails, release tries again in the background
// within the given time, so that a short outage does not cost other processes a whole lease.
func (l Lock) release(ctx context.Context, holder string, within time.Duration) {
	if l.Store == nil {
		return
	}
	err := l.update(ctx, func(r lockRecord, _ time.Time) *lockRecord {
		if r.Holder != holder {
			return nil
		}
		return &lockRecord{}
	})
	if err != nil && within > 0 {
		time.AfterFunc(restFor, func() { l.release(ctx, holder, within-restFor) })
	}
}

// update stores the record that change returns, unless that is nil.
func (l Lock) update(ctx context.Context, change func(r lockRecord, now time.Time) *lockRecord) error {
	return l.Store.Update(ctx, "token-lock:"+l.Account, func(old []byte, now time.Time) ([]byte, time.Duration, error) {
		var stored lockRecord
		_ = json.Unmarshal(old, &stored) // a value that is no lock counts as a free one
		next := change(stored, now.UTC())
		if next == nil {
			return nil, 0, nil
		}
		next.Version = lockVersion
		value, err := json.Marshal(next)
		if next.Holder == "" {
			return value, lease, err
		}
		return value, keepSavingFor, err // an expiry would free the lock with no notice
	})
}
