package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

// Each proxy lets 20 calls a second through, so a job takes about 20 seconds at best.
const (
	proxyRate    = 20
	proxyCalls   = 400
	proxyWorkers = 16
	// proxyPatience ends a job. The calls that are left count as failed.
	proxyPatience = 45 * time.Second
)

// proxyCommand returns a server's configuration, and the command that runs it in the
// foreground as one process. The command finds the configuration in ./proxy.conf.
type proxyCommand func(listen, backend string) (config string, args []string)

func nginx(rule string) proxyCommand {
	return func(listen, backend string) (string, []string) {
		return fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	limit_req_zone $binary_remote_addr zone=rate:1m rate=%dr/s;
	limit_conn_zone $binary_remote_addr zone=calls:1m;
	server { listen %s; location / { %s proxy_pass http://%s; } }
}
`, proxyRate, listen, rule, backend), []string{"nginx", "-e", "stderr", "-p", ".", "-c", "proxy.conf"}
	}
}

// haproxy's counter counts the refused requests too.
func haproxy(listen, backend string) (string, []string) {
	return fmt.Sprintf(`global
	maxconn 200
	nbthread 1
listen api
	mode http
	timeout connect 5s
	timeout client 1m
	timeout server 1m
	bind %s
	stick-table type ip size 10 expire 1m store http_req_rate(1s)
	http-request track-sc0 src
	http-request deny deny_status 429 if { sc_http_req_rate(0) gt %d }
	server backend %s
`, listen, proxyRate, backend), []string{"haproxy", "-db", "-f", "proxy.conf"}
}

// startProxy runs a proxy until the test ends, in front of a server that takes the given
// time over each request. It returns the proxy's address.
func startProxy(t *testing.T, command proxyCommand, serving time.Duration) string {
	t.Helper()
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(serving) }))
	t.Cleanup(backend.Close)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().String()
	require.NoError(t, free.Close())

	config, args := command(address, backend.Listener.Addr().String())
	process := exec.CommandContext(t.Context(), args[0], args[1:]...)
	process.Dir, process.Stderr = t.TempDir(), t.Output()
	require.NoError(t, os.WriteFile(filepath.Join(process.Dir, "proxy.conf"), []byte(config), 0o600))
	require.NoError(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // the end of the test's context has killed it
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	}, 10*time.Second, 10*time.Millisecond, "%s did not start", args[0])
	return address
}

// readThrough runs the job against the proxy at address, with the client that wrap makes.
func readThrough(t *testing.T, address string, wrap func(http.RoundTripper) sender) result {
	t.Helper()
	var refused, failed, taken atomic.Int64
	base := &http.Transport{MaxIdleConnsPerHost: proxyWorkers}
	defer base.CloseIdleConnections()
	send := wrap(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Host = address
		resp, err := base.RoundTrip(req)
		if err == nil && resp.StatusCode != http.StatusOK {
			refused.Add(1)
		}
		return resp, err
	}))
	// A deadline would change how the clients wait, so the job is cancelled instead.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	defer time.AfterFunc(proxyPatience, cancel).Stop()

	var workers sync.WaitGroup
	started := time.Now()
	for range proxyWorkers {
		workers.Go(func() {
			for taken.Add(1) <= proxyCalls {
				err := send(ctx, request{method: http.MethodGet, path: "/things"})
				if err != nil {
					failed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return result{calls: proxyCalls, refused: int(refused.Load()), failed: int(failed.Load()), took: time.Since(started)}
}

func TestRealProxies(t *testing.T) {
	if os.Getenv("SIGNPACE_TEST_PROXIES") == "" {
		t.Skip("set SIGNPACE_TEST_PROXIES=1, with nginx and haproxy in PATH")
	}
	clients := map[string]func(http.RoundTripper) sender{
		pacedClient.name: func(base http.RoundTripper) sender {
			transport, err := signpace.NewTransport(base)
			require.NoError(t, err)
			return sendThrough(transport)
		},
		retryingClient.name: func(base http.RoundTripper) sender {
			client := retryablehttp.NewClient()
			client.Logger, client.HTTPClient = nil, &http.Client{Transport: base}
			return sendThrough(&retryablehttp.RoundTripper{Client: client})
		},
		adaptiveClient.name: adaptiveThrough,
	}
	const quick = 20 * time.Millisecond
	var jobs []func()
	for _, c := range []struct {
		name     string
		command  proxyCommand
		serving  time.Duration
		burst    int // the calls that need not wait
		mostTime float64
	}{
		{"limit_req, 503, no burst", nginx("limit_req zone=rate;"), quick, 1, 1.5},
		{"limit_req, 429, no burst", nginx("limit_req zone=rate; limit_req_status 429;"), quick, 1, 1.5},
		{"limit_req, 503, burst", nginx("limit_req zone=rate burst=20 nodelay;"), quick, 21, 1.3},
		{"limit_req, 429, burst", nginx("limit_req zone=rate burst=20 nodelay; limit_req_status 429;"), quick, 21, 1.3},
		{"limit_conn, 503", nginx("limit_conn calls 4;"), 4 * time.Second / proxyRate, 0, 1.3},
		{"HAProxy, 429", haproxy, quick, proxyRate, 1.3},
	} {
		for client, wrap := range clients {
			address := startProxy(t, c.command, c.serving)
			jobs = append(jobs, func() {
				t.Run(c.name+"/"+client, func(t *testing.T) {
					r := readThrough(t, address, wrap)
					refused := float64(r.refused) / proxyCalls
					overBest := r.took.Seconds() * proxyRate / float64(proxyCalls-c.burst)
					t.Logf("%s, %s: %.1f%% / %d / %.2f", c.name, client, 100*refused, r.failed, overBest)
					if client == pacedClient.name {
						assert.Zero(t, r.failed, "failed calls")
						assert.LessOrEqual(t, refused, 0.08, "share refused")
						assert.LessOrEqual(t, overBest, c.mostTime, "time over the best")
					}
				})
			})
		}
	}
	// The jobs mostly sleep, and t.Parallel would run only as many as there are cores.
	var running sync.WaitGroup
	for _, run := range jobs {
		running.Go(run)
	}
	running.Wait()
}
