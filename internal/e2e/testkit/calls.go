package testkit

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// Values that many tests use.
const (
	APIKey   = "test-api-key"
	StubURL  = "http://api.invalid"
	Signer   = "signer@example.com"
	Created  = `{"documentId":"d1","status":"pending"}`
	DateAtT0 = "Date: Fri, 15 Jan 2027 08:00:00 GMT"
)

// Read makes one GET request.
func Read(ctx context.Context, client *signpace.Client) error {
	return client.Do(ctx, http.MethodGet, "/v1/envelopes", nil, nil)
}

// Offer describes a send of one PDF to the given signers.
func Offer(emails ...string) signpace.SendParams {
	params := signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}
	for _, email := range emails {
		params.Signers = append(params.Signers, signpace.Signer{Email: email})
	}
	return params
}

// Send makes a send that must succeed.
func Send(t *testing.T, client *signpace.Client, params signpace.SendParams, opts ...signpace.CallOption) *signpace.Envelope {
	t.Helper()
	env, err := client.Envelopes.Send(t.Context(), params, opts...)
	require.NoError(t, err)
	return env
}

// Failure returns the *signpace.Error that err must be.
func Failure(t *testing.T, err error) *signpace.Error {
	t.Helper()
	var e *signpace.Error
	require.ErrorAs(t, err, &e)
	return e
}

// Retries sets MaxRetries.
func Retries(n int) signpace.Option {
	return signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: n})
}

// Mailed returns the addresses in the outbox, in order.
func Mailed(vendor *signpacetest.Server) []string {
	var to []string
	for _, mail := range vendor.Outbox() {
		to = append(to, mail.To)
	}
	return to
}

// SecondSigner is the address of a second signer.
const SecondSigner = "second@example.com"

// Get reads an envelope, once the vendor has had time to mail.
func Get(t *testing.T, client *signpace.Client, id string) *signpace.Envelope {
	t.Helper()
	time.Sleep(time.Second) // Documenso mails in the background
	env, err := client.Envelopes.Get(t.Context(), id)
	require.NoError(t, err)
	return env
}

// Listed returns the ids in a list, up to its first error.
func Listed(t *testing.T, client *signpace.Client, params signpace.ListParams) (ids []string, err error) {
	t.Helper()
	for env, err := range client.Envelopes.List(t.Context(), params) {
		if err != nil {
			return ids, err
		}
		ids = append(ids, env.ID)
	}
	return ids, nil
}

const (
	// Day is a day of virtual time.
	Day = 24 * time.Hour
	// longestStop is the longest that anything can keep calls from leaving: a monthly quota.
	longestStop = 33 * Day
)

// RequireShortLine holds an error to what a log or a terminal can take.
func RequireShortLine(t *testing.T, err error) {
	t.Helper()
	text := Failure(t, err).Error()
	require.Less(t, len(text), 8<<10)
	require.True(t, utf8.ValidString(text), "%q", text)
	require.False(t, strings.ContainsFunc(text, unicode.IsControl), "%q", text)
}

// RequireRecovery makes calls that may fail, and then one, a month later, that must leave at once.
func RequireRecovery(t *testing.T, client *signpace.Client, heal func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Day)
	defer cancel()
	errs := make([]error, 6)
	took := Drive(3, len(errs), func(n int) { errs[n] = Read(ctx, client) })
	require.Less(t, took, Day, "a call was stranded")
	for _, err := range errs {
		if err != nil {
			RequireShortLine(t, err)
		}
	}
	for _, limit := range client.RateLimits() {
		require.GreaterOrEqual(t, limit.Limit, 0)
		if limit.Bucket == "hidden" && limit.Remaining < 0 {
			require.Equal(t, -1, limit.Remaining, "no header shows what is left of it")
		} else {
			require.GreaterOrEqual(t, limit.Remaining, 0)
		}
		require.Zero(t, limit.InFlight+limit.Waiting)
		require.Positive(t, limit.Window)
	}
	heal()
	time.Sleep(longestStop)
	require.Zero(t, Drive(1, 1, func(int) { assert.NoError(t, Read(t.Context(), client)) }))
}

// AssertMailedOnce checks that so many people got one mail each.
func AssertMailedOnce(t *testing.T, vendor *signpacetest.Server, people int) {
	t.Helper()
	counts := MailCounts(vendor)
	assert.Len(t, counts, people)
	assert.Len(t, vendor.Outbox(), people)
}

// Do makes a request, written as "METHOD /path", that must succeed.
func Do(t *testing.T, client *signpace.Client, request string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	assert.NoError(t, client.Do(t.Context(), method, path, nil, nil))
}

// PersonNumber returns the address of the nth signer.
func PersonNumber(n int) string { return fmt.Sprintf("signer%d@example.com", n) }

// MailCounts waits for late work, and counts each person's mails.
func MailCounts(vendor *signpacetest.Server) map[string]int {
	time.Sleep(time.Minute)
	counts := map[string]int{}
	for _, to := range Mailed(vendor) {
		counts[to]++
	}
	return counts
}

// Reads has workers make the GET requests, and returns how long that took.
func Reads(t *testing.T, client *signpace.Client, workers, calls int) time.Duration {
	t.Helper()
	return Drive(workers, calls, func(int) { assert.NoError(t, Read(t.Context(), client)) })
}

// SendWithin sends with the address as its key, and checks that the call returns within limit.
func SendWithin(t *testing.T, client *signpace.Client, limit time.Duration, email string) (*signpace.Envelope, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	start := time.Now()
	env, err := client.Envelopes.Send(ctx, Offer(email), signpace.WithIdempotencyKey(email))
	assert.LessOrEqual(t, time.Since(start), limit)
	return env, err
}

// Through makes a request with an ordinary http.Client, and returns the status.
func Through(t *testing.T, rt http.RoundTripper, method, url string, body io.Reader, header ...string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := (&http.Client{Transport: rt}).Do(req)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, resp.Body)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return resp.StatusCode
}

// AnotherClient returns a new client of the mock, as another process would have.
func AnotherClient(t *testing.T, vendor *signpacetest.Server, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	client, err := vendor.NewClient(opts...)
	require.NoError(t, err)
	return client
}
