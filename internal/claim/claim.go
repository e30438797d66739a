// Package claim keeps two calls with one idempotency key from both mailing a signer, where the
// vendor does not. Each key has one record, in memory and in the user's store if there is one.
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

const (
	// keptFor is how long a record lasts after its last change.
	keptFor = 24 * time.Hour
	// SoleRecordKeptFor is how long a record lasts where nothing else prevents a second mail.
	SoleRecordKeptFor = 30 * 24 * time.Hour
)

var (
	// ErrTaken means that another call has changed the record since this one read it.
	ErrTaken = errors.New("another call has taken over the idempotency key")
	// ErrNoMatch is a doubt that a search has not settled.
	ErrNoMatch = errors.New("the search shows no envelope for it, which does not prove that there is none")
	// ErrStoreDown is the failure of a claim that must not go on without its store.
	ErrStoreDown = errors.New("the store is down, and this vendor can't be sent to safely without it")
)

// Book holds the claims of a client and its tenants.
type Book struct {
	Locks // make the calls of one process wait for each other without polling

	shared *store.Link // nil without a store
	memory memory      // kept under a store too, to take over if that fails
	trial  *Book       // for a book from Trial, the real one
}

// NewBook returns a book that shares its claims through link, unless that is nil.
func NewBook(link *store.Link) *Book { return &Book{shared: link} }

// Trial returns a book for a send that is only checked. It never touches the store or b's records.
func (b *Book) Trial() *Book { return &Book{trial: b} }

// Claim is one call's view of one key's record. It is not safe for concurrent use.
type Claim struct {
	book        *Book
	name        string
	fingerprint string
	holder      string
	seen        []byte // the value in the store, as this call last read or wrote it
	sole        bool   // see RelyOn
	journaled   bool
}

// RelyOn says that the record alone prevents a second mail. It is then kept for longer. While the
// store is down, Read and Hold fail with ErrStoreDown, unless the caller has a journal.
func (c *Claim) RelyOn(journaled bool) { c.sole, c.journaled = true, journaled }

// Lasts reports whether the record outlasts this process.
func (c *Claim) Lasts() bool { return cmp.Or(c.book.trial, c.book).shared != nil }

// Remembered reports whether this process has a record of the key.
func (c *Claim) Remembered() bool { return cmp.Or(c.book.trial, c.book).memory.get(c.name).Step != "" }

// Open returns the claim with the given name, for a send of the content that has this fingerprint.
func (b *Book) Open(name, fingerprint string) *Claim {
	return &Claim{book: b, name: name, fingerprint: fingerprint, holder: rand.Text()}
}

type contextKey struct{}

// With returns a context that carries c to a provider.
func With(ctx context.Context, c *Claim) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns the claim of the send that ctx belongs to.
func From(ctx context.Context) *Claim {
	c, _ := ctx.Value(contextKey{}).(*Claim)
	return c
}

// Status is what earlier calls with the key have recorded.
type Status struct {
	// Known means that there is a record for the same content. Shared means that it comes from
	// the store, and so covers every process.
	Known, Shared bool
	EnvelopeID    string
	// HeldFor is how much longer another call holds the key, if it makes no progress.
	HeldFor time.Duration
	// InDoubtFor is how much longer a request that can mail may still be running.
	InDoubtFor time.Duration

	// MayHaveMailed means that a request which can mail has left, for this content or any other,
	// and is not known to have failed. Age is how long ago that was.
	MayHaveMailed bool
	Age           time.Duration
	OtherContent  bool // the record is for another fingerprint
}

