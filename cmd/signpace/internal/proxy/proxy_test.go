package proxy_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/cmd/signpace/internal/proxy"
)

// These tests use sockets, and so the real clock.

// rig is a proxy in front of an API whose base path is /v1.
type rig struct {
	t        *testing.T
	proxy    *proxy.Proxy
	front    *httptest.Server
	api      *httptest.Server
	requests atomic.Int64 // that reached the API
}

func newRig(t *testing.T, cfg proxy.Config, api http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{t: t}
	r.api = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		api(w, req)
	}))
	t.Cleanup(r.api.Close)
	var err error
	cfg.Target, err = proxy.ParseTarget(r.api.URL + "/v1")
	require.NoError(t, err)
	cfg.Options = append(cfg.Options, signpace.WithRetryPolicy(signpace.RetryPolicy{MinBackoff: time.Millisecond}))
	r.proxy, err = proxy.New(cfg)
	require.NoError(t, err)
	r.front = httptest.NewServer(r.proxy)
	t.Cleanup(r.front.Close)
	t.Cleanup(r.proxy.Stop)
	return r
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) own() string { return r.header.Get("Signpace-Error") }

// raw sends the request line and the headers exactly as they are given. A failure has status zero.
func (r *rig) raw(head, body string) reply {
	conn := r.dial()
	if !strings.Contains(head, "\nHost:") {
		head += "\nHost: localhost"
	}
	line, headers, _ := strings.Cut(head, "\n")
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n%s", line, strings.ReplaceAll(headers, "\n", "\r\n"), body)
	if err != nil {
		return reply{body: err.Error()}
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{resp.StatusCode, resp.Header, string(text)}
}

func (r *rig) dial() net.Conn {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.front.Listener.Addr().String())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	return conn
}

func (r *rig) start(head string) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- r.raw(head, "") }()
	return done
}

type budgets struct {
	Calls   int
	Budgets []struct{ Account, Limit, Remaining, Waiting int }
}

func (r *rig) budgets() (b budgets) {
	assert.NoError(r.t, json.Unmarshal([]byte(r.raw("GET "+proxy.BudgetsPath, "").body), &b))
	return b
}

func (r *rig) awaitWaiting(calls int) {
	require.Eventually(r.t, func() bool {
		for _, b := range r.budgets().Budgets {
			if b.Waiting == calls {
				return true
			}
		}
		return false
	}, 10*time.Second, 5*time.Millisecond)
}

// spent answers with a limit of one call a minute, which that call has used.
func spent(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-RateLimit-Limit", "1")
	w.Header().Set("X-RateLimit-Remaining", "0")
	w.Header().Set("X-RateLimit-Reset", "60")
}

func TestACallPassesUnchanged(t *testing.T) {
	r := newRig(t, proxy.Config{}, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		assert.Equal(t, "PUT /v1/a%2Fb?x=1;y=%zz hello", req.Method+" "+req.RequestURI+" "+string(body))
		assert.Equal(t, http.Header{"Authorization": {"Bearer k"}, "Content-Length": {"5"}}, req.Header)
		w.Header().Set("Signpace-Error", "forged")
		w.Header()["Content-Type"] = nil
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, "<html>")
	})
	got := r.raw("PUT /a%2Fb?x=1;y=%zz\nAuthorization: Bearer k\nContent-Length: 5\nsignpace-urgent: true\nSignpace-Account: a\nSignpace-Max-Wait: 9", "hello")
	assert.Equal(t, http.StatusCreated, got.status)
	assert.Equal(t, "<html>", got.body)
	assert.Empty(t, got.own())
	assert.Empty(t, got.header.Get("Content-Type"))
}

