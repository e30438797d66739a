package signpace

import (
	"sync"
	"time"
)

const (
	// Of the retries that have no success to show for them, there may be
	// retryBudgetSize. Past a quarter of that, a call gets only one more.
	retryBudgetSize = 200
	// An outage is over when nothing has failed for this long.
	outageMemory = 5 * time.Minute
)

// retryBudget keeps an outage from multiplying the load. Its zero value is full.
type retryBudget struct {
	mu       sync.Mutex
	drawn    int
	lastDraw time.Time
}

func (b *retryBudget) strained() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.drawn >= retryBudgetSize/4
}

func (b *retryBudget) draw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.lastDraw) > outageMemory {
		b.drawn = 0
	}
	if b.lastDraw = time.Now(); b.drawn >= retryBudgetSize {
		return false
	}
	b.drawn++
	return true
}

// refund returns a successful call's retries, and one more to heal an outage.
func (b *retryBudget) refund(drawnByCall int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drawn = max(b.drawn-drawnByCall-1, 0)
}
