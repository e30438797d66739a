package signpace_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

const (
	sec      = time.Second
	apiKey   = "test-api-key"
	stubURL  = "http://api.invalid"
	signer   = "signer@example.com"
	created  = `{"documentId":"d1","status":"pending"}`
	dateAtT0 = "Date: Fri, 15 Jan 2027 08:00:00 GMT"
)

// virtually runs test in virtual time, from 2027-01-15T08:00:00Z.
func virtually(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Unix(1800000000, 0)))
		test(t)
	})
}

// sized returns quick, or full if SIGNPACE_FULL_SIZE is set. The full sizes take minutes.
func sized(quick, full int) int {
	if os.Getenv("SIGNPACE_FULL_SIZE") != "" {
		return full
	}
	return quick
}

// forBothVendors runs test against a vendor that has idempotency keys and one that has drafts.
func forBothVendors(t *testing.T, test func(*testing.T, signpacetest.Vendor)) {
	t.Helper()
	forEachModel(t, []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso}, test)
}

// answer is one scripted reply.
type answer struct {
	status  int
	body    string
	headers []string // "Name: value"
	delay   time.Duration
	err     error
}

func reply(status int, body string, headers ...string) answer {
	return answer{status: status, body: body, headers: headers}
}

func success(headers ...string) answer { return reply(http.StatusOK, "{}", headers...) }

func (a answer) after(delay time.Duration) answer {
	a.delay = delay
	return a
}

// arrival is a request as the stub saw it.
type arrival struct {
	at     time.Duration // since the stub was made
	target string        // "METHOD /path?query"
	header http.Header
	body   string
	length int64
}

// stub is a server that does exactly as a test says.
type stub struct {
	started time.Time
	answer  func(n int, req *http.Request) answer // n counts from 0

	mu       sync.Mutex
	arrivals []arrival
}

func newStub(answer func(n int, req *http.Request) answer) *stub {
	return &stub{started: time.Now(), answer: answer}
}

// script gives the answers in turn, and then the last one for ever.
func script(answers ...answer) *stub {
	return newStub(func(n int, _ *http.Request) answer { return answers[min(n, len(answers)-1)] })
}

func (s *stub) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	s.arrivals = append(s.arrivals, arrival{time.Since(s.started), req.Method + " " + req.URL.RequestURI(), req.Header.Clone(), string(body), req.ContentLength})
	a := s.answer(len(s.arrivals)-1, req)
	s.mu.Unlock()
	if a.delay > 0 {
		select {
		case <-time.After(a.delay):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	if a.err != nil {
		return nil, a.err
	}
	resp := &http.Response{StatusCode: a.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(a.body)), ContentLength: int64(len(a.body)), Request: req}
	for _, line := range a.headers {
		name, value, _ := strings.Cut(line, ": ")
		resp.Header.Add(name, value)
	}
	return resp, nil
}

func (s *stub) seen() []arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.arrivals)
}

func (s *stub) times() []time.Duration {
	var times []time.Duration
	for _, a := range s.seen() {
		times = append(times, a.at)
	}
	return times
}

func (s *stub) client(t *testing.T, provider signpace.Provider, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	opts = append([]signpace.Option{signpace.WithBaseURL(stubURL), signpace.WithHTTPClient(&http.Client{Transport: s})}, opts...)
	client, err := signpace.New(provider, apiKey, opts...)
	require.NoError(t, err)
	return client
}

func read(ctx context.Context, client *signpace.Client) error {
	return client.Do(ctx, http.MethodGet, "/v1/envelopes", nil, nil)
}

func offer(emails ...string) signpace.SendParams {
	params := signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}
	for _, email := range emails {
		params.Signers = append(params.Signers, signpace.Signer{Email: email})
	}
	return params
}

func send(t *testing.T, client *signpace.Client, params signpace.SendParams, opts ...signpace.CallOption) *signpace.Envelope {
	t.Helper()
	env, err := client.Envelopes.Send(t.Context(), params, opts...)
	require.NoError(t, err)
	return env
}

// drive has workers make the calls numbered from 0 to calls-1, and returns how long that took.
func drive(workers, calls int, call func(n int)) time.Duration {
	start := time.Now()
	var next atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < calls; n = int(next.Add(1)) - 1 {
				call(n)
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

func failure(t *testing.T, err error) *signpace.Error {
	t.Helper()
	var e *signpace.Error
	require.ErrorAs(t, err, &e)
	return e
}

func retries(n int) signpace.Option {
	return signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: n})
}

func mailed(vendor *signpacetest.Server) []string {
	var to []string
	for _, mail := range vendor.Outbox() {
		to = append(to, mail.To)
	}
	return to
}

// eventLog collects what the hook hears.
type eventLog struct {
	mu     sync.Mutex
	events []signpace.Event
}

func (l *eventLog) hook() signpace.Option {
	return signpace.WithHook(func(e signpace.Event) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events = append(l.events, e)
	})
}

func (l *eventLog) of(kind signpace.EventKind) []signpace.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.events), func(e signpace.Event) bool { return e.Kind != kind })
}
