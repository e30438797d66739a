package signpace_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// These tests hold signpace to what net/http does by itself, mostly over real sockets.

func at(t *testing.T, server *httptest.Server, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	t.Cleanup(server.Close)
	quick := signpace.WithRetryPolicy(signpace.RetryPolicy{MaxBackoff: time.Millisecond})
	return clientOn(t, server.Client().Transport, append([]signpace.Option{signpace.WithBaseURL(server.URL), quick}, opts...)...)
}

// The parts of HTTP/2 that a server needs in order to turn a request down.
const (
	frameHeaders, frameReset, frameSettings, frameGoAway = 1, 3, 4, 7
	flagEndStream, flagAck, flagEndHeaders               = 1, 1, 4
	protocolError, refusedStream                         = 1, 7
	status200, statusLiteral                             = 0x88, 0x08
)

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream), payload...)
}

// bareHTTP2 answers the first request, which is on stream 1, with first, and the others with a 200.
func bareHTTP2(first []byte) (*httptest.Server, *atomic.Int32) {
	var arrivals atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, err := io.CopyN(io.Discard, conn, 24) // the preface
		_, _ = conn.Write(frame(frameSettings, 0, 0))
		for head := make([]byte, 9); err == nil; {
			if _, err = io.ReadFull(conn, head); err != nil {
				return
			}
			_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
			switch kind, flags := head[3], head[4]; {
			case kind == frameSettings && flags == 0:
				_, _ = conn.Write(frame(frameSettings, flagAck, 0))
			case kind > frameHeaders || flags&flagEndStream == 0:
			case arrivals.Add(1) == 1:
				_, _ = conn.Write(first)
			default:
				_, _ = conn.Write(frame(frameHeaders, flagEndStream|flagEndHeaders, binary.BigEndian.Uint32(head[5:]), status200))
			}
		}
	}}
	server.StartTLS()
	return server, &arrivals
}

func TestHTTP2DoesNotResendAWriteThatMayHaveRun(t *testing.T) {
	reset := frame(frameReset, 0, 1, 0, 0, 0, protocolError)
	earlyHints := frame(frameHeaders, flagEndHeaders, 1, statusLiteral, 3, '1', '0', '3')
	for _, first := range [][]byte{reset, slices.Concat(earlyHints, reset)} {
		for _, body := range []any{nil, "body"} {
			server, arrivals := bareHTTP2(first)
			err := at(t, server).Do(t.Context(), http.MethodPost, "/x", body, nil)
			require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
			require.NotErrorIs(t, err, context.Canceled, "the caller cancelled nothing")
			assert.EqualValues(t, 1, arrivals.Load())
		}
	}
}

func TestAWriteThatHTTP2DidNotProcessIsSentAgain(t *testing.T) {
	for _, first := range [][]byte{frame(frameReset, 0, 1, 0, 0, 0, refusedStream), frame(frameGoAway, 0, 0, make([]byte, 8)...)} {
		server, arrivals := bareHTTP2(first)
		require.NoError(t, at(t, server).Do(t.Context(), http.MethodPost, "/x", "body", nil))
		assert.EqualValues(t, 2, arrivals.Load())
	}
}

func TestAKeyedWriteThatNetHTTPResendsStaysInDoubt(t *testing.T) {
	var writes atomic.Int32
	client := at(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		if writes.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusTooManyRequests)
	})), testkit.Retries(signpace.NoRetries))
	require.NoError(t, testkit.Read(t.Context(), client))
	assert.ErrorIs(t, client.Envelopes.Resend(t.Context(), "d1", "r1"), signpace.ErrOutcomeUnknown)
}

func TestATransportsOwnRequestIsNoResend(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	withToken := testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		token, _ := http.NewRequestWithContext(req.Context(), http.MethodPost, server.URL+"/token", nil)
		if resp, err := server.Client().Do(token); err != nil || resp.Body.Close() != nil {
			return nil, assert.AnError
		}
		return server.Client().Transport.RoundTrip(req)
	})
	assert.NoError(t, at(t, server, signpace.WithHTTPClient(&http.Client{Transport: withToken})).Do(t.Context(), http.MethodPost, "/x", nil, nil))
}

