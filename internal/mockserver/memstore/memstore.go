// Package memstore has a signpace.Store in memory, for tests.
package memstore

import (
	"bytes"
	"context"
	"sync"
	"time"
)

// Store keeps every value for as long as it lives. The zero value is empty.
type Store struct {
	mu     sync.Mutex
	values map[string][]byte
}

// Update implements signpace.Store.
func (m *Store) Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string][]byte{}
	}
	if value := change(m.values[key], time.Now()); value != nil {
		m.values[key] = bytes.Clone(value)
	}
	return nil
}
