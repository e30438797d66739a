package jwtgrant_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/docusign/jwtgrant"
	"github.com/signpace/signpace/signpacetest"
)

var privateKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

func asPEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func privateKeyPEM() []byte {
	return []byte(asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(privateKey())))
}

type answerFunc func(*http.Request) (*http.Response, error)

// answer replies with body, in which GRANT stands for the request's signed grant.
func answer(status int, body string) answerFunc {
	return func(req *http.Request) (*http.Response, error) {
		text := strings.ReplaceAll(body, "GRANT", req.FormValue("assertion"))
		return &http.Response{StatusCode: status, Header: http.Header{"Location": {"/moved"}}, Body: io.NopCloser(strings.NewReader(text))}, nil
	}
}

// world is a fake Docusign behind a transport that counts requests by path.
type world struct {
	*signpacetest.Server
	cfg     jwtgrant.Config
	counts  map[string]int
	onToken answerFunc // answers token requests instead of the fake, unless nil
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	w.counts[req.URL.Path]++
	if w.onToken != nil && req.URL.Path == "/oauth/token" {
		return w.onToken(req)
	}
	return w.Transport().RoundTrip(req)
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		_, fake := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign})
		w := &world{Server: fake, counts: map[string]int{}}
		w.cfg = jwtgrant.Config{IntegrationKey: "app", UserID: "user", PrivateKey: privateKeyPEM(), AuthURL: fake.AuthURL(), HTTPClient: &http.Client{Transport: w}}
		test(t, w)
	})
}

func (w *world) login(t *testing.T, opts ...signpace.Option) (*signpace.Client, error) {
	return jwtgrant.NewClient(t.Context(), docusign.New(), w.cfg, opts...)
}

func call(t *testing.T, client *signpace.Client) error {
	return client.Do(t.Context(), http.MethodGet, "/templates", nil, nil)
}

func TestAClientLooksUpOnceAndRenewsItsToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client, err := w.login(t)
		require.NoError(t, err)
		for range 60 {
			require.NoError(t, call(t, client))
			time.Sleep(2 * time.Minute)
		}
		assert.Equal(t, 3, w.counts["/oauth/token"], "one for every 55 minutes")

		w.ExpireKey()
		require.NoError(t, call(t, client))
		assert.Equal(t, 4, w.counts["/oauth/token"])
		assert.Equal(t, 1, w.counts["/oauth/userinfo"])
	})
}

func TestABaseURLSavesTheLookup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client, err := w.login(t, signpace.WithBaseURL(w.BaseURL()))
		require.NoError(t, err)
		require.NoError(t, call(t, client))
		assert.Zero(t, w.counts["/oauth/userinfo"])

		w.cfg.AccountID = "other"
		_, err = w.login(t, signpace.WithBaseURL(w.BaseURL()))
		require.ErrorContains(t, err, "the account id names another")
	})
}

func TestMissingConsentGivesTheAddress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const address = "http://vendor.invalid/oauth/auth?client_id=app&redirect_uri=http%3A%2F%2Flocalhost&response_type=code&scope=signature%20impersonation"
		w.cfg.UserID = "no-consent"
		_, atLogin := w.login(t)
		tokens, err := jwtgrant.NewTokenSource(w.cfg)
		require.NoError(t, err)
		client, err := signpace.New(docusign.New(), "", signpace.WithTokenSource(tokens), signpace.WithBaseURL(w.BaseURL()), signpace.WithHTTPClient(w.cfg.HTTPClient))
		require.NoError(t, err)
		for _, err := range []error{atLogin, call(t, client)} {
			require.ErrorIs(t, err, signpace.ErrUnauthorized)
			require.ErrorContains(t, err, " "+address+" ")
			consent, ok := errors.AsType[*jwtgrant.ConsentError](err)
			require.True(t, ok)
			assert.Equal(t, address, consent.URL)
		}

		visit, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		require.NoError(t, err)
		page, err := w.cfg.HTTPClient.Do(visit)
		require.NoError(t, err)
		require.NoError(t, page.Body.Close())
		_, err = w.login(t)
		require.NoError(t, err)
	})
}

func TestAFailedGrantNamesItsCauseAndTheNextStep(t *testing.T) {
	invalid := func(why string) answerFunc {
		return answer(400, `{"error":"invalid_grant","error_description":"`+why+`"}`)
	}
	hang := func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	for text, c := range map[string]struct {
		answer answerFunc
		step   signpace.Step
	}{
		"does not know the user id":         {invalid("user_not_found"), signpace.StepGiveUp},
		"does not know the integration key": {invalid("issuer_not_found"), signpace.StepGiveUp},
		"the private key is not one of":     {invalid("no_valid_keys_or_signatures"), signpace.StepGiveUp},
		"bad [grant]":                       {invalid("bad GRANT"), signpace.StepGiveUp},
		"status 404":                        {answer(404, "<html>GRANT"), signpace.StepGiveUp},
		"status 307":                        {answer(307, ""), signpace.StepGiveUp},
		"status 503":                        {answer(503, "<html>"), signpace.StepRetry},
		"status 429":                        {answer(429, ""), signpace.StepRetry},
		"no usable access token":            {answer(200, "{}"), signpace.StepRetry},
		"EOF":                               {func(*http.Request) (*http.Response, error) { return nil, io.EOF }, signpace.StepRetry},
		"deadline exceeded":                 {hang, signpace.StepRetry},
	} {
		t.Run(text, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				client, err := w.login(t)
				require.NoError(t, err)
				time.Sleep(time.Hour)
				w.onToken = c.answer
				_, atLogin := w.login(t)
				w.ExpireKey()
				later := c.step
				if strings.HasPrefix(text, "status") { // after a working login, the auth URL can't be the cause
					later = signpace.StepRetry
				}
				for err, want := range map[error]signpace.Step{atLogin: c.step, call(t, client): later} {
					require.ErrorContains(t, err, text)
					assert.NotContains(t, err.Error(), "eyJ")
					step, _ := signpace.NextStep(err)
					assert.Equal(t, want, step)
				}
				assert.Zero(t, w.counts["/moved"])
			})
		})
	}
}

