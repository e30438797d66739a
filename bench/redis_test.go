package main

import (
	"context"
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/redisstore"
)

// prefixedStore keeps a run apart from the values that earlier runs left in Redis.
type prefixedStore struct {
	signpace.Store
	prefix string
}

func (s prefixedStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	return s.Store.Update(ctx, s.prefix+key, change)
}

// TestAFleetOnRealRedis runs on the real clock. Each of its two jobs takes 20 seconds at best.
func TestAFleetOnRealRedis(t *testing.T) {
	url := os.Getenv("SIGNPACE_TEST_REDIS")
	if url == "" {
		t.Skip("SIGNPACE_TEST_REDIS is not set")
	}
	m := busySeconds()
	prefix := rand.Text()
	var shared []signpace.Store
	for range m.job.processes {
		store, err := redisstore.Open(url)
		require.NoError(t, err)
		t.Cleanup(func() { _ = store.Close() })
		shared = append(shared, prefixedStore{store, prefix})
	}
	report := func(name string, r result) {
		t.Logf("%s: %d calls in %s, %d refused", name, r.calls, r.took.Round(100*time.Millisecond), r.refused)
		assert.Zero(t, r.failed, name)
	}
	report("one client, no store", play(t, m, pacedClient, 0, []signpace.Store{nil}))
	report("32 clients that share Redis", play(t, m, pacedClient, 0, shared))
}
