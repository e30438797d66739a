package account

import (
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/signpace/signpace/internal/pace/pacer"
)

const sweepEvery = time.Minute

// Table makes accounts as they are needed, and forgets those that fall idle.
type Table struct {
	cfg pacer.Config

	mu      sync.Mutex
	entries map[ID]*Entry
	swept   time.Time
	made    int // counts the entries, with those that have been forgotten
}

// Entry is an account, as a [Table] holds it.
type Entry struct {
	*Account
	Origin string // the server's scheme and host
	Number int    // from 1, in the order that the table made its entries
	calls  int    // under way; guarded by Table.mu
}

// NewEntry returns an account that knows only cfg.
func NewEntry(names Names, origin *url.URL, cfg pacer.Config) *Entry {
	name := names.ID.String()
	cfg.StoreKey, cfg.FormerStoreKeys = name+pacer.StoreKeySuffix, []string{name}
	if names.Former != (ID{}) {
		cfg.FormerStoreKeys = append(cfg.FormerStoreKeys, names.Former.String())
	}
	return &Entry{Account: &Account{Name: name, Pacer: pacer.New(cfg)}, Origin: origin.Scheme + "://" + origin.Host}
}

// NewTable returns a table whose accounts start from cfg.
func NewTable(cfg pacer.Config) *Table { return &Table{cfg: cfg, entries: map[ID]*Entry{}} }

// Enter returns the account with the given names, and keeps it until [Table.Leave].
func (t *Table) Enter(names Names, origin *url.URL) *Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.swept) >= sweepEvery {
		t.swept = time.Now()
		maps.DeleteFunc(t.entries, func(_ ID, e *Entry) bool {
			return e.calls == 0 && e.Pacer.Idle() && e.HeldIDs.Empty()
		})
	}
	e := t.entries[names.ID]
	if e == nil {
		e = NewEntry(names, origin, t.cfg)
		t.made++
		e.Number = t.made
		t.entries[names.ID] = e
	}
	e.calls++
	return e
}

// Leave ends a call that began with [Table.Enter].
func (t *Table) Leave(e *Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.calls--
}

// Entries returns the accounts in use, in no order.
func (t *Table) Entries() []*Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.entries))
}
