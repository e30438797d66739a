package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

const (
	runMainEnv    = "JOBQUEUE_TEST_RUN_MAIN"
	webhookSecret = "test-secret"
)

// TestMain lets the test binary act as the service, so that a test has a real process to kill.
func TestMain(m *testing.M) {
	if os.Getenv(runMainEnv) != "" {
		main()
		return
	}
	m.Run()
}

// process is the service, running in a child process.
type process struct {
	cmd *exec.Cmd
	url *url.URL
}

// start runs the service with the given flags, and returns once it listens.
func start(t *testing.T, flags ...string) *process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, append([]string{"-addr", "127.0.0.1:0"}, flags...)...)
	cmd.Env = append(os.Environ(), runMainEnv+"=1", "GORACE=halt_on_error=1",
		"SIGNPACE_CLIENT_ID=app", "SIGNPACE_CLIENT_SECRET="+signpacetest.ClientSecret, "SIGNPACE_WEBHOOK_SECRET="+webhookSecret)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it

	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	address, err := url.Parse(strings.TrimSpace(strings.TrimPrefix(line, "Listening on")))
	require.NoError(t, err)
	return &process{cmd: cmd, url: address}
}

func (p *process) request(t *testing.T, method, tenant, offerID string, form url.Values) (status int, body []byte) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, p.url.JoinPath("tenants", tenant, "offers", offerID).String(), strings.NewReader(form.Encode()))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err = io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, body
}

// connect has the tenant connect a new account at the vendor.
func (p *process) connect(t *testing.T, vendor *signpacetest.Server, tenant string) *signpacetest.Account {
	t.Helper()
	account := vendor.AddAccount()
	require.NoError(t, playConsent(t.Context(), vendor, httputil.NewSingleHostReverseProxy(p.url), tenant, account))
	return account
}

// put asks for an offer to name@example.com, with name as its id, and returns the status.
func (p *process) put(t *testing.T, tenant, name string) int {
	t.Helper()
	status, _ := p.request(t, http.MethodPut, tenant, name, url.Values{"email": {name + "@example.com"}})
	return status
}

func (p *process) get(t *testing.T, tenant, name string) offer {
	t.Helper()
	status, body := p.request(t, http.MethodGet, tenant, name, nil)
	require.Equal(t, http.StatusOK, status)
	var found offer
	require.NoError(t, json.Unmarshal(body, &found))
	return found
}

// waitFor polls until done returns true. Its deadline only keeps a broken test from hanging.
func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for !done() {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
		time.Sleep(50 * time.Millisecond)
	}
}
