package redisstore_test

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testredis"
	"github.com/signpace/signpace/redisstore"
	"github.com/signpace/signpace/signpacetest"
)

// These tests use sockets, and so the real clock.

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

func TestUpdatesAreAtomic(t *testing.T) {
	url, key := testredis.URL(t), rand.Text()
	var writers sync.WaitGroup
	for range 8 {
		store := open(t, url)
		writers.Go(func() {
			for range 25 {
				assert.NoError(t, store.Update(t.Context(), key, func(old []byte, _ time.Time) []byte {
					n, _ := strconv.Atoi(string(old))
					return []byte(strconv.Itoa(n + 1))
				}))
			}
		})
	}
	writers.Wait()
	client := connect(t, url)
	require.NoError(t, redisstore.New(client).Update(t.Context(), key, func(_ []byte, now time.Time) []byte {
		assert.WithinDuration(t, time.Now(), now, time.Hour)
		return nil
	}))
	assert.Equal(t, "200", client.Get(t.Context(), "signpace:"+key).Val())
}

func TestABadURLIsNotQuoted(t *testing.T) {
	_, err := redisstore.Open("redis://:CANARY@host:port")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "CANARY")
}

func TestEightClientsOnOneKeyAreNeverRefused(t *testing.T) {
	url := testredis.URL(t)
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true, Limit: 50, Window: 2 * time.Second})
	inspector := connect(t, url)
	before := inspector.Keys(t.Context(), "signpace:*").Val()
	var processes sync.WaitGroup
	for range 8 {
		client, err := vendor.NewClient(signpace.WithStore(open(t, url)))
		require.NoError(t, err)
		for range 2 {
			processes.Go(func() {
				for range 10 {
					assert.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil))
				}
			})
		}
	}
	processes.Wait()
	assert.Equal(t, signpacetest.Stats{Requests: 160}, vendor.Stats())

	added := slices.DeleteFunc(inspector.Keys(t.Context(), "signpace:*").Val(), func(key string) bool { return slices.Contains(before, key) })
	require.Len(t, added, 1)
	assert.Regexp(t, `^signpace:[0-9a-f]{64}\.3$`, added[0])
	assert.Positive(t, inspector.TTL(t.Context(), added[0]).Val())
	value := inspector.Get(t.Context(), added[0]).Val()
	assert.Contains(t, value, `"version":3`)
	assert.NotContains(t, value, signpacetest.APIKey)
}

// relay stands between a client and Redis, so that a test can cut the line.
type relay struct {
	net.Listener
	hung     atomic.Bool
	loseSwap atomic.Bool // breaks the line once, in place of the reply to a swap
}

func newRelay(t *testing.T, target string) *relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{Listener: listener}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			go r.serve(t.Context(), front, target)
		}
	}()
	return r
}

func (r *relay) serve(ctx context.Context, front net.Conn, target string) {
	defer func() { _ = front.Close() }()
	back, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = back.Close() }()
	go func() {
		buf := make([]byte, 64<<10)
		for n, err := back.Read(buf); err == nil; n, err = back.Read(buf) {
			if string(buf[:n]) == "*0\r\n" && r.loseSwap.Swap(false) {
				_ = front.Close()
			}
			_, _ = front.Write(buf[:n])
		}
	}()
	buf := make([]byte, 64<<10)
	for n, err := front.Read(buf); err == nil; n, err = front.Read(buf) {
		if !r.hung.Load() {
			_, _ = back.Write(buf[:n])
		}
	}
}

func TestCallsGoOnWhenRedisHangsAndRestarts(t *testing.T) {
	inspector := connect(t, testredis.URL(t))
	line := newRelay(t, inspector.Options().Addr)
	events := make(chan signpace.EventKind, 100)
	client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true},
		signpace.WithStore(open(t, "redis://"+line.Addr().String())), signpace.WithHook(func(e signpace.Event) { events <- e.Kind }))
	call := func() { require.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil)) }
	call()
	line.hung.Store(true)
	call()
	assert.Equal(t, signpace.EventStoreDown, <-events)

	require.NoError(t, inspector.ScriptFlush(t.Context()).Err()) // as a restart does
	line.hung.Store(false)
	for len(events) == 0 {
		time.Sleep(100 * time.Millisecond)
		call()
	}
	assert.Equal(t, signpace.EventStoreUp, <-events)
	assert.Zero(t, vendor.Stats().Refused)
}

func TestAChangeWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	inspector, key := connect(t, testredis.URL(t)), rand.Text()
	line := newRelay(t, inspector.Options().Addr)
	line.loseSwap.Store(true)
	err := open(t, "redis://"+line.Addr().String()).Update(t.Context(), key, func(old []byte, _ time.Time) []byte { return append(old, 'x') })
	require.Error(t, err)
	assert.Equal(t, "x", inspector.Get(t.Context(), "signpace:"+key).Val())
}
