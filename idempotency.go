package signpace

import (
	"context"
	"sync"
)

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
