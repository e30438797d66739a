package signpace_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// tokenServer is a token source that keeps its token until it is told that it was rejected.
type tokenServer struct {
	renew func() (string, error)
	delay time.Duration

	mu       sync.Mutex
	token    string
	rejected []string // one for each time that it was asked
}

func (s *tokenServer) source(_ context.Context, rejected string) (_ string, err error) {
	time.Sleep(s.delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rejected = append(s.rejected, rejected)
	if rejected != "" {
		s.token, err = s.renew()
	}
	return s.token, err
}

func (s *tokenServer) asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejected)
}

func tokensOf(vendor *signpacetest.Server) *tokenServer {
	return &tokenServer{token: vendor.Key(), renew: func() (string, error) { return vendor.Key(), nil }}
}

func tokenClient(t *testing.T, vendor *signpacetest.Server, source signpace.TokenSource, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	opts = append(opts, signpace.WithTokenSource(source), signpace.WithBaseURL(vendor.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: vendor.Transport()}))
	client, err := signpace.New(vendor.Provider(), "", opts...)
	require.NoError(t, err)
	return client
}

func TestAnExpiredTokenIsRenewedOnceForAllCalls(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 80 * time.Millisecond})
		tokens := tokensOf(vendor)
		client := tokenClient(t, vendor, tokens.source, testkit.Retries(signpace.NoRetries))
		testkit.Send(t, client, testkit.Offer(testkit.Signer))
		vendor.ExpireKey()
		testkit.Drive(20, 20, func(n int) {
			_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.PersonNumber(n)))
			assert.NoError(t, err)
		})
		assert.Equal(t, []string{"", signpacetest.APIKey}, tokens.asked())
		assert.Len(t, testkit.Mailed(vendor), 21)
	})
}

func TestATokenThatIsRejectedDuringARoutineRequestIsRenewed(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Success(), testkit.Reply(401, "{}").After(2*time.Second), testkit.Success())
		tokens := &tokenServer{token: "first", delay: 5 * time.Second, renew: func() (string, error) { return "second", nil }}
		client := server.TokenClient(t, tokens.source)
		require.NoError(t, testkit.Read(t.Context(), client))
		testkit.Drive(2, 2, func(n int) {
			time.Sleep(59*time.Second + time.Duration(n)*1500*time.Millisecond)
			assert.NoError(t, testkit.Read(t.Context(), client))
		})
		assert.Equal(t, []string{"", "", "first"}, tokens.asked())
	})
}

func TestASendWithNoValidTokenIsNotInDoubt(t *testing.T) {
	for problem, renew := range map[string]func() (string, error){
		"revoked":   func() (string, error) { return "revoked-token", nil },
		"unchanged": func() (string, error) { return signpacetest.APIKey, nil },
		"empty":     func() (string, error) { return "", nil },
		"malformed": func() (string, error) { return "revoked-token\nX: y", nil },
		"failing":   func() (string, error) { return "", fmt.Errorf("can't renew %s", signpacetest.APIKey) },
		"panicking": func() (string, error) { panic("can't renew " + signpacetest.APIKey) },
	} {
		t.Run(problem, func(t *testing.T) {
			testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
				_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
				tokens := &tokenServer{token: vendor.Key(), renew: renew}
				client := tokenClient(t, vendor, tokens.source)
				vendor.ExpireKey()
				for _, key := range []signpace.CallOption{nil, signpace.WithIdempotencyKey("k"), nil} {
					_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer), key)
					require.ErrorIs(t, err, signpace.ErrUnauthorized)
					require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
					assert.NotContains(t, err.Error(), signpacetest.APIKey)
					assert.NotContains(t, err.Error(), "revoked-token")
				}
				assert.Len(t, tokens.asked(), 2, "later calls must not each ask again")
				assert.Zero(t, vendor.Stats().Envelopes)

				tokens.renew = tokensOf(vendor).renew
				time.Sleep(5 * time.Second)
				testkit.Send(t, client, testkit.Offer(testkit.Signer))
				assert.Equal(t, []string{testkit.Signer}, testkit.Mailed(vendor))
			})
		})
	}
}

func TestATokenThatTheServerQuotesStaysOutOfErrors(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		const token = "secret-token"
		for _, a := range []testkit.Answer{testkit.Reply(401, `{"error":"bad `+token+`","message":"bad `+token+`"}`), {Err: fmt.Errorf("bad %s", token)}} {
			err := testkit.Read(t.Context(), testkit.Script(a).TokenClient(t, func(context.Context, string) (string, error) { return token, nil }))
			require.ErrorContains(t, err, "bad [key]")
			assert.NotContains(t, err.Error(), token)
		}
	})
}

func TestA403DoesNotRenewTheToken(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server, tokens := testkit.Script(testkit.Reply(403, "{}")), &tokenServer{token: "first"}
		require.ErrorIs(t, testkit.Read(t.Context(), server.TokenClient(t, tokens.source)), signpace.ErrUnauthorized)
		assert.Equal(t, []string{""}, tokens.asked())
		assert.Len(t, server.Seen(), 1)
	})
}