func TestBadRequestsNameTheCauseAndAreNotForwarded(t *testing.T) {
	r := newRig(t, proxy.Config{Limits: proxy.Limits{BodyBytes: 10, HeldBytes: 5}}, spent)
	api := r.api.Listener.Addr().String()
	for _, c := range []struct {
		head, body string
		status     int
		cause      string
	}{
		{"GET http://" + api + "/admin", "", 400, "forward proxy"},
		{"CONNECT " + api, "", 400, "forward proxy"},
		{"GET //" + api + "/admin", "", 400, "two slashes"},
		{"GET /../admin", "", 400, "segment"},
		{"GET /%2e%2E/admin", "", 400, "segment"},
		{"GET /a%2f..%2f..%2fadmin", "", 400, "segment"},
		{"GET /..%5cadmin", "", 400, "segment"},
		{"GET /..;x/admin", "", 400, "segment"},
		{"GET /\nHost: rebound.example", "", 403, "Host header"},
		{"GET /\nSignpace-Urgent: very", "", 400, "Signpace-Urgent must be true or false"},
		{"GET /\nSignpace-Max-Wait: -1", "", 400, "Signpace-Max-Wait must be seconds"},
		{"GET /\nSignpace-Max-Wait: NaN", "", 400, "Signpace-Max-Wait must be seconds"},
		{"GET /\nSignpace-Account: a\nSignpace-Account: b", "", 400, "Signpace-Account must be given once"},
		{"GET /\nSignpace-Wait: 1", "", 400, "Signpace-Wait is not one of"},
		{"POST /\nContent-Length: 11", "", 413, "10 bytes at most"},
		{"POST /\nTransfer-Encoding: chunked", "b\r\nhello world\r\n0\r\n\r\n", 413, "10 bytes at most"},
		{"POST /\nContent-Length: 6", "123456", 429, "5 bytes of bodies"},
	} {
		got := r.raw(c.head, c.body)
		assert.Equal(t, c.status, got.status, c.head)
		assert.Contains(t, got.body, c.cause, c.head)
		assert.NotEmpty(t, got.own(), c.head)
	}
	assert.Zero(t, r.requests.Load())
	assert.Equal(t, 200, r.raw("POST /\nContent-Length: 5", "12345").status, "refused bodies give their room back")
}

func TestARedirectIsHandedToTheCaller(t *testing.T) {
	r := newRig(t, proxy.Config{}, func(w http.ResponseWriter, req *http.Request) { http.Redirect(w, req, "/admin", http.StatusFound) })
	got := r.raw("GET /a", "")
	assert.Equal(t, http.StatusFound, got.status)
	assert.Equal(t, "/admin", got.header.Get("Location"))
	assert.EqualValues(t, 1, r.requests.Load())
}

func TestEachCredentialOrNamedAccountHasABudget(t *testing.T) {
	r := newRig(t, proxy.Config{}, spent)
	get := func(headers string) reply { return r.raw("GET /\nSignpace-Max-Wait: 5\n"+headers, "") }
	assert.Equal(t, 200, get("Authorization: Bearer secret1").status)
	assert.Equal(t, 200, get("Authorization: Bearer secret2").status)
	assert.Equal(t, 200, get("Authorization: Bearer secret3\nSignpace-Account: secret").status)
	for _, headers := range []string{"Authorization: Bearer secret1", "Authorization: Bearer secret4\nSignpace-Account: secret"} {
		got := get(headers)
		assert.Equal(t, 429, got.status)
		assert.Equal(t, "no-turn", got.own())
		assert.Contains(t, got.body, "nothing was sent")
		seconds, _ := strconv.Atoi(got.header.Get("Retry-After"))
		assert.InDelta(t, 60, seconds, 20)
	}
	assert.EqualValues(t, 3, r.requests.Load())
	shown := r.budgets().Budgets
	require.Len(t, shown, 3)
	for i, b := range shown {
		assert.Equal(t, [3]int{i + 1, 1, 0}, [3]int{b.Account, b.Limit, b.Remaining})
	}
	assert.NotContains(t, r.raw("GET "+proxy.BudgetsPath, "").body, "secret")
}

