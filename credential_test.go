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

func (s *stub) tokenClient(t *testing.T, source signpace.TokenSource) *signpace.Client {
	t.Helper()
	client, err := signpace.New(letssign.New(), "", signpace.WithTokenSource(source), signpace.WithBaseURL(stubURL), signpace.WithHTTPClient(&http.Client{Transport: s}))
	require.NoError(t, err)
	return client
}

func TestAnExpiredTokenIsRenewedOnceForAllCalls(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 80 * time.Millisecond})
		tokens := tokensOf(vendor)
		client := tokenClient(t, vendor, tokens.source, retries(signpace.NoRetries))
		send(t, client, offer(signer))
		vendor.ExpireKey()
		drive(20, 20, func(n int) {
			_, err := client.Envelopes.Send(t.Context(), offer(personNumber(n)))
			assert.NoError(t, err)
		})
		assert.Equal(t, []string{"", signpacetest.APIKey}, tokens.asked())
		assert.Len(t, mailed(vendor), 21)
	})
}

func TestATokenThatIsRejectedDuringARoutineRequestIsRenewed(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server := script(success(), reply(401, "{}").after(2*sec), success())
		tokens := &tokenServer{token: "first", delay: 5 * sec, renew: func() (string, error) { return "second", nil }}
		client := server.tokenClient(t, tokens.source)
		require.NoError(t, read(t.Context(), client))
		drive(2, 2, func(n int) {
			time.Sleep(59*sec + time.Duration(n)*1500*time.Millisecond)
			assert.NoError(t, read(t.Context(), client))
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
			forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
				_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
				tokens := &tokenServer{token: vendor.Key(), renew: renew}
				client := tokenClient(t, vendor, tokens.source)
				vendor.ExpireKey()
				for _, key := range []signpace.CallOption{nil, signpace.WithIdempotencyKey("k"), nil} {
					_, err := client.Envelopes.Send(t.Context(), offer(signer), key)
					require.ErrorIs(t, err, signpace.ErrUnauthorized)
					require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
					assert.NotContains(t, err.Error(), signpacetest.APIKey)
					assert.NotContains(t, err.Error(), "revoked-token")
				}
				assert.Len(t, tokens.asked(), 2, "later calls must not each ask again")
				assert.Zero(t, vendor.Stats().Envelopes)

				tokens.renew = tokensOf(vendor).renew
				time.Sleep(5 * sec)
				send(t, client, offer(signer))
				assert.Equal(t, []string{signer}, mailed(vendor))
			})
		})
	}
}

func TestATokenThatTheServerQuotesStaysOutOfErrors(t *testing.T) {
	virtually(t, func(t *testing.T) {
		const token = "secret-token"
		for _, a := range []answer{reply(401, `{"error":"bad `+token+`","message":"bad `+token+`"}`), {err: fmt.Errorf("bad %s", token)}} {
			err := read(t.Context(), script(a).tokenClient(t, func(context.Context, string) (string, error) { return token, nil }))
			require.ErrorContains(t, err, "bad [key]")
			assert.NotContains(t, err.Error(), token)
		}
	})
}

func TestA403DoesNotRenewTheToken(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server, tokens := script(reply(403, "{}")), &tokenServer{token: "first"}
		require.ErrorIs(t, read(t.Context(), server.tokenClient(t, tokens.source)), signpace.ErrUnauthorized)
		assert.Equal(t, []string{""}, tokens.asked())
		assert.Len(t, server.seen(), 1)
	})
}

func TestTheLedgerOutlastsTheToken(t *testing.T) {
	virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Limit: 10})
		client := tokenClient(t, vendor, tokensOf(vendor).source)
		for n := range 30 {
			if n%7 == 6 {
				vendor.ExpireKey()
			}
			send(t, client, offer(personNumber(n)))
		}
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestASlowSourceDoesNotOutlastTheDeadline(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server, tokens := script(success()), &tokenServer{token: "first", delay: 5 * sec} // it ignores its context
		client := server.tokenClient(t, tokens.source)
		try := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*sec)
			defer cancel()
			return read(ctx, client)
		}
		require.ErrorIs(t, try(), context.DeadlineExceeded)
		assert.Equal(t, 2*sec, time.Since(server.started))
		require.ErrorIs(t, try(), context.DeadlineExceeded)
		require.NoError(t, try(), "the first call's request to the source serves the third")
		assert.Equal(t, []time.Duration{5 * sec}, server.times())
		assert.Len(t, tokens.asked(), 1)
	})
}

