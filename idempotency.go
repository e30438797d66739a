package signpace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/signpace/signpace/internal/address"
)

// digest returns 32 hexadecimal digits that stand for parts.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// content is what a send's fingerprint covers. Vendors store fingerprints, so an
// entry must never be renamed, and a new one must be absent when it is not used.
type content map[string]string

func (c content) add(name, value string) {
	if value != "" {
		c[name] = value
	}
}

func (c content) addPerson(prefix, email, name string) {
	c.add(prefix+".email", address.Fold(email))
	c.add(prefix+".name", name)
}

func (c content) addExtra(name, field string, extra map[string]any) error {
	if len(extra) == 0 {
		return nil
	}
	encoded, err := json.Marshal(extra)
	if err != nil {
		return &Error{Kind: ErrInvalidRequest, Field: field, Err: err}
	}
	c[name] = string(encoded)
	return nil
}

func (c content) fingerprint() string {
	sorted, _ := json.Marshal(c) // a map of strings always encodes
	return digest(string(sorted))
}

// keyLocks makes the sends that share a key run one after the other.
type keyLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

func (k *keyLocks) lock(ctx context.Context, key string) (unlock func(), err error) {
	for {
		k.mu.Lock()
		released, taken := k.held[key]
		if !taken {
			released = make(chan struct{})
			if k.held == nil {
				k.held = map[string]chan struct{}{}
			}
			k.held[key] = released
			k.mu.Unlock()
			return func() {
				k.mu.Lock()
				defer k.mu.Unlock()
				delete(k.held, key)
				close(released)
			}, nil
		}
		k.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// sendOnce runs a provider's send, alone among those with its key.
func (c *Call) sendOnce(ctx context.Context, what content, send func() (*Envelope, error)) (*Envelope, error) {
	c.fingerprint = what.fingerprint()
	if c.keyGiven && !c.checkOnly {
		unlock, err := c.client.keys.lock(ctx, c.key)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	env, err := send()
	if err != nil {
		return nil, err
	}
	env.IdempotencyKey = c.key
	return env, nil
}
