package signpace_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

func stepOf(err error) signpace.Step {
	step, _ := signpace.NextStep(err)
	return step
}

// inTurn is a source that gives each answer in turn, and then repeats the last.
func inTurn(answers ...func() (string, error)) signpace.TokenSource {
	var asked atomic.Int64
	return func(context.Context, string) (string, error) {
		return answers[min(int(asked.Add(1)), len(answers))-1]()
	}
}

func giving(token string, err error) func() (string, error) {
	return func() (string, error) { return token, err }
}

// hanging ignores its context until the test ends.
func hanging(t *testing.T) func() (string, error) {
	return func() (string, error) {
		<-t.Context().Done()
		return "late", nil
	}
}

func TestATokenRequestThatHangsIsGivenUp(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Success())
		client := server.TokenClient(t, inTurn(hanging(t), giving("second", nil)))
		assert.Equal(t, signpace.StepRetry, stepOf(testkit.Read(t.Context(), client)))
		time.Sleep(5 * time.Second)
		require.NoError(t, testkit.Read(t.Context(), client))
		assert.Equal(t, "Bearer second", server.Seen()[0].Header.Get("Authorization"))
	})
}

func TestShutdownWaitsAMinuteAtMostForATokenSource(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Success()).TokenClient(t, inTurn(hanging(t)))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		start := time.Now()
		require.Error(t, testkit.Read(ctx, client))
		require.ErrorIs(t, client.Shutdown(ctx), context.DeadlineExceeded)
		require.NoError(t, client.Shutdown(t.Context()))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestCallsGoOnWithAGoodTokenWhileTheSourceFailsOrHangs(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Success())
		client := server.TokenClient(t, inTurn(giving("first", nil), giving("", assert.AnError), hanging(t), giving("second", nil)))
		for range 50 {
			start := time.Now()
			require.NoError(t, testkit.Read(t.Context(), client))
			assert.LessOrEqual(t, time.Since(start), 2*time.Second)
			time.Sleep(3 * time.Second)
		}
		assert.Equal(t, "Bearer second", server.Seen()[49].Header.Get("Authorization"))
	})
}

func TestARevokedLoginEndsTheUseOfItsToken(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server := testkit.Script(testkit.Success())
		client := server.TokenClient(t, inTurn(giving("first", nil), giving("", fmt.Errorf("tenant 7: %w", signpace.ErrLoginRevoked))))
		require.NoError(t, testkit.Read(t.Context(), client))
		time.Sleep(time.Minute)
		err := testkit.Read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrLoginRevoked)
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		assert.Equal(t, signpace.StepGiveUp, stepOf(err))
		assert.Len(t, server.Seen(), 1)
	})
}

type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

func TestAnErrorPageAfterAWorkingOAuth2LoginIsRetried(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		want   signpace.Step
	}{
		{502, "<html>", signpace.StepRetry}, {403, "<html>", signpace.StepRetry}, {400, `{"error":"invalid_grant"}`, signpace.StepGiveUp},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			var failure error
			source := tokenFunc(func() (*oauth2.Token, error) { return &oauth2.Token{AccessToken: "first"}, failure })
			client := testkit.Script(testkit.Success(), testkit.Reply(401, "{}")).TokenClient(t, signpace.FromOAuth2(source))
			require.NoError(t, testkit.Read(t.Context(), client))
			failure = &oauth2.RetrieveError{Response: &http.Response{StatusCode: tc.status}, Body: []byte(tc.body)}
			err := testkit.Read(t.Context(), client)
			require.ErrorIs(t, err, failure)
			assert.Equal(t, tc.want, stepOf(err), tc.status)
		})
	}
}

// replyError is an error of some other HTTP client, which has no response after a network fault.
type replyError struct{ *http.Response }

func (replyError) Error() string { return "no reply" }

func TestFromOAuth2PassesOnAnyOtherError(t *testing.T) {
	source := signpace.FromOAuth2(tokenFunc(func() (*oauth2.Token, error) { return nil, replyError{} }))
	_, err := source(t.Context(), "")
	assert.Equal(t, replyError{}, err)
}

// lockStore is a store that can be taken down, and whose token lock a test can read and set.
type lockStore struct {
	testkit.MapStore
	down atomic.Bool

	mu      sync.Mutex
	preset  []byte // stands in for a missing lock
	name    string
	written []string
}

