package redisstore_test

import (
	"crypto/rand"
	"net/http"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testredis"
	"github.com/signpace/signpace/redisstore"
	"github.com/signpace/signpace/signpacetest"
)

// These tests cover what is particular to Redis. internal/e2e/stores has the suite for every store.

func open(t *testing.T, url string) *redisstore.Store {
	t.Helper()
	store, err := redisstore.Open(url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func connect(t *testing.T, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

func TestABadURLIsNotQuoted(t *testing.T) {
	_, err := redisstore.Open("redis://:CANARY@host:port")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "CANARY")
}

func TestAKeysLedgerIsOneValueThatExpiresAndHoldsNoSecret(t *testing.T) {
	url := testredis.URL(t)
	testkit.Virtually(t, func(t *testing.T) { // so that a slow machine does not make the store count as down
		inspector := connect(t, url)
		before := inspector.Keys(t.Context(), "signpace:*").Val()
		// The host is part of the ledger's name, and a real Redis may have that of an earlier run.
		server := signpace.WithBaseURL("http://" + rand.Text() + ".invalid/api/v2")
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso}, server, signpace.WithStore(redisstore.New(inspector)))
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil))

		added := slices.DeleteFunc(inspector.Keys(t.Context(), "signpace:*").Val(), func(key string) bool { return slices.Contains(before, key) })
		require.Len(t, added, 1)
		assert.Regexp(t, `^signpace:[0-9a-f]{64}\.3$`, added[0])
		assert.Positive(t, inspector.TTL(t.Context(), added[0]).Val())
		value := inspector.Get(t.Context(), added[0]).Val()
		assert.Contains(t, value, `"version":3`)
		assert.NotContains(t, value, signpacetest.APIKey)
	})
}
