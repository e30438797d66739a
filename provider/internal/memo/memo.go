// Package memo remembers what a provider has read from its vendor, so that each send need not read it again.
package memo

import (
	"sync"

	"github.com/signpace/signpace"
)

// mostEntries bounds a table. A full one is emptied, which only costs requests.
const mostEntries = 1000

// Table holds values for each account. The zero value is empty, and it is safe for concurrent use.
type Table[T any] struct {
	mu      sync.Mutex
	entries map[key]T
}

type key struct{ account, name string }

// Get returns the value that a call for the same account has put under name.
func (t *Table[T]) Get(call *signpace.Call, name string) (value T, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, found = t.entries[key{call.Account(), name}]
	return value, found
}

// Put keeps value under name.
func (t *Table[T]) Put(call *signpace.Call, name string, value T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.put(key{call.Account(), name}, value)
}

// add keeps value under name unless that has a value already, which it then returns.
func (t *Table[T]) add(call *signpace.Call, name string, value T) (existing T, added bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := key{call.Account(), name}
	existing, found := t.entries[k]
	if !found {
		t.put(k, value)
	}
	return existing, !found
}

func (t *Table[T]) put(k key, value T) {
	if t.entries == nil || len(t.entries) >= mostEntries {
		t.entries = map[key]T{}
	}
	t.entries[k] = value
}

// Forget drops the value under name.
func (t *Table[T]) Forget(call *signpace.Call, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.entries, key{call.Account(), name})
}
