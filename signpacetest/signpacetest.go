// Package signpacetest gives a test a fake vendor and a client for it:
//
//	client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
//
// The fake has the vendor's limiter, headers and errors, keeps envelopes and
// idempotency keys, records who was mailed, and fails on request. By default it
// uses no socket, so under [testing/synctest] an hour's job takes milliseconds.
package signpacetest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/mockserver/memstore"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/internal/vendors"
)

// APIKey is the key of a fake vendor's first account, until [Server.ExpireKey] replaces it.
const APIKey = "signpacetest-key"

// Server is a fake vendor. It starts with one account, and [Server.AddAccount] adds more.
// It is safe for concurrent use.
type Server struct {
	mock     *mockserver.Server
	provider signpace.Provider
	loopback *httptest.Server // nil in memory
	store    *memstore.Store
}

// New starts a fake vendor that is closed when the test ends, and returns a client
// for it that has the given options.
func New(tb testing.TB, cfg Config, opts ...signpace.Option) (*signpace.Client, *Server) {
	tb.Helper()
	s, err := NewServer(cfg)
	if err != nil {
		tb.Fatal("signpacetest:", err)
	}
	tb.Cleanup(s.Close)
	client, err := s.NewClient(opts...)
	if err != nil {
		tb.Fatal(err)
	}
	return client, s
}

// NewServer starts a fake vendor outside a test. The caller must close it.
func NewServer(cfg Config) (*Server, error) {
	vendor, model, err := vendors.All().FindMock(string(cmp.Or(cfg.Vendor, defaultVendor)))
	if err != nil {
		return nil, err
	}
	mock, err := mockserver.New(model, mockserver.Config{
		Key: APIKey, Limit: cfg.Limit, Window: cfg.Window,
		Calls: mockserver.Allowance(cfg.Calls), Envelopes: mockserver.Allowance(cfg.Envelopes), Mails: mockserver.Allowance(cfg.Mails),
		Latency: cfg.Latency, MailDelay: cfg.MailDelay, Skew: cfg.Skew, SearchLag: cfg.SearchLag, NeighbourEvery: cfg.NeighbourEvery, Seed: cfg.Seed,
		Webhook: cfg.Webhook, WebhookSecret: cfg.WebhookSecret,
	})
	if err != nil {
		return nil, err
	}
	s := &Server{mock: mock, provider: vendor.MockProvider(), store: &memstore.Store{}}
	if cfg.Loopback {
		s.loopback = httptest.NewServer(mock)
	}
	return s, nil
}

// Close stops the server. It cuts scripted delays short and waits for their work.
func (s *Server) Close() {
	s.mock.Close()
	if s.loopback != nil {
		s.loopback.Close()
	}
}

// NewClient returns another client for the first account, with that account's current key.
//
// It shares no state with the other clients, unless the vendor's idempotency keys need a store, as
// Dropbox Sign's do. Then all the server's clients share one in memory, or use the one that opts give.
func (s *Server) NewClient(opts ...signpace.Option) (*signpace.Client, error) {
	return signpace.New(s.Provider(), s.Key(), append(s.options(), opts...)...)
}

// NewTenants is [Server.NewClient] for a service with no account of its own. Give each tenant's client
// the key of an account from [Server.AddAccount].
func (s *Server) NewTenants(opts ...signpace.Option) (*signpace.Tenants, error) {
	return signpace.NewTenants(s.Provider(), append(s.options(), opts...)...)
}

// options are what a client needs in order to work with the server.
func (s *Server) options() []signpace.Option {
	opts := []signpace.Option{signpace.WithBaseURL(s.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: s.Transport()})}
	if profile, err := s.provider.Profile(); err == nil && profile.RepeatOnlySearches {
		opts = append(opts, signpace.WithStore(s.store))
	}
	return opts
}

// Provider returns the provider for the server's vendor.
func (s *Server) Provider() signpace.Provider { return s.provider }

// BaseURL returns what to pass to [signpace.WithBaseURL]. In memory, only [Server.Transport] can reach it.
func (s *Server) BaseURL() string { return s.origin() + s.mock.BasePath() }

// AuthURL returns the address of the OAuth server, for a vendor that has one. For a JWT grant it
// accepts any application and private key, and logs every user in to the first account. The user
// "no-consent" is refused until the consent address has been visited. See also [Server.OAuthServer].
func (s *Server) AuthURL() string { return s.origin() }

func (s *Server) origin() string {
	if s.loopback != nil {
		return s.loopback.URL
	}
	return "http://vendor.invalid"
}

// Transport returns a transport that reaches the server, for an [http.Client] of your own.
func (s *Server) Transport() http.RoundTripper {
	if s.loopback != nil {
		return s.loopback.Client().Transport
	}
	return s.mock
}

// Inject adds faults. If several match a request, the one added first applies. A fault
// that matches no request does nothing; use [Server.Expect] to fail the test instead.
func (s *Server) Inject(faults ...Fault) {
	for _, f := range faults {
		s.mock.Inject(mockserver.Fault(f))
	}
}

// Expect is [Server.Inject], and also fails tb when it ends if one of the faults was never
// applied to a request. That catches a mistyped Match, with which a test would pass
// without meeting the failure that it is about.
func (s *Server) Expect(tb testing.TB, faults ...Fault) {
	tb.Helper()
	for _, f := range faults {
		injected := s.mock.Inject(mockserver.Fault(f))
		tb.Cleanup(func() {
			tb.Helper()
			if injected.Hits() == 0 {
				tb.Errorf("signpacetest: this fault was never applied to a request: %+v", f)
			}
		})
	}
}

// Heal removes the faults that are left.
func (s *Server) Heal() { s.mock.Heal() }

// Spend takes n tokens now, as another consumer of the first account would.
func (s *Server) Spend(n int) { s.mock.Spend(n) }

// SetLimit changes the first account's number of calls per window, as a change of plan
// would. It must be above zero. A limit by address changes for all accounts.
func (s *Server) SetLimit(limit int) { s.mock.SetLimit(limit) }

// SetSearchLag changes [Config.SearchLag].
func (s *Server) SetSearchLag(lag time.Duration) { s.mock.SetSearchLag(lag) }

// Stats returns the counts so far, over all accounts.
func (s *Server) Stats() Stats { return Stats(s.mock.Stats()) }

// Outbox returns every invitation and reminder that went out from any account, oldest first.
func (s *Server) Outbox() []Mail { return publicMails(s.mock.Outbox()) }

func publicMails(outbox []mockserver.Mail) []Mail {
	var mails []Mail
	for _, m := range outbox {
		mails = append(mails, Mail(m))
	}
	return mails
}

// PDF returns a valid one-page file that shows the given lines of ASCII text.
func PDF(lines ...string) signpace.File {
	return signpace.FileFromBytes("document.pdf", samplepdf.New(lines...))
}