func (s *lockStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	if s.down.Load() {
		return assert.AnError
	}
	if !strings.HasPrefix(key, "token-lock:") {
		return s.MapStore.Update(ctx, key, change)
	}
	return s.MapStore.Update(ctx, key, func(old []byte, now time.Time) []byte {
		s.mu.Lock()
		defer s.mu.Unlock()
		if old == nil {
			old = s.preset
		}
		value := change(old, now)
		s.name, s.written = key, append(s.written, string(value))
		return value
	})
}

// process returns a client that shares only the store with the others.
func (s *lockStore) process(t *testing.T, vendor *signpacetest.Server, source signpace.TokenSource, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	return tokenClient(t, vendor, source, append(opts, signpace.WithStore(s), signpace.WithAccount("acme"))...)
}

func trySend(t *testing.T, client *signpace.Client) error {
	t.Helper()
	_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
	return err
}

func TestOneProcessAtATimeAsksItsTokenSource(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{})
		var store lockStore
		var asking atomic.Int64
		source := func(context.Context, string) (string, error) {
			assert.EqualValues(t, 1, asking.Add(1))
			defer asking.Add(-1)
			time.Sleep(3 * time.Second)
			return vendor.Key(), nil
		}
		took := testkit.Drive(8, 8, func(int) { assert.NoError(t, trySend(t, store.process(t, vendor, source))) })
		assert.Less(t, took, 30*time.Second, "each frees the lock at once")
		assert.NotContains(t, fmt.Sprint(store.name, store.written), vendor.Key())
	})
}

func TestTheTokenLockOutlastsItsHoldersTimeAndNoMore(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{})
		var store lockStore
		start := time.Now()
		stuck := func(context.Context, string) (string, error) { // like a killed process, it does not free the lock
			time.Sleep(time.Hour)
			return "late", nil
		}
		defer time.Sleep(time.Hour)
		require.Error(t, trySend(t, store.process(t, vendor, stuck)))
		require.NoError(t, trySend(t, store.process(t, vendor, inTurn(giving(vendor.Key(), nil)))))
		assert.InDelta(t, 105, time.Since(start).Seconds(), 2)
	})
}

func TestATokenLockIsFreedSoonAfterAShortOutage(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{})
		var store lockStore
		require.NoError(t, trySend(t, store.process(t, vendor, func(context.Context, string) (string, error) {
			store.down.Store(true)
			return vendor.Key(), nil
		})))
		store.down.Store(false)
		start := time.Now()
		require.NoError(t, trySend(t, store.process(t, vendor, tokensOf(vendor).source)))
		assert.Less(t, time.Since(start), 11*time.Second)
	})
}

func TestAStoredTokenLockIsHonoured(t *testing.T) {
	version1, err := os.ReadFile("testdata/token-lock-v1.json")
	require.NoError(t, err)
	for value, want := range map[string]string{string(version1): "another client holds it", `{"version":2}`: "upgrade signpace", "damaged": ""} {
		testkit.Virtually(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{})
			store := &lockStore{preset: []byte(value)}
			err := trySend(t, store.process(t, vendor, tokensOf(vendor).source))
			assert.Equal(t, "token-lock:"+fmt.Sprintf("%x", sha256.Sum256([]byte("http://vendor.invalid\x00acme"))), store.name)
			if want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, want)
			}
		})
	}
}

func TestWhileTheStoreIsDownOnlyTheFallbackSourceIsAsked(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{})
		var store lockStore
		tokens := tokensOf(vendor)
		running := store.process(t, vendor, tokens.source)
		require.NoError(t, trySend(t, running))

		store.down.Store(true)
		time.Sleep(time.Hour)
		require.NoError(t, trySend(t, running), "its token is still good")
		require.NoError(t, trySend(t, store.process(t, vendor, tokens.source, signpace.WithFallbackTokenSource(inTurn(giving(vendor.Key(), nil))))))
		vendor.ExpireKey()
		err := trySend(t, running)
		require.ErrorContains(t, err, "lock in the store")
		assert.Equal(t, signpace.StepRetry, stepOf(err))
		assert.Len(t, tokens.asked(), 1)

		store.down.Store(false)
		time.Sleep(15 * time.Second)
		require.NoError(t, trySend(t, running))
	})
}
