// Package proxy is a reverse proxy that paces the calls to one API with a [signpace.Transport].
// It logs nothing, since any part of a request may hold a credential.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/signpace/signpace"
)

// Config describes a [Proxy].
type Config struct {
	Target *url.URL // from [ParseTarget]
	// AnyHost accepts every Host header. Without it the proxy accepts only names of loopback, so that
	// a web page can't reach it by pointing its own name at 127.0.0.1.
	AnyHost bool
	Limits  Limits
	Options []signpace.Option // for the Transport
	Base    http.RoundTripper // sends to the target; nil means over the network
}

// Limits bound what callers can make the proxy hold. A zero field takes its default.
type Limits struct {
	Calls     int64 // waiting or in flight: 10,000
	BodyBytes int64 // of one request: 1 GiB
	HeldBytes int64 // of all the bodies, counting the part of each that is kept in memory: 256 MiB
}

// Proxy is an [http.Handler] that forwards each request to the target when its turn comes.
type Proxy struct {
	cfg       Config
	transport *signpace.Transport
	reverse   httputil.ReverseProxy

	stopping context.Context // ends with Stop
	stop     context.CancelFunc

	calls, heldBytes atomic.Int64
}

// ParseTarget checks the URL of an API. Its errors don't quote the URL, which may hold a credential.
func ParseTarget(text string) (*url.URL, error) {
	target, err := url.Parse(text)
	switch {
	case err != nil, target.Scheme != "http" && target.Scheme != "https", target.Hostname() == "":
		return nil, errors.New("want a URL such as https://api.example.com/v1")
	case target.User != nil, target.RawQuery != "", target.Fragment != "":
		return nil, errors.New("the URL may have no user, password, query or fragment; each caller sends its own credential")
	}
	return target, nil
}

// New returns a Proxy. Call [Proxy.Stop] when the server begins to shut down.
func New(cfg Config) (*Proxy, error) {
	cfg.Limits = Limits{
		Calls:     cmp.Or(cfg.Limits.Calls, 10_000),
		BodyBytes: cmp.Or(cfg.Limits.BodyBytes, 1<<30),
		HeldBytes: cmp.Or(cfg.Limits.HeldBytes, 256<<20),
	}
	if cfg.Base == nil {
		cfg.Base = networkTransport()
	}
	transport, err := signpace.NewTransport(cfg.Base, slices.Concat(cfg.Options, []signpace.Option{signpace.WithContextHook(followAttempt)})...)
	if err != nil {
		return nil, err
	}
	p := &Proxy{cfg: cfg, transport: transport}
	p.stopping, p.stop = context.WithCancel(context.Background())
	p.reverse = httputil.ReverseProxy{
		Rewrite:       p.rewrite,
		Transport:     roundTripFunc(p.sendInTurn),
		FlushInterval: -1,
		ModifyResponse: func(resp *http.Response) error {
			resp.Header.Del(errorHeader) // it marks the proxy's own replies
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { p.explain(callOf(r.Context()), err).write(w) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	return p, nil
}

func networkTransport() *http.Transport {
	base := http.DefaultTransport.(*http.Transport).Clone() //nolint:forcetypeassert // the command never replaces it
	base.DisableCompression = true                          // the caller and the server agree on the encoding
	base.MaxIdleConnsPerHost = base.MaxIdleConns            // there is only one host
	return base
}

// Stop turns away the calls that are waiting, and all later ones. Calls in flight go on.
func (p *Proxy) Stop() {
	p.stop()
	p.transport.CloseIdleConnections()
}

// ServeHTTP implements [http.Handler].
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !p.cfg.AnyHost && !namesLoopback(r.Host) {
		failure{http.StatusForbidden, "foreign-host", "the Host header must be localhost or a loopback address", 0}.write(w)
		return
	}
	if err := checkTarget(r); err != nil {
		badRequest(err).write(w)
		return
	}
	if r.URL.Path == BudgetsPath {
		p.showBudgets(w)
		return
	}
	wishes, err := readWishes(r.Header)
	if err != nil {
		badRequest(err).write(w)
		return
	}
	calls := p.calls.Add(1)
	defer p.calls.Add(-1)
	if calls > p.cfg.Limits.Calls {
		queueFull(fmt.Sprintf("the proxy already has %d calls", p.cfg.Limits.Calls)).write(w)
		return
	}
	p.forward(w, r, wishes)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, wishes wishes) {
	c := &call{wishes: wishes, caller: r.Context()}
	r = r.WithContext(context.WithValue(r.Context(), callKey{}, c))
	c.body = &meteredBody{source: r.Body, limits: p.cfg.Limits, allHeld: &p.heldBytes}
	defer c.body.release()
	if err := c.body.attach(w, r); err != nil {
		w.Header().Set("Connection", "close") // or net/http would read on before it replies
		bodyFailure(err, p.cfg.Limits).write(w)
		return
	}
	w.Header()["Content-Type"] = nil // so that net/http does not guess one where the server gave none
	p.reverse.ServeHTTP(w, r)
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(p.cfg.Target)
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops the parameters that Go can't parse
	// Expect has been answered, because the proxy has begun to read the body.
	for _, name := range []string{urgentHeader, accountHeader, maxWaitHeader, "Expect"} {
		r.Out.Header.Del(name)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
