package proxy

import (
	"context"
	"errors"
	"net/http"

	"github.com/signpace/signpace"
)

// call is one request on its way through the proxy.
//
// It has two lifetimes. Its waits, for a turn or before a retry, end with Max-Wait or when the proxy
// stops. An attempt that has left ends only if the caller hangs up, because cutting it off would
// leave a write in doubt. sendInTurn sets up the first, and followAttempt the second.
type call struct {
	wishes
	caller context.Context // ends when the caller hangs up or has its reply
	body   *meteredBody

	lastFailure error // of the last attempt; nil before the first
}

type callKey struct{}

func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

// sendInTurn gives the Transport a context that bounds the call's waits.
func (p *Proxy) sendInTurn(r *http.Request) (*http.Response, error) {
	c := callOf(r.Context())
	ctx := signpace.ForAccount(r.Context(), c.account)
	if c.urgent {
		ctx = signpace.Urgent(ctx)
	}
	ctx, endWaits := c.boundWaits(ctx)
	context.AfterFunc(c.caller, endWaits)
	defer context.AfterFunc(p.stopping, endWaits)()
	if err := p.stopping.Err(); err != nil { // AfterFunc would end the waits too late
		return nil, &signpace.Error{Err: err}
	}
	return p.transport.RoundTrip(r.WithContext(ctx))
}

func (c *call) boundWaits(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.maxWait == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, c.maxWait)
}

// followAttempt is the Transport's hook. It frees each attempt from the bounds on waiting, and notes how it ended.
func followAttempt(ctx context.Context, e signpace.Event) context.Context {
	c := callOf(ctx)
	switch e.Kind {
	case signpace.EventAttemptStarted:
		attempt, cancel := context.WithCancel(context.WithoutCancel(ctx))
		context.AfterFunc(c.caller, cancel)
		return attempt
	case signpace.EventAttemptFinished:
		c.lastFailure = e.Err
	}
	return ctx
}

// heldByLimit reports whether only a rate limit has kept the call from being served.
func (c *call) heldByLimit(e *signpace.Error) bool {
	return e.Attempts == 0 || isLimit(e) || isLimit(c.lastFailure)
}

func isLimit(err error) bool {
	return errors.Is(err, signpace.ErrRateLimited) || errors.Is(err, signpace.ErrQuotaExceeded)
}
