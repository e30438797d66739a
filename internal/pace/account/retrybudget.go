package account

import (
	"sync"
	"time"
)

const (
	// At most mostRetries retries may be outstanding. Successful calls refund them.
	mostRetries = 200
	// The budget is full again when no retry has been asked for in this long.
	outageMemory = 5 * time.Minute
)

// RetryBudget counts the retries of one account, so that an outage does not multiply the load on the
// server. The zero value is full.
type RetryBudget struct {
	mu       sync.Mutex
	drawn    int
	lastDraw time.Time
}

// Strained reports whether a quarter of the budget is in use, which suggests an outage.
func (b *RetryBudget) Strained() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.drawn >= mostRetries/4
}

// Draw takes one retry, and reports whether there was one.
func (b *RetryBudget) Draw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.lastDraw) > outageMemory {
		b.drawn = 0
	}
	b.lastDraw = time.Now()
	if b.drawn >= mostRetries {
		return false
	}
	b.drawn++
	return true
}

// Refund returns the retries of a call that succeeded, and one more, so that the budget
// recovers from the calls that failed.
func (b *RetryBudget) Refund(drawnByCall int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drawn = max(b.drawn-drawnByCall-1, 0)
}