func TestASourceThatHangsFailsACallWithNoDeadline(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server := script(success())
		err := read(t.Context(), server.tokenClient(t, func(context.Context, string) (string, error) {
			<-t.Context().Done()
			return "late", nil
		}))
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		assert.Equal(t, time.Minute, time.Since(server.started))
		assert.Empty(t, server.seen())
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
	virtually(t, func(t *testing.T) {
		server := script(success())
		var source oauthSource = oauthFunc(func() (*oauthToken, error) { return &oauthToken{"access"}, nil })
		require.NoError(t, read(t.Context(), server.tokenClient(t, signpace.FromOAuth2(source))))
		assert.Equal(t, "Bearer access", server.seen()[0].header.Get("Authorization"))

		source = oauthFunc(func() (*oauthToken, error) { return nil, assert.AnError })
		err := read(t.Context(), server.tokenClient(t, signpace.FromOAuth2(source)))
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		require.ErrorIs(t, err, assert.AnError)
		assert.Len(t, server.seen(), 1)
	})
}

func TestKeysWithOneAccountNameShareABudget(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server := script(window(0, 30), success())
		client := server.client(t, letssign.New(), signpace.WithAccount("acme"))
		require.NoError(t, read(t.Context(), client))
		require.NoError(t, read(t.Context(), must(client.ForTenant("second-key"))))
		require.NoError(t, read(t.Context(), must(client.ForTenant("third-key", signpace.WithAccount("acme")))))
		assert.Zero(t, server.times()[1])
		assert.GreaterOrEqual(t, server.times()[2], 30*sec)
		assert.Equal(t, "Bearer third-key", server.seen()[2].header.Get("Authorization"))
	})
}

func TestCredentialOptionsAreChecked(t *testing.T) {
	errorOf := func(_ any, err error) error { return err }
	source := signpace.WithTokenSource((&tokenServer{}).source)
	client := script(success()).client(t, letssign.New(), signpace.WithStore(&memoryStore{}))
	for want, err := range map[string]error{
		"the source is nil": errorOf(signpace.New(letssign.New(), "", signpace.WithTokenSource(nil))),
		"the name is empty": errorOf(signpace.New(letssign.New(), apiKey, signpace.WithAccount(""))),
		"not both":          errorOf(client.ForTenant(apiKey, source)),
		"is empty or":       errorOf(client.ForTenant("")),
		"needs WithAccount": errorOf(client.ForTenant("", source)),
		"base URL":          errorOf(client.ForTenant(apiKey, signpace.WithBaseURL("nowhere"))),
		"not NewTransport":  errorOf(signpace.NewTransport(nil, source)),
	} {
		require.ErrorContains(t, err, want)
	}
	for i, opt := range []signpace.Option{
		retries(1), signpace.WithReserve(0.15), signpace.WithCeiling(1, sec), signpace.WithStore(&memoryStore{}),
		signpace.WithHTTPClient(&http.Client{}), signpace.WithRouteLimit("GET /a", 1, sec), new(eventLog).hook(),
	} {
		require.ErrorContains(t, errorOf(client.ForTenant(apiKey, opt)), "ForTenant takes only", "option %d", i)
	}
	require.NoError(t, errorOf(client.ForTenant("", source, signpace.WithAccount("acme"), signpace.WithBaseURL(stubURL), nil)))
}

func TestTenantsHaveTheirOwnOutboxesAndIdempotencyKeys(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		key := signpace.WithIdempotencyKey("offer-1")
		first := send(t, client, offer(signer), key)
		for range 2 {
			account := vendor.AddAccount()
			tenant := must(client.ForTenant(account.Key()))
			env := send(t, tenant, offer(signer), key)
			assert.Equal(t, env.ID, send(t, tenant, offer(signer), key).ID)
			assert.Equal(t, []signpacetest.Mail{{To: signer, EnvelopeID: env.ID}}, account.Outbox())
			_, err := tenant.Envelopes.Get(t.Context(), first.ID)
			require.ErrorIs(t, err, signpace.ErrNotFound)
		}
		assert.Len(t, vendor.Outbox(), 3)
	})
}
