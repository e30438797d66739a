package dropboxsign_test

import (
	"bytes"
	"context"
	"io"
	"iter"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

const (
	ada, bob, eve = "ada@example.com", "bob@example.com", "eve@example.com"
	sendRoute     = "POST /signature_request/send"
)

// account is a running mock and a client for it.
type account struct {
	*signpacetest.Server
	t         *testing.T
	client    *signpace.Client
	alternate bool
}

// onEachMock runs test in virtual time, under both behaviours of the vendor.
func onEachMock(t *testing.T, cfg signpacetest.Config, test func(*testing.T, *account)) {
	t.Helper()
	for _, cfg.Vendor = range []signpacetest.Vendor{signpacetest.DropboxSign, signpacetest.DropboxSignAlternate} {
		t.Run(string(cfg.Vendor), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, server := signpacetest.New(t, cfg)
				a := &account{Server: server, t: t, alternate: cfg.Vendor == signpacetest.DropboxSignAlternate}
				a.client = a.connect(dropboxsign.New(dropboxsign.WithClientID("app")))
				test(t, a)
			})
		})
	}
}

func (a *account) connect(provider signpace.Provider, opts ...signpace.Option) *signpace.Client {
	client, err := signpace.New(provider, a.Key(), append(opts, signpace.WithBaseURL(a.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: a.Transport()}))...)
	require.NoError(a.t, err)
	return client
}

// offer has a text tag, without which the vendor would append a page and refuse corrections.
func offer(emails ...string) signpace.SendParams {
	params := signpace.SendParams{Files: []signpace.File{signpacetest.PDF("[sig|req|signer1]")}}
	for _, email := range emails {
		params.Signers = append(params.Signers, signpace.Signer{Email: email})
	}
	return params
}

func (a *account) send(params signpace.SendParams) *signpace.Envelope {
	a.t.Helper()
	env, err := a.client.Envelopes.Send(a.t.Context(), params)
	require.NoError(a.t, err)
	return env
}

// settled reads an envelope once the vendor's background work has ended.
func (a *account) settled(id string) *signpace.Envelope {
	a.t.Helper()
	time.Sleep(time.Minute)
	env, err := a.client.Envelopes.Get(a.t.Context(), id)
	require.NoError(a.t, err)
	return env
}

// mailed lists the addresses that got an invitation or a reminder, in order.
func (a *account) mailed() (addresses []string) {
	for _, mail := range a.Outbox() {
		addresses = append(addresses, mail.To)
	}
	return addresses
}

func asError(t *testing.T, err error) *signpace.Error {
	t.Helper()
	var e *signpace.Error
	require.ErrorAs(t, err, &e)
	return e
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		require.NoError(t, err)
		all = append(all, item)
	}
	return all
}

// canned is a server that gives every request the same reply, and keeps the last request.
type canned struct {
	status int
	header http.Header
	reply  string

	request *http.Request
	body    []byte
}

func (c *canned) RoundTrip(req *http.Request) (*http.Response, error) {
	c.request, c.body = req, nil
	if req.Body != nil {
		c.body, _ = io.ReadAll(req.Body)
		_ = req.Body.Close()
	}
	w := httptest.NewRecorder()
	for name, values := range c.header {
		w.Header()[name] = values
	}
	w.WriteHeader(max(c.status, http.StatusOK))
	_, _ = w.WriteString(c.reply)
	resp := w.Result()
	resp.Request = req
	return resp, nil
}

func (c *canned) client(t *testing.T, provider signpace.Provider, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	client, err := signpace.New(provider, "key", append(opts, signpace.WithBaseURL("http://vendor.invalid/v3"),
		signpace.WithHTTPClient(&http.Client{Transport: c}), signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: signpace.NoRetries}))...)
	require.NoError(t, err)
	return client
}

// form returns the text parts of the last request.
func (c *canned) form(t *testing.T) map[string]string {
	t.Helper()
	_, params, err := mime.ParseMediaType(c.request.Header.Get("Content-Type"))
	require.NoError(t, err)
	form, err := multipart.NewReader(bytes.NewReader(c.body), params["boundary"]).ReadForm(1 << 20)
	require.NoError(t, err)
	assert.Contains(t, form.File, "files[0]")
	parts := map[string]string{}
	for name, values := range form.Value {
		parts[name] = values[0]
	}
	return parts
}

// store is a signpace.Store that can fail.
type store struct {
	mu     sync.Mutex
	values map[string][]byte
	// before, unless nil, runs first in each update, and can fail it.
	before func(ctx context.Context, key string) error
}

func newStore() *store { return &store{values: map[string][]byte{}} }

func (s *store) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	time.Sleep(time.Millisecond)
	if s.before != nil {
		if err := s.before(ctx, key); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if value := change(s.values[key], time.Now()); value != nil {
		s.values[key] = value
	}
	return nil
}
