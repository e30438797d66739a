package oauth_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

func TestFourProcessesKeepOneLoginAliveThrough100Renewals(t *testing.T) {
	onEveryModel(t, func(t *testing.T, w *world) {
		acme := w.connect()
		clients := []*signpace.Client{w.process(acme), w.process(acme), w.process(acme), w.process(acme)}
		for round := range 100 {
			if round%2 == 0 {
				acme.ExpireAccessTokens()
			} else {
				time.Sleep(25 * time.Hour)
			}
			testkit.Drive(4, 4, func(n int) { assert.NoError(t, call(t, clients[n])) })
		}
		assert.Equal(t, 100, w.Renewals())
	})
}

// Without this, the test above would prove nothing.
func TestWithoutAStoreTwoProcessesRevokeTheLogin(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		acme := w.connect()
		time.Sleep(25 * time.Hour)
		testkit.Drive(2, 2, func(int) {
			client, err := w.app().Client(t.Context(), w.tenants(), acme.storage())
			if assert.NoError(t, err) {
				_ = call(t, client) // the first to renew may get its call in
			}
		})
		require.ErrorIs(t, call(t, w.process(acme)), signpace.ErrLoginRevoked)
	})
}

func TestOneProcessNeedsNoStoreForAClientPerJob(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		acme, app, tenants := w.connect(), w.app(), w.tenants()
		time.Sleep(25 * time.Hour)
		testkit.Drive(8, 8, func(int) {
			client, err := app.Client(t.Context(), tenants, acme.storage())
			if assert.NoError(t, err) {
				assert.NoError(t, call(t, client))
			}
		})
		assert.Equal(t, 1, w.Renewals())
	})
}

func TestATokenIsRenewedBeforeTheVendorRejectsIt(t *testing.T) {
	onModels(t, []signpacetest.Vendor{signpacetest.DropboxSign}, func(t *testing.T, w *world) {
		client := w.process(w.connect())
		before := w.Stats().Requests
		for range 400 {
			require.NoError(t, call(t, client))
			time.Sleep(30 * time.Second)
		}
		assert.Equal(t, 400, w.Stats().Requests-before)
		assert.Equal(t, 3, w.Renewals())
	})
}

func TestARevokedLoginIsToldFromOtherFailures(t *testing.T) {
	fault := func(f signpacetest.Fault) func(*world, *customer) {
		f.Match = "/oauth/token"
		return func(w *world, _ *customer) { w.Expect(w.t, f) }
	}
	for name, tc := range map[string]struct {
		spoil   func(*world, *customer)
		step    signpace.Step
		revoked bool
	}{
		"revoked":        {func(_ *world, c *customer) { c.RevokeLogins() }, signpace.StepGiveUp, true},
		"a wrong secret": {func(w *world, _ *customer) { w.secret = "wrong-secret" }, signpace.StepGiveUp, false},
		"a 503":          {fault(signpacetest.Fault{StatusCode: 503}), signpace.StepRetry, false},
		"a 429":          {fault(signpacetest.Fault{StatusCode: 429}), signpace.StepRetry, false},
		"a proxy's 403":  {fault(signpacetest.Fault{StatusCode: 403}), signpace.StepRetry, false},
		"a redirect":     {fault(signpacetest.Fault{StatusCode: 307}), signpace.StepRetry, false},
		"a page as 200":  {fault(signpacetest.Fault{StatusCode: 200}), signpace.StepRetry, false},
		"a lost request": {fault(signpacetest.Fault{LoseRequest: true}), signpace.StepRetry, false},
		"a hang":         {fault(signpacetest.Fault{LoseRequest: true, Delay: time.Hour}), signpace.StepRetry, false},
	} {
		t.Run(name, func(t *testing.T) {
			onSingleUseModels(t, func(t *testing.T, w *world) {
				acme := w.connect()
				time.Sleep(25 * time.Hour)
				tc.spoil(w, acme)
				client := w.process(acme)
				_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
				requireFailure(t, err, tc.step)
				require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
				assert.EqualValues(t, 2, w.tokenRequests.Load(), "the exchange, and one try at a renewal")
				if tc.revoked {
					require.ErrorIs(t, err, signpace.ErrLoginRevoked)
					require.NoError(t, acme.save(t.Context(), w.consent(acme.Account)))
				} else {
					require.NotErrorIs(t, err, signpace.ErrLoginRevoked)
				}
				if w.secret != signpacetest.ClientSecret {
					w.secret = signpacetest.ClientSecret
					client = w.process(acme)
				}
				time.Sleep(15 * time.Second)
				require.NoError(t, call(t, client))
			})
		})
	}
}

