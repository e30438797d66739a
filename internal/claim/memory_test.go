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
	for n := range keys {
		book.memory.put(strconv.Itoa(n), record{Fingerprint: "content", Step: Sent, EnvelopeID: "envelope"})
	}
	assert.LessOrEqual(t, len(book.memory.current)+len(book.memory.before), 2*generation)

	status, err := book.Open(strconv.Itoa(keys-generation), "content").Read(ctx, time.Second)
	require.NoError(t, err)
	assert.True(t, status.Known, "recent keys are kept")
	assert.Equal(t, "envelope", status.EnvelopeID)
}

func TestAReleasedLockLeavesNothingBehind(t *testing.T) {
	var locks Locks
	unlock, err := locks.Lock(t.Context(), "key")
	require.NoError(t, err)
	unlock()
	assert.Empty(t, locks.held)
}