func TestAValidTokenOutlastsAFailedRenewal(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client, err := w.login(t)
		require.NoError(t, err)
		w.onToken = answer(503, "")
		time.Sleep(56 * time.Minute)
		require.NoError(t, call(t, client))
		assert.Equal(t, 2, w.counts["/oauth/token"])
	})
}

func TestALoginEndsWithItsContext(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.onToken = func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := jwtgrant.NewClient(ctx, docusign.New(), w.cfg)
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestKeysAsPeopleSaveThemSignTheGrant(t *testing.T) {
	pkcs1 := string(privateKeyPEM())
	pkcs8, err := x509.MarshalPKCS8PrivateKey(privateKey())
	require.NoError(t, err)
	for name, saved := range map[string]string{
		"PKCS 8":               asPEM("PRIVATE KEY", pkcs8),
		"from Notepad":         "\ufeff" + strings.ReplaceAll(pkcs1, "\n", "\r\n"),
		"escaped":              `"` + strings.ReplaceAll(pkcs1, "\n", `\n`) + `"`,
		"on one line":          strings.ReplaceAll(pkcs1, "\n", " "),
		"after the public key": asPEM("PUBLIC KEY", []byte("public")) + pkcs1,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.cfg.PrivateKey, w.onToken = []byte(saved), answer(200, `{"access_token":"GRANT"}`)
				tokens, err := jwtgrant.NewTokenSource(w.cfg)
				require.NoError(t, err)
				grant, err := tokens(t.Context(), "")
				require.NoError(t, err)
				dot := strings.LastIndex(grant, ".")
				signature, err := base64.RawURLEncoding.DecodeString(grant[dot+1:])
				require.NoError(t, err)
				digest := sha256.Sum256([]byte(grant[:dot]))
				require.NoError(t, rsa.VerifyPKCS1v15(&privateKey().PublicKey, crypto.SHA256, digest[:], signature))
			})
		})
	}
}

func TestABadConfigIsRefusedBeforeAnyRequest(t *testing.T) {
	pkcs1 := string(privateKeyPEM())
	edwards, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	key := func(text string) func(*jwtgrant.Config) {
		return func(c *jwtgrant.Config) { c.PrivateKey = []byte(text) }
	}
	for text, spoil := range map[string]func(*jwtgrant.Config){
		"is empty":        key(""),
		"is not PEM":      key(pkcs1[32:]),
		"UTF-16":          key(strings.Join(strings.Split(pkcs1, ""), "\x00")),
		"is a public key": key(asPEM("PUBLIC KEY", []byte("public"))),
		"passphrase":      key(asPEM("ENCRYPTED PRIVATE KEY", []byte("secret"))),
		"is damaged":      key(pkcs1[:200] + pkcs1[300:]),
		"not an RSA key":  key(asPEM("PRIVATE KEY", edwards)),
		"a user id":       func(c *jwtgrant.Config) { c.UserID = " " },
		"with no path":    func(c *jwtgrant.Config) { c.AuthURL += "/oauth/token" },
	} {
		inWorld(t, func(t *testing.T, w *world) {
			spoil(&w.cfg)
			_, err := w.login(t)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			require.ErrorContains(t, err, text)
			assert.NotContains(t, err.Error(), pkcs1[40:60])
			assert.Empty(t, w.counts)
		})
	}
}

func TestAnErrorPageAfterAWorkingLoginIsRetried(t *testing.T) {
	for _, status := range []int{200, 302, 403, 404, 502} {
		inWorld(t, func(t *testing.T, w *world) {
			client, err := jwtgrant.NewClient(t.Context(), docusign.New(), w.cfg)
			require.NoError(t, err)
			w.onToken = answer(status, "<html>Try again</html>")
			w.ExpireKey()
			err = client.Do(t.Context(), http.MethodGet, "/templates", nil, nil)
			require.ErrorIs(t, err, signpace.ErrUnauthorized)
			step, _ := signpace.NextStep(err)
			assert.Equal(t, signpace.StepRetry, step, status)
		})
	}
}

type downStore struct{}

func (downStore) Update(context.Context, string, func([]byte, time.Time) []byte) error {
	return assert.AnError
}

func TestAGrantNeedsNoWorkingStore(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client, err := jwtgrant.NewClient(t.Context(), docusign.New(), w.cfg, signpace.WithStore(downStore{}))
		require.NoError(t, err)
		w.ExpireKey()
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/templates", nil, nil))
	})
}
