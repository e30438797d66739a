package account

import (
	"sync"
	"time"

	"github.com/signpace/signpace/internal/pace/expiring"
)

// Cooldowns remembers, for each of many keys, a time before which it must not be used.
// It is safe for concurrent use. The zero value is empty.
type Cooldowns[Key comparable] struct {
	mu      sync.Mutex
	running expiring.Map[Key, cooldown]
}

type cooldown struct{ until time.Time }

func (c cooldown) Ended() bool { return !time.Now().Before(c.until) }

// Until returns when key may be used, or the zero time if that is now.
func (t *Cooldowns[Key]) Until(key Key) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	c, _ := t.running.Get(key)
	return c.until
}

// Start makes key cool down for d, and returns the zero time. If key is cooling down already, it
// changes nothing and returns when that ends.
func (t *Cooldowns[Key]) Start(key Key, d time.Duration) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier, found := t.running.Get(key)
	if !found {
		t.running.Put(key, cooldown{until: time.Now().Add(d)})
	}
	return earlier.until
}

// Empty reports whether every key may be used.
func (t *Cooldowns[Key]) Empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.running.Empty()
}