func TestStopFinishesCallsInFlightAndTurnsAwayThoseWaiting(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	r := newRig(t, proxy.Config{Limits: proxy.Limits{Calls: 2}}, func(w http.ResponseWriter, req *http.Request) {
		spent(w, req)
		if req.Method == http.MethodPost {
			close(arrived)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
	})
	r.raw("GET /", "")
	// A call still counts for a moment after its caller has the reply.
	require.Eventually(t, func() bool { return r.budgets().Calls == 0 }, 10*time.Second, time.Millisecond)
	inFlight := r.start("POST /\nSignpace-Account: other")
	<-arrived
	waiting := r.start("GET /")
	r.awaitWaiting(1)

	full := r.raw("GET /", "")
	assert.Equal(t, "429 queue-full 1", fmt.Sprint(full.status, " ", full.own(), " ", full.header.Get("Retry-After")))

	r.proxy.Stop()
	for _, got := range []reply{<-waiting, r.raw("GET /\nSignpace-Account: late", "")} {
		assert.Equal(t, 503, got.status)
		assert.Equal(t, "stopping", got.own())
		assert.Contains(t, got.body, "nothing was sent")
	}
	close(release)
	assert.Equal(t, 200, (<-inFlight).status)
	assert.EqualValues(t, 2, r.requests.Load())
}

func TestAWriteIsRepeatedOnlyWhereThatIsSafe(t *testing.T) {
	hangUp := func(http.ResponseWriter) { panic(http.ErrAbortHandler) }
	status := func(code int) func(http.ResponseWriter) { return func(w http.ResponseWriter) { w.WriteHeader(code) } }
	for name, c := range map[string]struct {
		first            func(http.ResponseWriter)
		header, own      string
		status, requests int
	}{
		"a lost reply":            {hangUp, "", "outcome-unknown", 502, 1},
		"a 500":                   {status(500), "", "", 500, 1},
		"a refusal":               {status(429), "", "", 200, 2},
		"a lost reply with a key": {hangUp, "\nIdempotency-Key: k", "", 200, 2},
	} {
		t.Run(name, func(t *testing.T) {
			var seen atomic.Bool
			r := newRig(t, proxy.Config{}, func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				assert.Equal(t, "hello", string(body))
				if !seen.Swap(true) {
					c.first(w)
				}
			})
			got := r.raw("POST /?api_key=secret\nContent-Length: 5"+c.header, "hello")
			assert.Equal(t, c.status, got.status)
			assert.Equal(t, c.own, got.own())
			assert.NotContains(t, got.body, "secret")
			assert.EqualValues(t, c.requests, r.requests.Load())
		})
	}
}

func TestBothBodiesStream(t *testing.T) {
	const part = 2 << 20
	r := newRig(t, proxy.Config{}, func(w http.ResponseWriter, req *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.EnableFullDuplex())
		w.Header().Set("Content-Type", "text/event-stream")
		for _, size := range []int64{part, part + 1} {
			n, _ := io.CopyN(io.Discard, req.Body, size)
			_, _ = fmt.Fprintln(w, "data:", n)
			assert.NoError(t, control.Flush())
		}
	})
	conn := r.dial()
	_, err := fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", 2*part, make([]byte, part+part/2))
	require.NoError(t, err)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	events := bufio.NewScanner(resp.Body)
	require.True(t, events.Scan(), "the first event comes before the upload ends")
	_, err = conn.Write(make([]byte, part/2))
	require.NoError(t, err)
	require.True(t, events.Scan())
	assert.Equal(t, fmt.Sprint("data: ", part), events.Text())
}

func TestAnUpgradedConnectionCarriesBytesBothWays(t *testing.T) {
	r := newRig(t, proxy.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, buffered, 4)
	})
	conn := r.dial()
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, nil)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	require.Equal(t, http.StatusSwitchingProtocols, resp.StatusCode)
	_, _ = io.WriteString(conn, "ping")
	echo, _ := io.ReadAll(reader)
	assert.Equal(t, "ping", string(echo))
}

func TestAStreamedBodyOverTheLimitNeverArrivesWhole(t *testing.T) {
	const limit = 2 << 20
	readErr := make(chan error, 1)
	r := newRig(t, proxy.Config{Limits: proxy.Limits{BodyBytes: limit}}, func(_ http.ResponseWriter, req *http.Request) {
		_, err := io.Copy(io.Discard, req.Body)
		readErr <- err
	})
	got := r.raw("POST /\nTransfer-Encoding: chunked", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", limit+1, make([]byte, limit+1)))
	assert.Equal(t, "body-too-large", got.own(), got.body)
	assert.Error(t, <-readErr)
}

func TestACallerThatHangsUpLeavesTheQueue(t *testing.T) {
	r := newRig(t, proxy.Config{}, spent)
	r.raw("POST /", "")
	conn := r.dial()
	_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\nhi")
	r.awaitWaiting(1)
	require.NoError(t, conn.Close())
	r.awaitWaiting(0)
	assert.EqualValues(t, 1, r.requests.Load())
}