// Read returns the key's status. settle is how long the vendor may take over a request, and so
// how long a holder that has died keeps the key. Read fails if ctx ends; see also RelyOn.
func (c *Claim) Read(ctx context.Context, settle time.Duration) (Status, error) {
	remembered := c.book.memory.get(c.name)
	local := c.status(remembered, time.Now(), settle)
	local.HeldFor = 0 // in one process, the lock has done the waiting
	if c.book.shared == nil {
		return local, nil
	}
	var shared Status
	err := c.book.shared.Update(ctx, c.name, func(old []byte, now time.Time) ([]byte, time.Duration, error) {
		r, err := decode(old)
		c.seen, shared = bytes.Clone(old), c.status(r, now, settle)
		// A store that restarts or fails over can lose the record, or go back to an earlier one.
		lost := c.sole && (len(old) == 0 || local.MayHaveMailed && !shared.MayHaveMailed)
		if lost || r.Holder != "" && r.Holder == remembered.writer { // the store has missed how our own call ended
			shared = local
		}
		return nil, 0, err
	})
	if err != nil {
		return local, c.failure(ctx, err)
	}
	shared.Shared, shared.InDoubtFor = true, max(shared.InDoubtFor, local.InDoubtFor)
	return shared, nil
}

func (c *Claim) status(r record, now time.Time, settle time.Duration) Status {
	// A time in the future comes from a clock that was set back, and must not block the key for long.
	left := min(max(r.Since.Add(settle).Sub(now), 0), settle)
	s := Status{Known: r.Fingerprint == c.fingerprint}
	s.MayHaveMailed, s.OtherContent = r.Step == Mailing || r.Step == Sent || r.garbled, !s.Known && r.Step != ""
	if r.Step != "" {
		s.Age = max(now.Sub(r.Since), 0)
	}
	if s.Known {
		s.EnvelopeID = r.EnvelopeID
	}
	if r.Step == Mailing || r.Step == Sent { // a vendor may show only later that it has mailed
		s.InDoubtFor = left
	}
	if r.Holder != "" && r.Holder != c.holder && !r.Since.After(now.Add(settle)) {
		s.HeldFor = left
	}
	return s
}

// Hold records that this call is at step. It fails with ErrTaken if another call has changed the
// record since the last Read or Hold. While the store is down, it records in memory alone.
func (c *Claim) Hold(ctx context.Context, step Step, envelopeID string) error {
	return c.write(ctx, step, envelopeID, c.holder)
}

// Release records how the call ended, and frees the key. It takes at most half the time that ctx
// has left. If it fails, the key is freed after the settle time.
func (c *Claim) Release(ctx context.Context, step Step, envelopeID string) {
	ctx, cancel := store.Parting(ctx)
	defer cancel()
	_ = c.write(ctx, step, envelopeID, "")
}

func (c *Claim) write(ctx context.Context, step Step, envelopeID, holder string) error {
	at := func(now time.Time) record {
		return record{Fingerprint: c.fingerprint, Step: step, EnvelopeID: envelopeID, Holder: holder, Since: now, writer: c.holder}
	}
	before := c.book.memory.get(c.name)
	c.book.memory.put(c.name, at(time.Now()))
	if c.book.shared == nil {
		return nil
	}
	keep := keptFor
	if c.sole {
		keep = SoleRecordKeptFor
	}
	var written []byte
	err := c.book.shared.Update(ctx, c.name, func(old []byte, now time.Time) (_ []byte, _ time.Duration, err error) {
		written = nil
		stored, _ := decode(old) // an update that timed out may have stored ours
		if bytes.Equal(old, c.seen) || stored.Holder == c.holder {
			written, err = at(now).encode()
		}
		return written, keep, err
	})
	switch {
	case err != nil:
		return c.failure(ctx, err)
	case written == nil && c.sole && holder != "":
		c.book.memory.put(c.name, before) // the request will not leave
		return ErrTaken
	case written == nil:
		return ErrTaken
	}
	c.seen = written
	return nil
}

// failure returns nil if the call can go on without the store.
func (c *Claim) failure(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, store.ErrInterrupted):
		return cmp.Or(ctx.Err(), context.DeadlineExceeded)
	case c.sole && !c.journaled:
		return fmt.Errorf("%w: %w", ErrStoreDown, err)
	}
	return nil
}
