package sendonce_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

type storeHealth int

const (
	healthy storeHealth = iota
	down                // every use fails
	slow                // a use often outlasts its caller's patience, before or after the write
	full                // reads work, and writes fail
)

// memoryStore is a signpace.ExpiringStore that can fail and lose its values. Its zero value is
// healthy and empty.
type memoryStore struct {
	mu          sync.Mutex
	values      map[string]storedValue
	health      storeHealth
	forgetEvery time.Duration // zero if it does not forget
	emptiedAt   time.Time
}

type storedValue struct {
	data    []byte
	expires time.Time
}

// defaultKeep is how long package redisstore keeps a value that has no expiry of its own.
const defaultKeep = 25 * time.Hour

type expiringChange = func(old []byte, now time.Time) ([]byte, time.Duration)

func keptByDefault(change func([]byte, time.Time) []byte) expiringChange {
	return func(old []byte, now time.Time) ([]byte, time.Duration) { return change(old, now), defaultKeep }
}

func (s *memoryStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	return s.UpdateExpiring(ctx, key, keptByDefault(change))
}

func (s *memoryStore) UpdateExpiring(_ context.Context, key string, change expiringChange) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.health == down {
		return errors.New("the store is down")
	}
	now := time.Now()
	if s.values == nil || s.forgetEvery > 0 && now.Sub(s.emptiedAt) >= s.forgetEvery {
		s.values, s.emptiedAt = map[string]storedValue{}, now
	}
	if !now.Before(s.values[key].expires) {
		delete(s.values, key)
	}
	value, keep := change(slices.Clone(s.values[key].data), now)
	switch {
	case value == nil:
	case s.health == full:
		return errors.New("the store is full")
	default:
		s.values[key] = storedValue{slices.Clone(value), now.Add(keep)}
	}
	return nil
}

func (s *memoryStore) state() storeHealth {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.health
}

// set changes the store's health, and how often it loses its values.
func (s *memoryStore) set(health storeHealth, forgetEvery time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.health, s.forgetEvery = health, forgetEvery
}

func (s *memoryStore) empty() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = nil
}
