package testkit

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Relay stands between a client and a store's server on loopback, so that a test can cut the line.
type Relay struct {
	URL  string      // the server's URL, with the relay's address
	Hung atomic.Bool // while it is set, nothing reaches the server

	lose atomic.Pointer[[]byte]
}

// NewRelay returns a relay to serverURL that lasts as long as the test.
func NewRelay(t *testing.T, serverURL string) *Relay {
	t.Helper()
	parsed, err := url.Parse(serverURL)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := parsed.Host
	parsed.Host = listener.Addr().String()
	r := &Relay{URL: parsed.String()}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			go r.serve(t.Context(), front, server)
		}
	}()
	return r
}

// LoseReply breaks the line once, in place of the next reply that contains text.
func (r *Relay) LoseReply(text string) { r.lose.Store(new([]byte(text))) }

func (r *Relay) serve(ctx context.Context, front net.Conn, server string) {
	defer func() { _ = front.Close() }()
	back, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return
	}
	defer func() { _ = back.Close() }()
	go r.passReplies(front, back)
	buf := make([]byte, 64<<10)
	for n, err := front.Read(buf); err == nil; n, err = front.Read(buf) {
		if !r.Hung.Load() {
			_, _ = back.Write(buf[:n])
		}
	}
}

func (r *Relay) passReplies(front, back net.Conn) {
	defer func() { _ = front.Close() }()
	buf := make([]byte, 64<<10)
	for n, err := back.Read(buf); err == nil; n, err = back.Read(buf) {
		text := r.lose.Load()
		if text != nil && bytes.Contains(buf[:n], *text) {
			r.lose.Store(nil)
			return
		}
		_, _ = front.Write(buf[:n])
	}
}