func TestALoginThatIsRemovedOrReplacedStopsItsClient(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		acme := w.connect()
		client, idle := w.process(acme), w.process(acme)
		require.NoError(t, call(t, client))
		require.NoError(t, call(t, idle))

		acme.set(nil)
		time.Sleep(time.Minute)
		_, err := w.app().Client(t.Context(), w.tenants(), acme.storage())
		for _, err := range []error{err, call(t, client)} {
			requireFailure(t, err, signpace.StepGiveUp)
			require.ErrorIs(t, err, signpace.ErrLoginRevoked)
		}

		require.NoError(t, acme.save(t.Context(), w.consent(w.AddAccount())))
		time.Sleep(time.Minute)
		for _, err := range []error{call(t, client), call(t, idle)} {
			requireFailure(t, err, signpace.StepGiveUp)
			require.ErrorContains(t, err, "another account")
		}

		acme.loadFails.Store(true)
		_, err = w.app().Client(t.Context(), w.tenants(), acme.storage())
		requireFailure(t, err, signpace.StepRetry)
	})
}

func TestARenewalThatCannotBeSavedIsNotUsedOrLost(t *testing.T) {
	for name, outage := range map[string]func(*world, *customer, bool){
		"saves fail": func(*world, *customer, bool) {},
		"the database that is also the store is down": func(w *world, c *customer, down bool) {
			c.loadFails.Store(down)
			w.store.down.Store(down)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSingleUseModels(t, func(t *testing.T, w *world) {
				acme := w.connect()
				first, second := w.process(acme), w.process(acme)
				time.Sleep(25 * time.Hour)
				acme.saveFails.Store(true)
				before := w.Stats().Requests
				requireFailure(t, call(t, first), signpace.StepRetry) // its last call

				outage(w, acme, true)
				for start := time.Now(); time.Since(start) < 10*time.Minute; time.Sleep(7 * time.Second) {
					requireFailure(t, call(t, second), signpace.StepRetry)
				}
				assert.Equal(t, before, w.Stats().Requests, "the unsaved token was not used")

				acme.saveFails.Store(false)
				outage(w, acme, false)
				require.NoError(t, call(t, second))
				assert.Equal(t, 1, w.Renewals())
			})
		})
	}
}

func TestAnUnsavedRenewalDoesNotReplaceALaterConsent(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		acme := w.connect()
		client := w.process(acme)
		time.Sleep(25 * time.Hour)
		acme.saveFails.Store(true)
		require.Error(t, call(t, client))
		acme.RevokeLogins()
		later := w.consent(acme.Account)
		acme.saveFails.Store(false)
		require.NoError(t, acme.save(t.Context(), later))
		time.Sleep(time.Minute)
		require.NoError(t, call(t, client))
	})
}

func TestWhileTheStoreIsDownTheSavedTokenIsUsedAndNotRenewed(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		acme := w.connect()
		w.store.down.Store(true)
		client := w.process(acme)
		require.NoError(t, call(t, client))

		time.Sleep(25 * time.Hour)
		requireFailure(t, call(t, client), signpace.StepRetry)
		assert.Zero(t, w.Renewals())

		w.store.down.Store(false)
		time.Sleep(15 * time.Second)
		require.NoError(t, call(t, client))
	})
}

func TestARenewalUnderWayDoesNotUndoWhatTheCustomerDoesMeanwhile(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		otherAccount, err := w.consent(w.AddAccount()).MarshalBinary()
		require.NoError(t, err)
		for _, saved := range [][]byte{nil, otherAccount} { // they disconnect, or connect another account
			acme := w.connect()
			time.Sleep(25 * time.Hour)
			client := w.process(acme)
			time.AfterFunc(100*time.Millisecond, func() { acme.set(saved) }) // while the request for a token is out
			requireFailure(t, call(t, client), signpace.StepGiveUp)
			time.Sleep(time.Minute)
			assert.Equal(t, saved, acme.value)
		}
	})
}

func TestShutdownWaitsUntilARenewalIsSaved(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		acme, tenants := w.connect(), w.tenants(signpace.WithStore(&w.store))
		time.Sleep(25 * time.Hour)
		client, err := w.app().Client(t.Context(), tenants, acme.storage())
		require.NoError(t, err)
		spent, err := acme.load(t.Context())
		require.NoError(t, err)

		go func() {
			_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
			assert.ErrorIs(t, err, signpace.ErrShuttingDown)
		}()
		time.Sleep(100 * time.Millisecond) // the request for a token is out
		require.NoError(t, tenants.Shutdown(t.Context()))

		saved, err := acme.load(t.Context())
		require.NoError(t, err)
		before, _ := spent.Value()
		after, _ := saved.Value()
		assert.NotEqual(t, before, after, "a process that ends now would lose the login")
		time.Sleep(time.Second) // for the lock to be freed
	})
}
