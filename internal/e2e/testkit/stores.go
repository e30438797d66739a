package testkit

import (
	"context"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/internal/mockserver/memstore"
)

// MapStore is a Store in memory, with the delay of a local network.
type MapStore struct{ memory memstore.Store }

// Update implements signpace.Store.
func (m *MapStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	time.Sleep(time.Millisecond)
	return m.memory.Update(ctx, key, change)
}

// SingleValueStore holds one key's value, on a clock of its own.
type SingleValueStore struct {
	Mu    sync.Mutex
	Key   string // the last one asked for
	Value []byte
	Down  bool
	Skew  time.Duration
	Delay time.Duration
}

// Update implements signpace.Store.
func (m *SingleValueStore) Update(_ context.Context, key string, change func([]byte, time.Time) []byte) error {
	time.Sleep(m.Delay)
	m.Mu.Lock()
	defer m.Mu.Unlock()
	if m.Key = key; m.Down {
		return assert.AnError
	}
	if value := change(m.Value, time.Now().Add(m.Skew)); value != nil {
		m.Value = value
	}
	return nil
}

// Stop loses the value, as a Redis with no persistence does.
func (m *SingleValueStore) Stop(d time.Duration) {
	set := func(down bool) {
		m.Mu.Lock()
		defer m.Mu.Unlock()
		m.Down, m.Value = down, nil
	}
	set(true)
	time.AfterFunc(d, func() { set(false) })
}
