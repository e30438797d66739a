package signpacetest

import (
	"bytes"
	"context"
	"sync"
	"time"
)

// memoryStore is a signpace.Store that lasts as long as its [Server].
type memoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (m *memoryStore) Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error {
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
