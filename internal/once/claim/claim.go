// Package claim keeps a record of each idempotency key: which call holds it, and how far that call
// has got. The record is in memory, and also in the user's store if there is one.
package claim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/signpace/signpace/internal/store"
)

// defaultKeep is how long a store keeps a record after its last change.
const defaultKeep = 24 * time.Hour

var (
	// ErrTaken means that another call has changed the record since this call read it.
	ErrTaken = errors.New("another call has taken over the idempotency key")
	// ErrNoMatch is a doubt that a search has not settled.
	ErrNoMatch = errors.New("the search shows no envelope for it, which does not prove that there is none")
	// ErrStoreDown wraps a failure of the store.
	ErrStoreDown = errors.New("the store is down, and only it can prevent a second mail")
)

// Book holds the claims of a client and its tenants.
type Book struct {
	Locks // make the calls of one process wait for each other without polling

	shared  *store.Link    // nil without a store
	records memory[record] // also kept with a store, in case the store loses one
	epochs  memory[string] // the id of each account's epoch, as last seen
}

// NewBook returns a book that shares its claims through link, unless that is nil.
func NewBook(link *store.Link) *Book { return &Book{shared: link} }

// Send describes the call that a claim is for.
type Send struct {
	Account, Key string
	Fingerprint  string
	// AccountNamed says that the user named the account, so the name outlasts an API key.
	AccountNamed bool
	// Journaled says that the caller keeps a lasting record of its own, and JournalInDoubt that
	// this record has an earlier call whose outcome is unknown.
	Journaled, JournalInDoubt bool
	// CheckOnly says that the call will make no request. Its claim reads and writes nothing.
	CheckOnly bool
}

// Claim is one call's view of one key's record. It is not safe for concurrent use.
type Claim struct {
	Send
	book   *Book
	name   string
	former string // the name before Rename, if any
	holder string
	keep   time.Duration
	seen   []byte // the value in the store, as this call last read or wrote it
}

// Open returns the claim for a send.
func (b *Book) Open(send Send) *Claim {
	return &Claim{Send: send, book: b, name: Name(send.Account, send.Key), holder: rand.Text(), keep: defaultKeep}
}

// KeepFor sets how long the store keeps what this claim writes.
func (c *Claim) KeepFor(d time.Duration) { c.keep = d }

// Rename moves the claim to another name for its account. Read still finds a record that an
// earlier release stored under the first name.
func (c *Claim) Rename(account string) {
	c.Account, c.former, c.name = account, c.name, Name(account, c.Key)
}

// Shared reports whether the record is in a store, and so outlasts this process.
func (c *Claim) Shared() bool { return c.book.shared != nil }

// Remembered reports whether this process has a record of the key.
func (c *Claim) Remembered() bool { return c.book.records.get(c.name).Step != "" }

// Status is what an earlier call with the key has recorded. It is zero if there is no record.
type Status struct {
	Step        Step
	Fingerprint string
	EnvelopeID  string
	Age         time.Duration // since the record last changed

	// Ended means that the call has returned. Otherwise it is running, or it was killed.
	Ended bool
	// HeldFor is how much longer that call holds the key, if it makes no progress.
	HeldFor time.Duration
	// InDoubtFor is how much longer the vendor may be at work on a request that can mail.
	InDoubtFor time.Duration
}

// MayHaveMailed reports whether a request that can mail has left, and is not known to have failed.
func (s Status) MayHaveMailed() bool { return s.Step == Mailing || s.Step == Sent }

// Read returns the key's status. settle is how long the vendor may take over a request, and so
// how long a holder that was killed keeps the key.
//
// If the store fails, Read returns what this process remembers, with [ErrStoreDown].
func (c *Claim) Read(ctx context.Context, settle time.Duration) (Status, error) {
	if c.CheckOnly {
		return Status{}, nil
	}
	remembered := c.book.records.get(c.name)
	local := c.status(remembered, time.Now(), settle)
	if !c.Shared() {
		return local, nil
	}
	stored, value, now, err := c.load(ctx, c.name)
	c.seen = value
	if err == nil && len(value) == 0 && c.former != "" {
		stored, _, now, err = c.load(ctx, c.former)
	}
	if err != nil {
		return local, err
	}
	shared := c.status(stored, now, settle)
	// A store that restarts or fails over can lose a record, or go back to an earlier one. One that
	// was down can also have missed how a call of this process ended.
	lost := shared.Step == "" || local.MayHaveMailed() && !shared.MayHaveMailed() && shared.HeldFor == 0
	if lost || stored.Holder != "" && stored.Holder == remembered.writer {
		return local, nil
	}
	return shared, nil
}

