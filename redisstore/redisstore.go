// Package redisstore lets the processes on one API key share its budget through Redis:
//
//	store, err := redisstore.Open("redis://localhost:6379")
//	...
//	defer store.Close()
//	client, err := signpace.New(provider, apiKey, signpace.WithStore(store))
//
// Each key has one Redis value, named by a hash, that expires a day after its last
// change. The server must allow Lua scripts. During an outage go-redis writes to
// standard error by itself, unless [redis.SetLogger] says otherwise.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signpace/signpace"
)

const (
	keyPrefix = "signpace:"
	lifetime  = 25 * time.Hour // outlasts a daily quota's pause
)

// exchange stores ARGV[2] if the value is still ARGV[1], and returns nothing.
// Otherwise, or with no arguments, it returns the value and the server's time.
const exchange = `
local value = redis.call('GET', KEYS[1]) or ''
if value == ARGV[1] then
	redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
	return {}
end
local time = redis.call('TIME')
return {value, time[1], time[2]}`

// Store is a [signpace.Store]. It is safe for concurrent use. Make one with [New] or [Open].
type Store struct {
	client redis.UniversalClient
	script *redis.Script
	close  func() error
}

var _ signpace.Store = (*Store)(nil)

// New returns a store on a client that the caller owns. Give that client
// ContextTimeoutEnabled, or a Redis that hangs holds calls up for its read timeout.
func New(client redis.UniversalClient) *Store {
	return &Store{client: client, script: redis.NewScript(exchange), close: func() error { return nil }}
}

// Open returns a store for a URL such as redis://:password@host:6379/0. It connects
// at the first call, not now.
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

// Update implements [signpace.Store] by compare-and-swap, so that a process that
// dies holds no lock.
func (s *Store) Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error {
	keys := []string{keyPrefix + key}
	reply, err := s.script.Run(ctx, s.client, keys).StringSlice()
	for err == nil && len(reply) == 3 {
		seconds, secondsErr := strconv.ParseInt(reply[1], 10, 64)
		micros, microsErr := strconv.ParseInt(reply[2], 10, 64)
		if err = errors.Join(secondsErr, microsErr); err != nil {
			break
		}
		value := change([]byte(reply[0]), time.Unix(seconds, micros*1000))
		if value == nil {
			return nil
		}
		swap := redis.NewCmd(ctx, "eval", exchange, 1, keys[0], reply[0], value, lifetime.Milliseconds())
		if err = s.client.Process(ctx, once{swap}); err == nil {
			reply, err = swap.StringSlice()
		}
	}
	if err != nil {
		return fmt.Errorf("redisstore: %w", err)
	}
	return nil
}

// once keeps go-redis from repeating a swap whose reply was lost. The repeat would
// take our own write for another's, and the change would be made twice.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }
