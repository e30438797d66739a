// Package redisstore lets the processes on one API key share its budget through Redis:
//
//	store, err := redisstore.Open("redis://localhost:6379")
//	...
//	defer store.Close()
//	client, err := signpace.New(provider, apiKey, signpace.WithStore(store))
//
// Each key has one Redis value, named by a hash, that expires 25 hours after its last
// change, or when [Store.UpdateExpiring] says. The server must allow Lua scripts. For a
// Redis Cluster, give [New] a cluster client. During an outage go-redis writes to
// standard error by itself, unless [redis.SetLogger] says otherwise.
package redisstore

import (
	"context"
	"crypto/sha1" //nolint:gosec // the only hash that Redis scripts have; it detects changes and guards no secret
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signpace/signpace"
)

const (
	keyPrefix = "signpace:"
	lifetime  = 25 * time.Hour // outlasts a daily quota's pause
)

// exchange stores ARGV[2] for ARGV[3] milliseconds if the value's SHA-1 is still ARGV[1],
// and returns nothing. Otherwise, or with no arguments, it returns the value and the
// server's time.
const exchange = `
local value = redis.call('GET', KEYS[1]) or ''
if ARGV[1] and redis.sha1hex(value) == ARGV[1] then
	redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
	return {}
end
local time = redis.call('TIME')
return {value, time[1], time[2]}`

// Store is a [signpace.ExpiringStore]. It is safe for concurrent use. Make one with [New] or [Open].
type Store struct {
	client redis.UniversalClient
	script *redis.Script
	close  func() error
}

var _ signpace.ExpiringStore = (*Store)(nil)

// New returns a store on a client that the caller owns. Give that client
// ContextTimeoutEnabled, or a Redis that hangs holds calls up for its read timeout.
func New(client redis.UniversalClient) *Store {
	return &Store{client: client, script: redis.NewScript(exchange), close: func() error { return nil }}
}

// Open returns a store for a URL such as redis://:password@host:6379/0. It connects
// at the first call, not now. It is for a single server, not for a Redis Cluster.
func Open(url string) (*Store, error) {
	options, err := redis.ParseURL(url)
	if err != nil { // its text may quote the password
		return nil, errors.New("redisstore: want a URL such as redis://:password@host:6379/0")
	}
	options.ContextTimeoutEnabled = true
	client := redis.NewClient(options)
	store := New(client)
	store.close = client.Close
	return store, nil
}

// Close releases the connections of a store from [Open].
func (s *Store) Close() error { return s.close() }

// Update implements [signpace.Store]. It keeps the value for 25 hours.
func (s *Store) Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error {
	return s.UpdateExpiring(ctx, key, func(old []byte, now time.Time) ([]byte, time.Duration) {
		return change(old, now), lifetime
	})
}

// UpdateExpiring implements [signpace.ExpiringStore] by compare-and-swap, so that a
// process that dies holds no lock. It keeps a value for at least a millisecond.
func (s *Store) UpdateExpiring(ctx context.Context, key string, change func(old []byte, now time.Time) (value []byte, keep time.Duration)) error {
	key = keyPrefix + key
	reply, err := s.script.Run(ctx, s.client, []string{key}).StringSlice()
	for err == nil && len(reply) == 3 {
		seconds, secondsErr := strconv.ParseInt(reply[1], 10, 64)
		micros, microsErr := strconv.ParseInt(reply[2], 10, 64)
		err = errors.Join(secondsErr, microsErr)
		if err != nil {
			break
		}
		value, keep := change([]byte(reply[0]), time.Unix(seconds, micros*1000))
		if value == nil {
			return nil
		}
		reply, err = s.swap(ctx, key, reply[0], value, keep)
	}
	switch {
	case err == nil:
		return nil
	case s.needsClusterClient(err):
		return fmt.Errorf("redisstore: the server is part of a Redis Cluster; use redisstore.New with a cluster client (redis.NewClusterClient): %w", err)
	}
	return fmt.Errorf("redisstore: %w", err)
}

// swap stores value if key still holds old, and returns the reply of [exchange].
func (s *Store) swap(ctx context.Context, key, old string, value []byte, keep time.Duration) ([]string, error) {
	sum := sha1.Sum([]byte(old)) //nolint:gosec // see the import
	run := func(command, script string) ([]string, error) {
		cmd := redis.NewCmd(ctx, command, script, 1, key, hex.EncodeToString(sum[:]), value, max(keep.Milliseconds(), 1))
		err := s.client.Process(ctx, once{cmd})
		if err != nil {
			return nil, err
		}
		return cmd.StringSlice()
	}
	reply, err := run("evalsha", s.script.Hash())
	if redis.HasErrorPrefix(err, "NOSCRIPT") { // the script cache was flushed, so nothing ran
		return run("eval", exchange)
	}
	return reply, err
}

// needsClusterClient reports whether err is a cluster's reply to a client for one server.
func (s *Store) needsClusterClient(err error) bool {
	if _, isCluster := s.client.(*redis.ClusterClient); isCluster {
		return false
	}
	return slices.ContainsFunc([]string{"MOVED ", "ASK ", "CROSSSLOT ", "SELECT is not allowed in cluster mode"},
		func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

// once keeps go-redis from repeating a swap whose reply was lost. The repeat would
// take our own write for another's, and the change would be made twice.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }
