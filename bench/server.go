package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
)

// api is a limiter, and the way in which a server reports on it.
type api struct {
	algorithm
	limit    int
	noReset  bool
	vendor   string // empty for an API of which signpace is told nothing
	provider func() signpace.Provider
}

func (a api) String() string {
	name := fmt.Sprintf("%s %d", a.name, a.limit)
	if a.vendor != "" {
		return a.vendor + ", " + name
	}
	if a.noReset {
		name += ", no Reset"
	}
	return name
}

func letsSignAPI() api {
	return api{algorithm: fixed, limit: 60, vendor: "letssign", provider: letssign.New}
}

func documensoAPI(limit int) api {
	return api{algorithm: onClock, limit: limit, vendor: "documenso", provider: func() signpace.Provider { return documenso.New() }}
}

// signKoiAPI takes an algorithm because the vendor does not say which it uses.
func signKoiAPI(a algorithm, limit int) api {
	return api{algorithm: a, limit: limit, noReset: true, vendor: "signkoi", provider: signkoi.New}
}

func dailyQuotaAPI() api {
	return api{algorithm: rolling, limit: 300, vendor: "dailyquota", provider: func() signpace.Provider { return dailyquota.New() }}
}

// Each direction of a round trip takes between these two.
const shortestLeg, longestLeg = 20 * time.Millisecond, 150 * time.Millisecond

// sample is one request as the server saw it.
type sample struct {
	at        time.Time
	remaining int
	refused   bool
}

// server is an http.RoundTripper with a limiter behind a network.
type server struct {
	api
	mu        sync.Mutex
	limiter   limiter
	ideal     limiter // what the oracle sees
	random    *rand.Rand
	downUntil time.Time
	samples   []sample

	oracleTurn chan struct{}
}

func newServer(a api, seed uint64) *server {
	s := &server{api: a, limiter: a.make(a.limit, window), ideal: a.make(a.limit, window), random: rand.New(rand.NewPCG(seed, 2))} //nolint:gosec // seeded
	s.oracleTurn = make(chan struct{}, 1)
	if a.ideal != nil {
		s.ideal = a.ideal(a.limit, window)
	}
	return s
}

func (s *server) setLimit(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiter.SetLimit(limit)
	s.ideal.SetLimit(limit)
}

func (s *server) goDown(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.downUntil = time.Now().Add(d)
}

func (s *server) travel() {
	s.mu.Lock()
	leg := shortestLeg + time.Duration(s.random.Int64N(int64(longestLeg-shortestLeg)))
	s.mu.Unlock()
	time.Sleep(leg)
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	s.travel()
	resp := s.answer(time.Now())
	resp.Request, resp.Body = req, http.NoBody
	s.travel()
	return resp, nil
}

func (s *server) answer(now time.Time) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := http.Header{}
	if now.Before(s.downUntil) {
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: h}
	}
	d := s.limiter.Take(now)
	s.samples = append(s.samples, sample{now, d.Remaining, !d.Allowed})
	if d.Limit > 0 {
		s.describe(h, d, now)
	}
	if !d.Allowed {
		h.Set("Retry-After", secondsUp(max(d.RetryAt.Sub(now), 1)))
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: h}
	}
	return &http.Response{StatusCode: http.StatusOK, Header: h}
}

func (s *server) describe(h http.Header, d decision, now time.Time) {
	prefix, reset := "X-Ratelimit-", secondsUp(d.Reset.Sub(now))
	switch s.vendor {
	case "letssign":
		prefix = "Ratelimit-"
		h.Set("Ratelimit-Policy", fmt.Sprintf("%d;w=%s", d.Limit, secondsUp(window)))
	case "documenso":
		reset = strconv.FormatInt(d.Reset.Unix(), 10)
		h.Set("Date", now.UTC().Format(http.TimeFormat))
	}
	h.Set(prefix+"Limit", strconv.Itoa(d.Limit))
	h.Set(prefix+"Remaining", strconv.Itoa(d.Remaining))
	if !s.noReset {
		h.Set(prefix+"Reset", reset)
	}
}

func secondsUp(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }

func (s *server) client() *http.Client { return &http.Client{Transport: s} }
