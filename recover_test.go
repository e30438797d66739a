package signpace_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

// pipeNet joins a real net/http server and transport in memory, so that time can be virtual.
type pipeNet struct {
	transport *http.Transport
	accepted  chan net.Conn
	closing   sync.Once
	dials     atomic.Int32
	silenced  atomic.Int32 // connections up to this number lose what the server writes
}

const pipeURL = "https://127.0.0.1:1"

func newPipeNet(t *testing.T, http2 bool, handler http.HandlerFunc) *pipeNet {
	t.Helper()
	n := &pipeNet{accepted: make(chan net.Conn)}
	server := &httptest.Server{Listener: n, EnableHTTP2: http2, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Hour}}
	server.TLS = &tls.Config{SessionTicketsDisabled: true}
	server.StartTLS()
	n.transport = server.Client().Transport.(*http.Transport)
	n.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		n.accepted <- lossyConn{far, n, n.dials.Add(1)}
		return near, nil
	}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		time.Sleep(time.Minute) // for net/http's own timers
	})
	return n
}

func (n *pipeNet) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func (n *pipeNet) Close() error {
	n.closing.Do(func() { close(n.accepted) })
	return nil
}

func (n *pipeNet) Accept() (net.Conn, error) {
	if conn, ok := <-n.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

type lossyConn struct {
	net.Conn
	network *pipeNet
	number  int32
}

func (c lossyConn) Write(p []byte) (int, error) {
	if c.number <= c.network.silenced.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// wrapped hides that a transport is net/http's, as a tracing or signing one does.
type wrapped struct{ http.RoundTripper }

func TestASilentHTTP2ConnectionIsReplaced(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		synctest.Test(t, func(t *testing.T) {
			var arrivals atomic.Int32
			n := newPipeNet(t, true, func(http.ResponseWriter, *http.Request) { arrivals.Add(1) })
			client := clientOn(t, wrapped{n.transport}, signpace.WithBaseURL(pipeURL))
			require.NoError(t, client.Do(t.Context(), http.MethodGet, "/x", nil, nil))
			n.silenced.Store(1)
			err := client.Do(t.Context(), method, "/x", nil, nil)
			if method == http.MethodPost {
				require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
				err = client.Do(t.Context(), method, "/y", nil, nil)
			}
			require.NoError(t, err)
			assert.EqualValues(t, 2, n.dials.Load())
			assert.EqualValues(t, 3, arrivals.Load())
		})
	}
}

func TestATransportReplacesASilentHTTP2Connection(t *testing.T) {
	for _, base := range []func(*http.Transport) http.RoundTripper{
		func(plain *http.Transport) http.RoundTripper { return plain },
		func(plain *http.Transport) http.RoundTripper {
			plain.ResponseHeaderTimeout = 10 * time.Second
			return wrapped{plain}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newPipeNet(t, true, func(http.ResponseWriter, *http.Request) {})
			client := &http.Client{Transport: must(signpace.NewTransport(base(n.transport))), Timeout: 45 * time.Second}
			for range 2 {
				resp, err := client.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, pipeURL, nil)))
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
				assert.Equal(t, 2, resp.ProtoMajor)
				n.silenced.Store(1)
			}
			assert.EqualValues(t, 2, n.dials.Load())
		})
	}
}

func TestASlowRequestDoesNotFailOthersOnItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newPipeNet(t, true, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hangs" {
				<-r.Context().Done()
			}
			time.Sleep(50 * time.Second)
		})
		client := clientOn(t, n.transport, signpace.WithBaseURL(pipeURL))
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/x", nil, nil))
		hung := make(chan error, 1)
		go func() { hung <- client.Do(t.Context(), http.MethodPost, "/hangs", nil, nil) }()
		time.Sleep(30 * time.Second)
		require.NoError(t, client.Do(t.Context(), http.MethodPost, "/x", nil, nil))
		require.ErrorIs(t, <-hung, signpace.ErrOutcomeUnknown)
		assert.EqualValues(t, 1, n.dials.Load())
	})
}

func TestACutDownloadIsFetchedAgainAndNeverSpliced(t *testing.T) {
	first := "%PDF-" + strings.Repeat("a", 9000)
	half := first[:4000]
	reset := func(*http.Request) { panic(http.ErrAbortHandler) }
	stall := func(r *http.Request) { <-r.Context().Done() }
	for _, http2 := range []bool{false, true} {
		for _, cut := range []func(*http.Request){reset, stall} {
			for _, second := range []string{first, "%PDF-" + strings.Repeat("b", 9000), first[:100]} {
				synctest.Test(t, func(t *testing.T) {
					var arrivals atomic.Int32
					n := newPipeNet(t, http2, func(w http.ResponseWriter, r *http.Request) {
						if arrivals.Add(1)%2 == 0 {
							_, _ = io.WriteString(w, second)
							return
						}
						_, _ = io.WriteString(w, half)
						_ = http.NewResponseController(w).Flush()
						time.Sleep(time.Second)
						cut(r)
					})
					client := clientOn(t, n.transport, signpace.WithBaseURL(pipeURL))
					path := filepath.Join(t.TempDir(), "signed.pdf")
					require.NoError(t, client.Envelopes.Save(t.Context(), "d1", path))
					assert.Equal(t, second, string(must(os.ReadFile(path))), "HTTP/2: %v", http2)
					assert.Len(t, must(os.ReadDir(filepath.Dir(path))), 1)

					var got strings.Builder
					err := client.Envelopes.Download(t.Context(), "d1", &got)
					if second == first {
						require.NoError(t, err)
						assert.Equal(t, first, got.String())
					} else {
						require.ErrorContains(t, err, "a different file")
						assert.Equal(t, half, got.String())
					}
				})
			}
		}
	}
}