func (c *Claim) load(ctx context.Context, name string) (r record, value []byte, now time.Time, err error) {
	err = c.update(ctx, name, func(old []byte, storeTime time.Time) (_ []byte, _ time.Duration, err error) {
		value, now = bytes.Clone(old), storeTime
		r, err = decode(old)
		return nil, 0, err
	})
	return r, value, now, err
}

func (c *Claim) status(r record, now time.Time, settle time.Duration) Status {
	if r.Step == "" {
		return Status{}
	}
	s := Status{Step: r.Step, Fingerprint: r.Fingerprint, EnvelopeID: r.EnvelopeID, Age: max(now.Sub(r.Since), 0), Ended: r.Holder == ""}
	left := max(settle-s.Age, 0)
	if s.MayHaveMailed() {
		s.InDoubtFor = left
	}
	// A time far in the future comes from a clock that was set back, and must not block the key.
	if !s.Ended && r.Holder != c.holder && !r.Since.After(now.Add(settle)) {
		s.HeldFor = left
	}
	return s
}

// Hold records that this call is at step. It fails with [ErrTaken] if another call has changed the
// record since the last Read or Hold. After [ErrStoreDown] the store may or may not have the
// record, so the call must still Release it.
func (c *Claim) Hold(ctx context.Context, step Step, envelopeID string) error {
	before := c.book.records.get(c.name)
	err := c.write(ctx, step, envelopeID, c.holder)
	if errors.Is(err, ErrTaken) {
		c.book.records.put(c.name, before)
	}
	return err
}

// Release records how the call ended, and frees the key. It takes at most half the time that ctx
// has left. If it fails, the key is freed after the settle time.
func (c *Claim) Release(ctx context.Context, step Step, envelopeID string) {
	ctx, cancel := store.Parting(ctx)
	defer cancel()
	_ = c.write(ctx, step, envelopeID, "")
}

func (c *Claim) write(ctx context.Context, step Step, envelopeID, holder string) error {
	if c.CheckOnly {
		return nil
	}
	at := func(now time.Time) record {
		return record{Fingerprint: c.Fingerprint, Step: step, EnvelopeID: envelopeID, Holder: holder, Since: now, writer: c.holder}
	}
	c.book.records.put(c.name, at(time.Now()))
	if !c.Shared() {
		return nil
	}
	var written []byte
	err := c.update(ctx, c.name, func(old []byte, now time.Time) (_ []byte, _ time.Duration, err error) {
		written = nil
		stored, _ := decode(old) // an update that timed out may have stored ours
		if len(old) == 0 || bytes.Equal(old, c.seen) || stored.Holder == c.holder {
			written, err = at(now).encode()
		}
		return written, c.keep, err
	})
	switch {
	case err != nil:
		return err
	case written == nil:
		return ErrTaken
	}
	c.seen = written
	return nil
}

// update fails with the context's error or with ErrStoreDown.
func (c *Claim) update(ctx context.Context, name string, change store.Change) error {
	err := c.book.shared.Update(ctx, name, change)
	switch {
	case errors.Is(err, store.ErrInterrupted):
		return cmp.Or(ctx.Err(), context.DeadlineExceeded)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrStoreDown, err)
	}
	return nil
}

// A Carrier takes a claim from the client to a provider. signpace.Call embeds one. It exports
// nothing, so claims stay out of the public API.
type Carrier struct{ carried *Claim }

// Carry returns a carrier for c.
func Carry(c *Claim) Carrier { return Carrier{c} }

func (c Carrier) claim() *Claim { return c.carried }

// Of returns the claim of a *signpace.Call that sends or corrects an envelope.
func Of(call interface{ claim() *Claim }) *Claim { return call.claim() }
