package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// tripOverhead is the assumed size, in bytes, of a round trip's command, key and framing.
const tripOverhead = 150

// hashSize is the size of a SHA-1 in hexadecimal.
const hashSize = 40

// remoteStore makes the round trips that redisstore makes, and counts their bytes: one
// to read the value and the time, and one for each compare-and-swap.
type remoteStore struct {
	roundTrip time.Duration
	traffic   atomic.Int64

	mu     sync.Mutex
	values map[string]string
}

func newRemoteStore(roundTrip time.Duration) *remoteStore {
	return &remoteStore{roundTrip: roundTrip, values: map[string]string{}}
}

func (s *remoteStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	var current string
	var now time.Time
	read := func() {
		current, now = s.values[key], time.Now()
		s.traffic.Add(int64(len(current)))
	}
	err := s.exchange(ctx, read)
	for swapped := false; err == nil && !swapped; {
		value := change([]byte(current), now)
		if value == nil {
			return nil
		}
		err = s.exchange(ctx, func() {
			// A swap sends the new value, and a hash of the one that it expects.
			s.traffic.Add(int64(hashSize + len(value)))
			swapped = s.values[key] == current
			if swapped {
				s.values[key] = string(value)
			} else {
				read()
			}
		})
	}
	return err
}

// exchange is one round trip, with command run at the store halfway through.
func (s *remoteStore) exchange(ctx context.Context, command func()) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.traffic.Add(tripOverhead)
	time.Sleep(s.roundTrip / 2)
	s.mu.Lock()
	command()
	s.mu.Unlock()
	time.Sleep(s.roundTrip / 2)
	return ctx.Err()
}