func TestAWriteThatGotNoConnectionIsNotInDoubt(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		for name, dial := range map[string]func(context.Context, string, string) (net.Conn, error){
			"a broken handshake": func(context.Context, string, string) (net.Conn, error) {
				ours, theirs := net.Pipe()
				return ours, theirs.Close()
			},
			"a dial that outlasts the attempt": func(context.Context, string, string) (net.Conn, error) {
				<-t.Context().Done()
				return nil, io.EOF
			},
		} {
			client := testkit.Script().Client(t, testkit.OwnProvider{}, signpace.WithBaseURL("https://api.invalid"),
				signpace.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: dial}, Timeout: 50 * time.Millisecond}),
				signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: 1, MaxBackoff: time.Millisecond}))
			e := testkit.Failure(t, client.Do(t.Context(), http.MethodPost, "/x", "body", nil))
			assert.Equal(t, []any{false, 2}, []any{e.OutcomeUnknown, e.Attempts}, name)
		}
	})
}

func TestARetryCarriesTheJarsCookiesOnce(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
			return testkit.Reply(503, "", fmt.Sprint("Set-Cookie: node=", n))
		})
		jar, err := cookiejar.New(nil)
		require.NoError(t, err)
		require.Error(t, testkit.Read(t.Context(), s.Client(t, testkit.OwnProvider{}, signpace.WithHTTPClient(&http.Client{Transport: s, Jar: jar}))))
		assert.Equal(t, []string{"node=4"}, s.Seen()[5].Header["Cookie"])
	})
}

// watched counts the times that it is closed.
type watched struct {
	io.Reader
	closes *atomic.Int32
}

func (w watched) Close() error {
	w.closes.Add(1)
	return nil
}

func TestATransportPassesOnAnyRedirectUntouched(t *testing.T) {
	for _, a := range []testkit.Answer{testkit.Reply(307, "moved", "Location: /b"), testkit.Reply(303, "moved", "Location: /100%")} {
		var opens, closes atomic.Int32
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, testkit.StubURL, nil)
		req.GetBody = func() (io.ReadCloser, error) {
			opens.Add(1)
			return watched{strings.NewReader("body"), &closes}, nil
		}
		req.Body, _ = req.GetBody()
		resp, err := testkit.Script(a).Transport(t).RoundTrip(req)
		require.NoError(t, err)
		body, _ := io.ReadAll(resp.Body)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, []any{a.Status, "moved", int32(1), int32(1)}, []any{resp.StatusCode, string(body), opens.Load(), closes.Load()})
	}
}

func TestATransportGivesUpOnAStalledBodyWithItsContext(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stalled, _ := io.Pipe()
		_, err := testkit.Script().Transport(t).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPost, testkit.StubURL, stalled)) //nolint:bodyclose // there is no reply
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAStalledFileEndsWithItsContext(t *testing.T) {
	for _, stalls := range []int32{1, 2} { // at the check, and in the upload
		for _, http2 := range []bool{false, true} {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
			server.EnableHTTP2 = http2
			server.StartTLS()
			ctx, cancel := context.WithCancel(t.Context())
			var opens atomic.Int32
			params := testkit.Offer(testkit.Signer)
			params.Files[0].Open = func() (io.ReadCloser, error) {
				if opens.Add(1) < stalls {
					return io.NopCloser(strings.NewReader("%PDF-")), nil
				}
				stalled, w := io.Pipe()
				go func() {
					_, _ = io.WriteString(w, "%")
					cancel()
				}()
				return stalled, nil
			}
			client := at(t, server)
			_, err := client.Envelopes.Send(ctx, params)
			cancel()
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorIs(t, err, signpace.ErrInvalidRequest)
			assert.Zero(t, client.RateLimits()[0].InFlight)
		}
	}
}

func TestATransportLetsAWriteSwitchProtocols(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, conn, 4)
	}))
	defer server.Close()
	transport, err := signpace.NewTransport(server.Client().Transport)
	require.NoError(t, err)
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := transport.RoundTrip(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	conn, writable := resp.Body.(io.Writer)
	require.True(t, writable)
	_, _ = io.WriteString(conn, "ping")
	echo, _ := io.ReadAll(resp.Body)
	assert.Equal(t, "ping", string(echo))
}