func TestTheLedgerOutlastsTheToken(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Limit: 10})
		client := tokenClient(t, vendor, tokensOf(vendor).source)
		for n := range 30 {
			if n%7 == 6 {
				vendor.ExpireKey()
			}
			testkit.Send(t, client, testkit.Offer(testkit.PersonNumber(n)))
		}
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestASlowSourceDoesNotOutlastTheDeadline(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server, tokens := testkit.Script(testkit.Success()), &tokenServer{token: "first", delay: 5 * time.Second} // it ignores its context
		client := server.TokenClient(t, tokens.source)
		try := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			return testkit.Read(ctx, client)
		}
		require.ErrorIs(t, try(), context.DeadlineExceeded)
		assert.Equal(t, 2*time.Second, time.Since(server.Started))
		require.ErrorIs(t, try(), context.DeadlineExceeded)
		require.NoError(t, try(), "the first call's request to the source serves the third")
		assert.Equal(t, []time.Duration{5 * time.Second}, server.Times())
		assert.Len(t, tokens.asked(), 1)
	})
}

func TestASourceThatHangsFailsACallWithNoDeadline(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Success())
		err := testkit.Read(t.Context(), server.TokenClient(t, func(context.Context, string) (string, error) {
			<-t.Context().Done()
			return "late", nil
		}))
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		assert.Equal(t, time.Minute, time.Since(server.Started))
		assert.Empty(t, server.Seen())
	})
}

// oauthToken and oauthSource have the shapes of oauth2.Token and oauth2.TokenSource.
type (
	oauthToken  struct{ AccessToken string }
	oauthSource interface{ Token() (*oauthToken, error) }
	oauthFunc   func() (*oauthToken, error)
)

func (t *oauthToken) SetAuthHeader(r *http.Request) {
	r.Header.Set("Authorization", "Bearer "+t.AccessToken)
}

func (f oauthFunc) Token() (*oauthToken, error) { return f() }

func TestFromOAuth2(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Success())
		var source oauthSource = oauthFunc(func() (*oauthToken, error) { return &oauthToken{"access"}, nil })
		require.NoError(t, testkit.Read(t.Context(), server.TokenClient(t, signpace.FromOAuth2(source))))
		assert.Equal(t, "Bearer access", server.Seen()[0].Header.Get("Authorization"))

		source = oauthFunc(func() (*oauthToken, error) { return nil, assert.AnError })
		err := testkit.Read(t.Context(), server.TokenClient(t, signpace.FromOAuth2(source)))
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		require.ErrorIs(t, err, assert.AnError)
		assert.Len(t, server.Seen(), 1)
	})
}

func TestKeysWithOneAccountNameShareABudget(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Window(0, 30), testkit.Success())
		client := server.Client(t, letssign.New(), signpace.WithAccount("acme"))
		require.NoError(t, testkit.Read(t.Context(), client))
		require.NoError(t, testkit.Read(t.Context(), must(client.ForTenant("second-key"))))
		require.NoError(t, testkit.Read(t.Context(), must(client.ForTenant("third-key", signpace.WithAccount("acme")))))
		assert.Zero(t, server.Times()[1])
		assert.GreaterOrEqual(t, server.Times()[2], 30*time.Second)
		assert.Equal(t, "Bearer third-key", server.Seen()[2].Header.Get("Authorization"))
	})
}

func TestCredentialOptionsAreChecked(t *testing.T) {
	errorOf := func(_ any, err error) error { return err }
	source := signpace.WithTokenSource((&tokenServer{}).source)
	client := testkit.Script(testkit.Success()).Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{}))
	for want, err := range map[string]error{
		"the source is nil": errorOf(signpace.New(letssign.New(), "", signpace.WithTokenSource(nil))),
		"the name is empty": errorOf(signpace.New(letssign.New(), testkit.APIKey, signpace.WithAccount(""))),
		"not both":          errorOf(client.ForTenant(testkit.APIKey, source)),
		"is empty or":       errorOf(client.ForTenant("")),
		"needs WithAccount": errorOf(client.ForTenant("", source)),
		"base URL":          errorOf(client.ForTenant(testkit.APIKey, signpace.WithBaseURL("nowhere"))),
		"not NewTransport":  errorOf(signpace.NewTransport(nil, source)),
	} {
		require.ErrorContains(t, err, want)
	}
	for i, opt := range []signpace.Option{
		testkit.Retries(1), signpace.WithReserve(0.15), signpace.WithCeiling(1, time.Second), signpace.WithStore(&testkit.SingleValueStore{}),
		signpace.WithHTTPClient(&http.Client{}), signpace.WithRouteLimit("GET /a", 1, time.Second), new(testkit.EventLog).Hook(),
	} {
		require.ErrorContains(t, errorOf(client.ForTenant(testkit.APIKey, opt)), "client takes only", "option %d", i)
	}
	require.NoError(t, errorOf(client.ForTenant("", source, signpace.WithAccount("acme"), signpace.WithBaseURL(testkit.StubURL), nil)))
}

func TestTenantsHaveTheirOwnOutboxesAndIdempotencyKeys(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		key := signpace.WithIdempotencyKey("offer-1")
		first := testkit.Send(t, client, testkit.Offer(testkit.Signer), key)
		for range 2 {
			account := vendor.AddAccount()
			tenant := must(client.ForTenant(account.Key()))
			env := testkit.Send(t, tenant, testkit.Offer(testkit.Signer), key)
			assert.Equal(t, env.ID, testkit.Send(t, tenant, testkit.Offer(testkit.Signer), key).ID)
			assert.Equal(t, []signpacetest.Mail{{To: testkit.Signer, EnvelopeID: env.ID}}, account.Outbox())
			_, err := tenant.Envelopes.Get(t.Context(), first.ID)
			require.ErrorIs(t, err, signpace.ErrNotFound)
		}
		assert.Len(t, vendor.Outbox(), 3)
	})
}
