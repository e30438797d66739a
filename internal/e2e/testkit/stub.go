package testkit

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/letssign"
)

// Answer is one scripted reply.
type Answer struct {
	Status  int
	body    string
	headers []string // "Name: value"
	delay   time.Duration
	Err     error
}

// Reply is an answer with the given status, body and headers.
func Reply(status int, body string, headers ...string) Answer {
	return Answer{Status: status, body: body, headers: headers}
}

// Success is a 200 with an empty JSON object.
func Success(headers ...string) Answer { return Reply(http.StatusOK, "{}", headers...) }

// After returns the same answer, given after a delay.
func (a Answer) After(delay time.Duration) Answer {
	a.delay = delay
	return a
}

// Arrival is a request as the stub saw it.
type Arrival struct {
	at     time.Duration // since the stub was made
	Target string        // "METHOD /path?query"
	Header http.Header
	Body   string
	Length int64
}

// Stub is a server that does exactly as a test says.
type Stub struct {
	Started time.Time
	Answer  func(n int, req *http.Request) Answer // n counts from 0

	mu       sync.Mutex
	arrivals []Arrival
}

// NewStub returns a stub that calls answer for each request.
func NewStub(answer func(n int, req *http.Request) Answer) *Stub {
	return &Stub{Started: time.Now(), Answer: answer}
}

// Script gives the answers in turn, and then the last one for ever.
func Script(answers ...Answer) *Stub {
	return NewStub(func(n int, _ *http.Request) Answer { return answers[min(n, len(answers)-1)] })
}

// RoundTrip implements http.RoundTripper.
func (s *Stub) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	s.arrivals = append(s.arrivals, Arrival{time.Since(s.Started), req.Method + " " + req.URL.RequestURI(), req.Header.Clone(), string(body), req.ContentLength})
	a := s.Answer(len(s.arrivals)-1, req)
	s.mu.Unlock()
	if a.delay > 0 {
		select {
		case <-time.After(a.delay):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	if a.Err != nil {
		return nil, a.Err
	}
	resp := &http.Response{StatusCode: a.Status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(a.body)), ContentLength: int64(len(a.body)), Request: req}
	for _, line := range a.headers {
		name, value, _ := strings.Cut(line, ": ")
		resp.Header.Add(name, value)
	}
	return resp, nil
}

// Seen returns the requests so far.
func (s *Stub) Seen() []Arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.arrivals)
}

// Times returns when each request arrived.
func (s *Stub) Times() []time.Duration {
	var times []time.Duration
	for _, a := range s.Seen() {
		times = append(times, a.at)
	}
	return times
}

// Client returns a client that sends its requests to the stub.
func (s *Stub) Client(t *testing.T, provider signpace.Provider, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	opts = append([]signpace.Option{signpace.WithBaseURL(StubURL), signpace.WithHTTPClient(&http.Client{Transport: s})}, opts...)
	client, err := signpace.New(provider, APIKey, opts...)
	require.NoError(t, err)
	return client
}

// TokenClient returns a client of the stub that gets its tokens from source.
func (s *Stub) TokenClient(t *testing.T, source signpace.TokenSource) *signpace.Client {
	t.Helper()
	client, err := signpace.New(letssign.New(), "", signpace.WithTokenSource(source), signpace.WithBaseURL(StubURL), signpace.WithHTTPClient(&http.Client{Transport: s}))
	require.NoError(t, err)
	return client
}

// Window is a success from a limiter of 60.
func Window(remaining, reset int) Answer {
	return Success("RateLimit-Limit: 60", fmt.Sprint("RateLimit-Remaining: ", remaining), fmt.Sprint("RateLimit-Reset: ", reset))
}

// RoundTripFunc makes a function an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Parts reads a multipart request; a file's entry is its name and its type.
func Parts(t *testing.T, a Arrival) map[string]string {
	t.Helper()
	_, params, err := mime.ParseMediaType(a.Header.Get("Content-Type"))
	require.NoError(t, err)
	form, err := multipart.NewReader(strings.NewReader(a.Body), params["boundary"]).ReadForm(1 << 20)
	require.NoError(t, err)
	got := map[string]string{}
	for name, values := range form.Value {
		got[name] = values[0]
	}
	for name, files := range form.File {
		for _, file := range files {
			got[name] += file.Filename + " as " + file.Header.Get("Content-Type") + ";"
		}
	}
	return got
}

// Transport returns a pacing transport that sends its requests to the stub.
func (s *Stub) Transport(t *testing.T) *signpace.Transport {
	t.Helper()
	transport, err := signpace.NewTransport(s)
	require.NoError(t, err)
	return transport
}