// A transport may answer before it has read the body, and go on reading afterwards.
func TestAFileIsLeftAloneOnceItsSendHasReturned(t *testing.T) {
	var upload io.Reader
	client := clientOn(t, testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		upload = req.Body
		return &http.Response{StatusCode: http.StatusUnauthorized}, nil
	}))
	var closes atomic.Int32
	params := testkit.Offer(testkit.Signer)
	params.Files[0].Open = func() (io.ReadCloser, error) { return watched{strings.NewReader("%PDF-"), &closes}, nil }
	_, err := client.Envelopes.Send(t.Context(), params)
	require.ErrorIs(t, err, signpace.ErrUnauthorized)
	assert.EqualValues(t, 2, closes.Load(), "after the check and after the attempt")
	_, err = io.ReadAll(upload)
	assert.Error(t, err)
}

func TestRetriesLeakNoConnections(t *testing.T) {
	var requests, connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("RateLimit-Remaining", "100000")
		if requests.Add(1)%2 == 1 {
			http.Error(w, strings.Repeat("x", 8<<10), http.StatusServiceUnavailable)
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	quick := signpace.WithRetryPolicy(signpace.RetryPolicy{MinBackoff: time.Microsecond})
	client, err := signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(server.URL), signpace.WithHTTPClient(server.Client()), quick)
	require.NoError(t, err)
	transport, err := signpace.NewTransport(server.Client().Transport, quick)
	require.NoError(t, err)
	for range 200 {
		require.NoError(t, testkit.Read(t.Context(), client))
		require.Equal(t, http.StatusOK, testkit.Through(t, transport, http.MethodGet, server.URL, nil))
	}
	assert.EqualValues(t, 800, requests.Load())
	assert.LessOrEqual(t, connections.Load(), int32(3))
}

// net/http resends a keyed request by itself when a reused connection dies, if it can rewind the body.
func TestNoAttemptIsHiddenFromThePacer(t *testing.T) {
	client, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true}, testkit.Retries(signpace.NoRetries))
	testkit.Send(t, client, testkit.Offer(testkit.Signer))
	vendor.Inject(signpacetest.Fault{LoseReply: true})
	_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
	require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
	assert.Equal(t, 2, vendor.Stats().Requests)
}

func TestNoWriteCanBeRewoundByNetHTTP(t *testing.T) {
	s := testkit.NewStub(func(_ int, req *http.Request) testkit.Answer {
		assert.Nil(t, req.GetBody, "HTTP/2 resends a request that has it after some stream errors")
		return testkit.Success()
	})
	assert.NoError(t, s.Client(t, documenso.New()).Do(t.Context(), http.MethodPost, "/envelope/distribute", struct{}{}, nil))
}

func TestAFailedRedialDoesNotHideAWriteThatArrived(t *testing.T) {
	var server *httptest.Server
	server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			_ = server.Listener.Close()
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	client, err := signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(server.URL), signpace.WithHTTPClient(server.Client()), testkit.Retries(signpace.NoRetries))
	require.NoError(t, err)
	require.NoError(t, testkit.Read(t.Context(), client))
	assert.ErrorIs(t, client.Envelopes.Resend(t.Context(), "d1", "r1"), signpace.ErrOutcomeUnknown)
}

// deadConn fails one write when dead is set, like a connection that was reset while idle.
type deadConn struct {
	net.Conn
	dead *atomic.Bool
}

func (c deadConn) Write(p []byte) (int, error) {
	if c.dead.Swap(false) {
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	return c.Conn.Write(p)
}

func TestAWriteOnADeadKeptAliveConnectionIsSentAgain(t *testing.T) {
	var writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			writes.Add(1)
		}
	}))
	defer server.Close()
	var dead atomic.Bool
	base := &http.Transport{MaxConnsPerHost: 1, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return deadConn{conn, &dead}, err
	}}
	defer base.CloseIdleConnections()
	client := must(signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(server.URL), signpace.WithHTTPClient(&http.Client{Transport: base}),
		signpace.WithRetryPolicy(signpace.RetryPolicy{MaxBackoff: time.Millisecond})))
	for _, body := range []string{"small", strings.Repeat("large", 20_000)} {
		require.NoError(t, testkit.Read(t.Context(), client))
		dead.Store(true)
		var how signpace.Reply
		require.NoError(t, client.Do(t.Context(), http.MethodPost, "/unkeyed", body, nil, signpace.WithReply(&how)), len(body))
		assert.Equal(t, 2, how.Requests)
		assert.EqualValues(t, 1, writes.Swap(0))
	}
}
