package signpace

import (
	"context"
	"errors"
	"sync"
)

// Shutdown stops the client and its tenants' clients from sending envelopes. New sends, and
// those that have not made their first write, fail with [ErrShuttingDown]. Other calls go on.
//
// It returns when the sends that had begun have finished and no token is being renewed, or with ctx's
// error if that ends first. It cancels neither.
func (c *Client) Shutdown(ctx context.Context) error { return c.shutdown(ctx) }

// shutdown waits for the token sources last, since a send that is finishing may ask one.
func (f *family) shutdown(ctx context.Context) error {
	if err := f.sends.close(ctx); err != nil {
		return err
	}
	return f.renewals.close(ctx)
}

// awaited makes Shutdown wait while source runs, because a process that ends then could lose a refresh
// token that works only once. It returns nil for nil.
func (f *family) awaited(source TokenSource) TokenSource {
	if source == nil {
		return nil
	}
	return func(ctx context.Context, rejected string) (string, error) {
		_, pass, err := f.renewals.enter(ctx)
		if err == nil { // reads go on after Shutdown, so the source is asked even if the gate is closed
			context.AfterFunc(ctx, pass.leave) // ctx ends when the source returns, or when its time is up
		}
		return source(ctx, rejected)
	}
}

// errGateClosed is the cause with which a send is turned away.
var errGateClosed = errors.New("shutting down")

// gate counts the sends that are under way, or the token sources that are running. The zero value is open.
type gate struct {
	mu     sync.Mutex
	passes map[*pass]bool // true once the send has begun
	empty  chan struct{}  // nil until close; closed when the last send has left
}

// pass stands for one send, or one run of a token source, from when it enters a gate until it leaves.
type pass struct {
	gate   *gate
	cancel context.CancelCauseFunc
}

// enter returns a context that ends with errGateClosed if the gate closes before pass.begin.
// The caller must call pass.leave.
func (g *gate) enter(ctx context.Context) (context.Context, *pass, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil {
		return ctx, nil, errGateClosed
	}
	if g.passes == nil {
		g.passes = map[*pass]bool{}
	}
	p := &pass{gate: g}
	ctx, p.cancel = context.WithCancelCause(ctx)
	g.passes[p] = false
	return ctx, p, nil
}

// begin marks the send as one that may finish. It fails if the gate has closed first.
func (p *pass) begin() error {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil && !g.passes[p] {
		return errGateClosed
	}
	g.passes[p] = true
	return nil
}

// leave ends the send.
func (p *pass) leave() {
	p.cancel(nil)
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.passes, p)
	if g.empty != nil && len(g.passes) == 0 {
		close(g.empty)
	}
}

// close turns away the sends that have not begun, and waits for the others or for ctx.
func (g *gate) close(ctx context.Context) error {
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

func (g *gate) shut() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.empty != nil {
		return g.empty
	}
	g.empty = make(chan struct{})
	for p, begun := range g.passes {
		if !begun {
			p.cancel(errGateClosed)
		}
	}
	if len(g.passes) == 0 {
		close(g.empty)
	}
	return g.empty
}
