// Package gate lets a client stop taking new sends, and wait for those that have begun.
package gate

import (
	"context"
	"errors"
	"sync"
)

// ErrClosed is the cause with which a send is turned away.
var ErrClosed = errors.New("shutting down")

// Gate counts the sends that are under way. The zero value is open.
type Gate struct {
	mu     sync.Mutex
	passes map[*Pass]bool // true once the send has begun
	empty  chan struct{}  // nil until Close; closed when the last send has left
}

// Pass is one send's way through a gate.
type Pass struct {
	gate   *Gate
	cancel context.CancelCauseFunc
}

// Enter returns a context that ends with ErrClosed if the gate closes before [Pass.Begin].
// The caller must call [Pass.Leave].
func (g *Gate) Enter(ctx context.Context) (context.Context, *Pass, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil {
		return ctx, nil, ErrClosed
	}
	if g.passes == nil {
		g.passes = map[*Pass]bool{}
	}
	p := &Pass{gate: g}
	ctx, p.cancel = context.WithCancelCause(ctx)
	g.passes[p] = false
	return ctx, p, nil
}

// Begin marks the send as one that may finish. It fails if the gate has closed first.
func (p *Pass) Begin() error {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil && !g.passes[p] {
		return ErrClosed
	}
	g.passes[p] = true
	return nil
}

// Leave ends the send.
func (p *Pass) Leave() {
	p.cancel(nil)
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.passes, p)
	if g.empty != nil && len(g.passes) == 0 {
		close(g.empty)
	}
}

// Close turns away the sends that have not begun, and waits for the others or for ctx.
func (g *Gate) Close(ctx context.Context) error {
	empty := g.shut()
	select {
	case <-empty:
	case <-ctx.Done():
	}
	select {
	case <-empty: // also if ctx has ended, since no send is left
		return nil
	default:
		return ctx.Err()
	}
}

func (g *Gate) shut() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil {
		return g.empty
	}
	g.empty = make(chan struct{})
	for p, begun := range g.passes {
		if !begun {
			p.cancel(ErrClosed)
		}
	}
	if len(g.passes) == 0 {
		close(g.empty)
	}
	return g.empty
}
