package roundtrip

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	// pingAfter is how long a connection may be silent before net/http pings it. net/http
	// closes the connection if no answer comes within another 15 seconds.
	pingAfter = 15 * time.Second
	// retireTime bounds retire, which otherwise waits for nothing.
	retireTime = 100 * time.Millisecond
)

// WithPings returns a copy of transport that pings silent HTTP/2 connections, and so fails the
// requests on a dead one even if they have no timeout. It returns transport itself if that is
// not an [*http.Transport], does not speak HTTP/2, or pings already.
func WithPings(transport http.RoundTripper) http.RoundTripper {
	original, ok := transport.(*http.Transport)
	if !ok || original.HTTP2 != nil && original.HTTP2.SendPingTimeout != 0 {
		return transport
	}
	pinging := original.Clone() // also makes the original settle which protocols it speaks
	if original.TLSNextProto["h2"] == nil {
		return transport
	}
	pinging.ForceAttemptHTTP2 = true // the copy has a TLS configuration, which would turn HTTP/2 off
	pinging.HTTP2 = cmp.Or(pinging.HTTP2, &http.HTTP2Config{})
	pinging.HTTP2.SendPingTimeout = pingAfter
	return pinging
}

// connection is the HTTP/2 connection that an attempt uses, if any. net/http closes an HTTP/1
// connection when a request on it times out, but keeps using an HTTP/2 one, which may be dead.
type connection struct {
	transport http.RoundTripper
	url       *url.URL
	conn      atomic.Pointer[tls.Conn]
}

// watch returns a context that tells c which connection the request gets.
func (c *connection) watch(ctx context.Context, transport http.RoundTripper, target *url.URL) context.Context {
	if target.Scheme != "https" {
		return ctx
	}
	c.transport, c.url = transport, target
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		secure, _ := info.Conn.(*tls.Conn)
		c.conn.Store(secure)
	}})
}

// retire makes net/http put no more requests on the connection, and close it once those in
// flight have ended. Closing it here would fail them, though it may only have been slow.
//
// net/http has no call for this, but it retires the connection on which it puts a request that
// has Close set. It does so before it checks the headers, so a header that HTTP/2 forbids keeps
// that request from being sent. This works through any transport that wraps net/http's.
func (c *connection) retire() {
	conn := c.conn.Swap(nil)
	if conn == nil || !speaksHTTP2(conn) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), retireTime)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if info.Conn != net.Conn(conn) {
			cancel()
		}
	}})
	unsendable := &http.Request{
		Method: http.MethodHead,
		URL:    &url.URL{Scheme: c.url.Scheme, Host: c.url.Host, Path: "/"},
		Header: http.Header{"Transfer-Encoding": {"identity"}},
		Close:  true,
	}
	resp, _ := c.transport.RoundTrip(unsendable.WithContext(ctx))
	if resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
}

// timedOut reports whether the context's deadline, or a timeout of the transport's, caused err.
func timedOut(ctx context.Context, err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() || errors.Is(ended(ctx), context.DeadlineExceeded)
}
