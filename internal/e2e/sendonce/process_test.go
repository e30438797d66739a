package sendonce_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing/iotest"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

var (
	errKilled = errors.New("the process was killed")
	errReset  = errors.New("connection reset")
)

// process is one life of a program with a client. It is that client's network and its connection
// to the store, so once it is killed nothing more reaches either.
type process struct {
	*history
	name   string
	client *signpace.Client
	life   context.Context
	end    context.CancelFunc
}

func (p *process) dead() bool { return p.life.Err() != nil }

// step is a point at which the delivery's plan may kill the process. It fails if the process is dead.
func (p *process) step(c *call) error {
	if c.steps != nil && c.steps.Add(-1) == 0 {
		p.kill(p)
	}
	if p.dead() {
		return errKilled
	}
	return nil
}

func wait(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	return p.UpdateExpiring(ctx, key, keptByDefault(change))
}

// UpdateExpiring carries an update to the store, and its result back.
func (p *process) UpdateExpiring(ctx context.Context, key string, change expiringChange) (err error) {
	c := callOf(ctx)
	defer func() {
		if err != nil && !p.dead() {
			c.disturbed.Store(true)
			p.note("%s: the store failed: %v", c, err)
		}
	}()
	if err := p.travelToStore(ctx, c); err != nil {
		return err
	}
	if err := p.store.UpdateExpiring(ctx, key, change); err != nil {
		return err
	}
	return p.travelToStore(ctx, c)
}

func (p *process) travelToStore(ctx context.Context, c *call) error {
	least, most := 100*time.Microsecond, 5*time.Millisecond
	if p.store.state() == slow {
		least, most = 100*time.Millisecond, 2*time.Second
	}
	if err := wait(ctx, p.between(least, most)); err != nil {
		return err
	}
	return p.step(c)
}

// fate is what the network and the vendor do with one request.
type fate struct {
	name        string
	there, back time.Duration
	// broken, unless nil, is what the client gets in place of a reply. It gets that after back, so
	// the request may still be on its way.
	broken   error
	lost     bool               // the request never arrives
	cut      bool               // the reply's body breaks off
	scripted signpacetest.Fault // the vendor's error, if it has a StatusCode
}

func (h *history) drawFate() fate {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := h.dice
	f := fate{there: d.between(5*time.Millisecond, 300*time.Millisecond), back: d.between(5*time.Millisecond, 300*time.Millisecond)}
	if !d.chance(h.faultRate) {
		return f
	}
	late := pick(d, d.between(300*time.Millisecond, h.plan.Latest), h.plan.Latest-d.between(time.Millisecond, h.plan.Latest/2))
	switch d.IntN(12) {
	case 0:
		f.name, f.lost, f.broken = "the connection is refused", true, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	case 1:
		f.name, f.lost, f.broken = "the request is lost", true, errReset
	case 2, 3:
		f.name, f.there, f.broken = "the connection breaks, and the request arrives late", late, errReset
	case 4:
		f.name, f.there = "the request is slow", late
	case 5:
		f.name, f.back, f.broken = "the reply is lost", f.there+f.back, errReset
	case 6:
		f.name, f.back = "the reply is slow", d.between(time.Second, 3*time.Minute)
	case 7:
		f.name, f.cut = "the reply is cut short", true
	case 8:
		f.name, f.scripted = "refused", signpacetest.Fault{StatusCode: http.StatusTooManyRequests, RetryAfter: d.between(time.Second, 3*time.Minute)}
	case 9:
		f.name, f.scripted = "an error before the work", signpacetest.Fault{StatusCode: pick(d, 500, 502, 503)}
	case 10:
		f.name, f.scripted = "an error after the work", signpacetest.Fault{StatusCode: pick(d, 500, 502, 504), AfterWork: true}
	case 11:
		f.name, f.scripted = "maintenance", signpacetest.Fault{StatusCode: http.StatusServiceUnavailable, Code: "maintenance"}
	}
	return f
}

// ambiguous reports whether the fault may hide from the client that the vendor did no work.
func (f fate) ambiguous() bool {
	unexplained := f.scripted.StatusCode >= http.StatusInternalServerError && f.scripted.Code == ""
	return unexplained || f.cut || errors.Is(f.broken, errReset) || f.there+f.back >= attemptTimeout
}

// attemptTimeout is how long the client waits for a reply by default.
const attemptTimeout = time.Minute

// RoundTrip carries a request to the vendor. As on a real network, a request that has left goes on
// when its sender gives up or dies.
func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	c := callOf(ctx)
	sent, err := detach(req)
	if err != nil {
		return nil, err
	}
	if err := p.step(c); err != nil {
		return nil, err
	}
	if c.requests.Add(1) == mostRequests+1 {
		p.fail(unbounded, "%s made more than %d requests", c, mostRequests)
		p.kill(p)
	}
	f := p.drawFate()
	if f.ambiguous() && req.Method != http.MethodGet {
		c.disturbed.Store(true)
	}
	replies := make(chan *http.Response, 1)
	if f.lost {
		p.note("%s: %s %s: %s", c, req.Method, p.path(req), f.name)
	} else {
		p.network.Go(func() { replies <- p.deliver(c, sent, f) }) //nolint:bodyclose // the client closes it, if it gets it
	}
	var resp *http.Response
	if f.broken == nil {
		select {
		case resp = <-replies:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := errors.Join(wait(ctx, f.back), p.step(c)); err != nil {
		return nil, err
	}
	if f.cut {
		resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, resp.ContentLength/2), iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return resp, f.broken
}

// detach returns a copy of req that does not depend on its sender.
func detach(req *http.Request) (*http.Request, error) {
	sent := req.WithContext(context.Background())
	if req.Body == nil {
		return sent, nil
	}
	body, err := io.ReadAll(req.Body)
	sent.Body = io.NopCloser(bytes.NewReader(body))
	return sent, errors.Join(err, req.Body.Close())
}

func (h *history) path(req *http.Request) string {
	address, _, _ := strings.Cut(req.URL.String(), "?")
	return strings.TrimPrefix(address, h.vendor.BaseURL())
}

// deliver hands the request to the vendor, and records whether it invited anyone for the call.
func (h *history) deliver(c *call, req *http.Request, f fate) *http.Response {
	time.Sleep(f.there)
	route := h.path(req)
	if f.scripted.StatusCode != 0 {
		f.scripted.Match = req.Method + " " + route
		h.vendor.Inject(f.scripted)
	}
	before := len(h.vendor.Outbox())
	time.AfterFunc(time.Nanosecond, func() { // the mock works at once, but may be slow to answer
		if slices.ContainsFunc(h.vendor.Outbox()[before:], func(m signpacetest.Mail) bool { return m.To == c.invites }) {
			c.mailed.Store(true)
			h.note("%s: %s is invited", c, c.invites)
		}
	})
	resp, err := h.vendor.Transport().RoundTrip(req)
	if err != nil {
		panic(err) // only a fault that breaks the connection fails here, and none is injected
	}
	h.note("%s: %s %s arrives after %v: %d %s", c, req.Method, route, f.there.Round(time.Millisecond), resp.StatusCode, f.name)
	return resp
}
