//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// proxyProcess is the proxy command, run as a process of its own.
type proxyProcess struct {
	url    string
	cmd    *exec.Cmd
	output *bufio.Reader // stdout and stderr, after the first line
}

func startProxy(tb testing.TB, api http.HandlerFunc, args ...string) proxyProcess {
	tb.Helper()
	server := httptest.NewServer(api)
	tb.Cleanup(server.Close)
	return startProxyTo(tb, server.URL, args...)
}

func startProxyTo(tb testing.TB, target string, args ...string) proxyProcess {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), os.Args[0], append([]string{"proxy", "--to", target, "--port", "0"}, args...)...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	pipe, err := cmd.StdoutPipe()
	require.NoError(tb, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() { _ = cmd.Wait() })
	output := bufio.NewReader(pipe)
	line, _ := output.ReadString('\n')
	_, url, found := strings.Cut(strings.TrimSpace(line), " is at ")
	require.True(tb, found, line)
	require.Contains(tb, url, "http://127.0.0.1:")
	return proxyProcess{url, cmd, output}
}

// fetch returns the status and the body, or zero and the error's text.
func fetch(tb testing.TB, method, url, body string) (int, string) {
	req, _ := http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

func lastCallOfTheWindow(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-RateLimit-Limit", "1")
	w.Header().Set("X-RateLimit-Remaining", "0")
	w.Header().Set("X-RateLimit-Reset", "100")
}

func curl(t *testing.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	out, err := exec.CommandContext(t.Context(), "curl", append([]string{"-q", "-sS", "--noproxy", "*", "-H", "Authorization: Bearer secret"}, args...)...).CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}

func TestTheProxyPacesCurl(t *testing.T) {
	t.Parallel()
	const limit = 5
	var (
		mu            sync.Mutex
		resets        time.Time
		used, refused int
	)
	p := startProxy(t, func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().After(resets) {
			resets, used = time.Now().Add(time.Second), 0
		}
		used++
		w.Header().Set("X-RateLimit-Limit", strconv.Itoa(limit))
		w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-used, 0)))
		w.Header().Set("X-RateLimit-Reset", "1")
		if used > limit {
			refused++
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	statuses := curl(t, "--parallel", "--no-progress-meter", "-w", `%{http_code}\n`, p.url+"/orders/[1-12]")
	assert.Equal(t, strings.Repeat("200\n", 12), statuses)
	assert.Contains(t, curl(t, p.url+"/_signpace/budgets"), `"limit":5`)
	mu.Lock()
	defer mu.Unlock()
	assert.Zero(t, refused)
}

func TestProxiesShareABudgetThroughRedis(t *testing.T) {
	t.Parallel()
	api, redisURL := httptest.NewServer(http.HandlerFunc(lastCallOfTheWindow)), "redis://"+miniredis.RunT(t).Addr()
	t.Cleanup(api.Close)
	one, two := startProxyTo(t, api.URL, "--redis", redisURL), startProxyTo(t, api.URL, "--redis", redisURL)
	assert.Contains(t, curl(t, "-i", one.url), "200 OK")
	assert.Contains(t, curl(t, "-i", "-H", "Signpace-Max-Wait: 5", two.url), "Signpace-Error: no-turn")
}

func TestAStoppedProxyFinishesItsCallsAndHasPrintedNoCredential(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	p := startProxy(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			panic(http.ErrAbortHandler)
		}
		close(arrived)
		<-release
	})
	status, _ := fetch(t, http.MethodDelete, p.url+"/secret?api_key=secret", "")
	assert.Equal(t, http.StatusBadGateway, status)
	done := make(chan int)
	go func() {
		status, _ := fetch(t, http.MethodPost, p.url, "")
		done <- status
	}()
	<-arrived
	require.NoError(t, p.cmd.Process.Signal(syscall.SIGTERM))
	printed, _ := p.output.ReadString('\n')
	stopping, _ := p.output.ReadString('\n')
	close(release)
	assert.Contains(t, stopping, "Finishing")
	assert.Equal(t, http.StatusOK, <-done)
	rest, _ := io.ReadAll(p.output)
	assert.NotContains(t, printed+string(rest), "secret")
	assert.NoError(t, p.cmd.Wait())
}

func TestTheProxyRefusesABadTargetWithoutQuotingIt(t *testing.T) {
	for _, target := range []string{"localhost/secret", "http://me:secret@localhost", "http://localhost?key=secret", "http://secret:%zz"} {
		code, output := command(t, "proxy", "--to", target)
		assert.Equal(t, exitRefused, code)
		assert.Contains(t, output, "--to: ")
		assert.NotContains(t, output, "secret")
	}
}

// BenchmarkProxyLatency alternates a direct GET with one through the proxy, so that both see the same load.
func BenchmarkProxyLatency(b *testing.B) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer api.Close()
	urls := map[string]string{"direct": api.URL, "proxied": startProxyTo(b, api.URL).url}
	took := map[string][]time.Duration{}
	for b.Loop() {
		for way, url := range urls {
			start := time.Now()
			status, _ := fetch(b, http.MethodGet, url, "")
			took[way] = append(took[way], time.Since(start))
			require.Equal(b, http.StatusOK, status)
		}
	}
	for way, times := range took {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Microseconds()), way+"-p50-µs")
		b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), way+"-p99-µs")
	}
}

// BenchmarkProxyMemory reports the proxy's resident memory before and with 1,000 POSTs of 1 KB waiting.
func BenchmarkProxyMemory(b *testing.B) {
	const calls = 1000
	for b.Loop() {
		p := startProxy(b, lastCallOfTheWindow)
		body := strings.Repeat("x", 1000)
		fetch(b, http.MethodPost, p.url, body)
		b.ReportMetric(residentMB(b, p), "idle-MB")
		var callers sync.WaitGroup
		for range calls {
			callers.Go(func() {
				status, _ := fetch(b, http.MethodPost, p.url, body)
				assert.Equal(b, http.StatusServiceUnavailable, status)
			})
		}
		require.Eventually(b, func() bool {
			_, budgets := fetch(b, http.MethodGet, p.url+"/_signpace/budgets", "")
			return strings.Contains(budgets, fmt.Sprintf(`"waiting":%d`, calls))
		}, 20*time.Second, 100*time.Millisecond)
		b.ReportMetric(residentMB(b, p), "waiting-MB")
		require.NoError(b, p.cmd.Process.Signal(syscall.SIGTERM))
		callers.Wait()
	}
}

func residentMB(b *testing.B, p proxyProcess) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		b.Skip("needs Linux's /proc")
	}
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kibibytes * 1024 / 1e6
}
