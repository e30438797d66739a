package account

import (
	"maps"
	"sync"
	"time"
)

// Cooldowns remembers, for each of many keys, a time before which it must not be used.
// It is safe for concurrent use. The zero value is empty.
type Cooldowns[Key comparable] struct {
	mu      sync.Mutex
	until   map[Key]time.Time
	sweepAt int // the size at which to drop the times that have passed
}

// Until returns when key may be used, or the zero time if that is now.
func (t *Cooldowns[Key]) Until(key Key) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until, found := t.until[key]; found && time.Now().Before(until) {
		return until
	}
	return time.Time{}
}

// Start makes key cool down for d, and returns the zero time. If key is cooling down already, it
// changes nothing and returns when that ends.
func (t *Cooldowns[Key]) Start(key Key, d time.Duration) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if until := t.until[key]; now.Before(until) {
		return until
	}
	if t.until == nil {
		t.until = map[Key]time.Time{}
	}
	if len(t.until) >= t.sweepAt {
		maps.DeleteFunc(t.until, func(_ Key, until time.Time) bool { return !now.Before(until) })
		t.sweepAt = 2*len(t.until) + 1
	}
	t.until[key] = now.Add(d)
	return time.Time{}
}

// Empty reports whether every key may be used.
func (t *Cooldowns[Key]) Empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, until := range t.until {
		if now.Before(until) {
			return false
		}
	}
	return true
}
