package redisstore_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testredis"
	"github.com/signpace/signpace/redisstore"
)

func appendX(old []byte, _ time.Time) []byte { return append(old, 'x') }

func TestAValueLivesAsLongAsAsked(t *testing.T) {
	url, key := testredis.URL(t), rand.Text()
	store, inspector := open(t, url), connect(t, url)
	put := func(value []byte, keep time.Duration) {
		require.NoError(t, store.UpdateExpiring(t.Context(), key, func([]byte, time.Time) ([]byte, time.Duration) { return value, keep }))
	}
	expiresIn := func(want time.Duration) {
		assert.InDelta(t, want, inspector.PTTL(t.Context(), "signpace:"+key).Val(), float64(10*time.Second))
	}
	for _, keep := range []time.Duration{32 * 24 * time.Hour, time.Minute} {
		put([]byte("x"), keep)
		expiresIn(keep)
	}
	put(nil, time.Hour)
	expiresIn(time.Minute)
	require.NoError(t, store.Update(t.Context(), key, appendX))
	expiresIn(25 * time.Hour)
	put([]byte("x"), 0)
	expiresIn(0)
}

type countingConn struct {
	net.Conn
	sent *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func TestASwapSendsNeitherTheOldValueNorTheScript(t *testing.T) {
	options, err := redis.ParseURL(testredis.URL(t))
	require.NoError(t, err)
	var sent atomic.Int64
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return countingConn{conn, &sent}, err
	}
	client := redis.NewClient(options)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	store, key := redisstore.New(client), rand.Text()
	binary := bytes.Repeat([]byte{0, 0xff}, 2000)
	require.NoError(t, store.Update(t.Context(), key, func([]byte, time.Time) []byte { return binary }))

	sent.Store(0)
	require.NoError(t, store.Update(t.Context(), key, appendX))
	assert.Less(t, sent.Load(), int64(len(binary)+350))
}

func TestASwapSurvivesAFlushedScriptCache(t *testing.T) {
	for _, loseReply := range []bool{false, true} {
		url, key := testredis.URL(t), rand.Text()
		inspector, relay := connect(t, url), testkit.NewRelay(t, url)
		err := open(t, relay.URL).Update(t.Context(), key, func(old []byte, now time.Time) []byte {
			require.NoError(t, inspector.ScriptFlush(t.Context()).Err())
			if loseReply {
				relay.LoseReply("*0\r\n") // the reply to a swap
			}
			return appendX(old, now)
		})
		assert.Equal(t, loseReply, err != nil, err)
		assert.Equal(t, "x", inspector.Get(t.Context(), "signpace:"+key).Val())
	}
}

func TestOpenOnAClusterSaysWhatToUse(t *testing.T) {
	server := miniredis.RunT(t)
	store := open(t, "redis://"+server.Addr())
	require.NoError(t, store.Update(t.Context(), "key", appendX))
	for _, reply := range []string{"MOVED 3999 " + server.Addr(), "CROSSSLOT Keys in request don't hash to the same slot"} {
		server.SetError(reply)
		err := store.Update(t.Context(), "key", appendX)
		require.ErrorContains(t, err, "use redisstore.New with a cluster client")
		require.ErrorContains(t, err, reply)
	}
	server.SetError("ERR something else")
	assert.EqualError(t, store.Update(t.Context(), "key", appendX), "redisstore: ERR something else")
}
