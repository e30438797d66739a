package claim

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMillionKeysLeaveMemoryBounded(t *testing.T) {
	const keys = 1_000_000
	book, ctx := NewBook(nil), t.Context()
	recent := book.Open(Send{Key: "recent"})
	for n := range keys {
		book.records.put(strconv.Itoa(n), record{Step: Sent})
		if n == keys-generation {
			recent.Release(ctx, Sent, "envelope")
		}
	}
	assert.LessOrEqual(t, len(book.records.current)+len(book.records.before), 2*generation)

	status, err := book.Open(Send{Key: "recent"}).Read(ctx, time.Second)
	require.NoError(t, err)
	assert.Equal(t, "envelope", status.EnvelopeID, "recent keys are kept")
}

func TestAReleasedLockLeavesNothingBehind(t *testing.T) {
	var locks Locks
	unlock, err := locks.Lock(t.Context(), "key")
	require.NoError(t, err)
	unlock()
	assert.Empty(t, locks.held)
}
