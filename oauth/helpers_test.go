package oauth_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/oauth"
	"github.com/signpace/signpace/signpacetest"
)

// anySecret matches the mock's codes and tokens, and the app's secret.
const anySecret = `(code|access|refresh)-[A-Z2-7]{26}|` + signpacetest.ClientSecret

// world is a fake vendor, and the store that a service's processes share.
type world struct {
	*signpacetest.Server
	t      *testing.T
	secret string
	store  store

	tokenRequests atomic.Int64
}

func newWorld(t *testing.T, cfg signpacetest.Config) *world {
	t.Helper()
	_, vendor := signpacetest.New(t, cfg)
	return &world{Server: vendor, t: t, secret: signpacetest.ClientSecret, store: store{t: t}}
}

func onModels(t *testing.T, models []signpacetest.Vendor, test func(*testing.T, *world)) {
	t.Helper()
	testkit.ForEachModel(t, models, func(t *testing.T, name signpacetest.Vendor) {
		test(t, newWorld(t, signpacetest.Config{Vendor: name}))
	})
}

func onEveryModel(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	onModels(t, append(testkit.DocusignModels(), testkit.DropboxSignModels()...), test)
}

// onSingleUseModels runs test against the mocks that revoke a login whose refresh token is used twice.
func onSingleUseModels(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	onModels(t, []signpacetest.Vendor{signpacetest.Docusign, signpacetest.DropboxSign}, test)
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/oauth/token" {
		w.tokenRequests.Add(1)
		time.Sleep(200 * time.Millisecond) // so that renewals would overlap without a lock
	}
	return w.Transport().RoundTrip(req)
}

func (w *world) app() *oauth.App {
	w.t.Helper()
	app, err := oauth.New(oauth.Config{
		Server: w.OAuthServer(), ClientID: "app", ClientSecret: w.secret,
		RedirectURL: "https://app.example/connected", HTTPClient: &http.Client{Transport: w},
	})
	require.NoError(w.t, err)
	return app
}

func (w *world) tenants(opts ...signpace.Option) *signpace.Tenants {
	w.t.Helper()
	tenants, err := signpace.NewTenants(w.Provider(), append(opts, signpace.WithHTTPClient(&http.Client{Transport: w}))...)
	require.NoError(w.t, err)
	return tenants
}

func (w *world) consent(account *signpacetest.Account, others ...*signpacetest.Account) oauth.Login {
	w.t.Helper()
	app := w.app()
	address, state := app.ConsentURL()
	back, err := w.Consent(address, account, others...)
	require.NoError(w.t, err)
	login, err := app.Exchange(w.t.Context(), back.Query(), state)
	require.NoError(w.t, err)
	return login
}

// connect adds a customer who has consented.
func (w *world) connect() *customer {
	w.t.Helper()
	c := &customer{Account: w.AddAccount()}
	require.NoError(w.t, c.save(w.t.Context(), w.consent(c.Account)))
	return c
}

// process returns a client that shares only the store and the customer's row with other clients.
func (w *world) process(c *customer) *signpace.Client {
	w.t.Helper()
	client, err := w.app().Client(w.t.Context(), w.tenants(signpace.WithStore(&w.store)), c.storage())
	require.NoError(w.t, err)
	return client
}

// customer is an account at the vendor, and its row in the app's database.
type customer struct {
	*signpacetest.Account
	loadFails, saveFails atomic.Bool

	mu    sync.Mutex
	value []byte
}

func (c *customer) storage() oauth.Storage { return oauth.Storage{Load: c.load, Save: c.save} }

func (c *customer) load(context.Context) (login oauth.Login, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loadFails.Load() {
		return login, assert.AnError
	}
	if c.value == nil {
		return login, sql.ErrNoRows
	}
	err = login.Scan(c.value)
	return login, err
}

func (c *customer) save(_ context.Context, login oauth.Login) error {
	value, err := login.MarshalBinary()
	if c.saveFails.Load() {
		return fmt.Errorf("can't write %s", value) // as some drivers do
	}
	c.set(value)
	return err
}

func (c *customer) set(value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value = value
}

// store fails the test if a token reaches it.
type store struct {
	testkit.MapStore
	t    *testing.T
	down atomic.Bool
}

func (s *store) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	if s.down.Load() {
		return assert.AnError
	}
	return s.MapStore.Update(ctx, key, func(old []byte, now time.Time) []byte {
		value := change(old, now)
		assert.NotRegexp(s.t, anySecret, key+string(value))
		return value
	})
}

// call makes one request that both vendors answer.
func call(t *testing.T, client *signpace.Client) error {
	t.Helper()
	for _, err := range client.Templates.List(t.Context(), signpace.TemplateListParams{}) {
		return err
	}
	return nil
}

// requireFailure checks what a caller is told to do about err, and that no form of it shows a secret.
func requireFailure(t *testing.T, err error, want signpace.Step) {
	t.Helper()
	require.Error(t, err)
	step, _ := signpace.NextStep(err)
	assert.Equal(t, want, step, err)
	asJSON, _ := json.Marshal(err)
	assert.NotRegexp(t, anySecret, fmt.Sprintf("%v %+v %#v %s", err, err, err, asJSON))
}
