package limiters

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// server enforces a draw's limits. It is an http.RoundTripper.
type server struct {
	Draw
	trace io.Writer // if not nil, gets a line for each request

	mu               sync.Mutex
	network, headers *rand.Rand
	served, refused  int
	neighbour        neighbour
}

// neighbour is another consumer of the same limits.
type neighbour struct {
	random         *rand.Rand
	arises, tries  moment // its next call
	calls, refused int
}

func newServer(d *Draw) *server {
	s := &server{
		Draw:      *d,
		network:   d.random(networkStream),
		headers:   d.random(headerStream),
		neighbour: neighbour{random: d.random(neighbourStream), arises: d.Begin, tries: d.Begin},
	}
	s.Limits = slices.Clone(d.Limits)
	if d.HalfSpent {
		for i := range s.Limits {
			spendHalf(&s.Limits[i], d.Begin)
		}
	}
	return s
}

// spendHalf plays somebody who spent half of the limit over the last third of a window, and then stopped.
func spendHalf(l *Limit, now moment) {
	half, third := l.Size/2, l.Window/3
	for n := range half {
		l.spend(now - third + third*time.Duration(n)/time.Duration(half))
	}
	for l.free(now) > (l.Size+1)/2 {
		l.spend(now)
	}
}

// oneWay returns the time of one way over the network: 35% of the mean round trip, and an exponential tail.
func (s *server) oneWay() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(float64(s.Draw.RoundTrip) * (0.35 + 0.15*s.network.ExpFloat64()))
}

func (s *server) hasToken(now moment) bool {
	for i := range s.Limits {
		if s.Limits[i].free(now) == 0 {
			return false
		}
	}
	return true
}

func (s *server) untilToken(now moment) time.Duration {
	var wait time.Duration
	for i := range s.Limits {
		wait = max(wait, s.Limits[i].untilFree(now, 1))
	}
	return wait
}

func (s *server) spend(now moment) {
	for i := range s.Limits {
		s.Limits[i].spend(now)
	}
}

// runNeighbour makes the neighbour's calls up to now.
func (s *server) runNeighbour(now moment) {
	n := &s.neighbour
	for s.neighbourShare > 0 && n.tries <= now {
		switch {
		case s.hasToken(n.tries):
			s.spend(n.tries)
		case s.neighbourInsists:
			n.tries += s.untilToken(n.tries)
			continue
		default:
			n.refused++
		}
		n.calls++
		n.arises += seconds(n.random.ExpFloat64() / (s.neighbourShare * s.slowest().perSecond()))
		n.tries = max(n.tries, n.arises)
	}
}

func (s *server) serve(now moment) {
	s.spend(now)
	s.served++
	if s.resize != 0 && s.served == s.Calls/2 {
		for i := range s.Limits {
			s.Limits[i].resize(now, s.resize)
		}
	}
}

func (s *server) refuse(now moment) {
	s.refused++
	for i := range s.Limits {
		if s.countsRefused && s.Limits[i].remembersRefusals() {
			s.Limits[i].spend(now)
		}
	}
}

func (s *server) refusals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

func (s *server) answer(now moment) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	s.runNeighbour(now)
	if s.hasToken(now) {
		s.serve(now)
	} else {
		s.refuse(now)
		resp.StatusCode = http.StatusTooManyRequests
		if s.RetryAfter {
			resp.Header.Set("Retry-After", strconv.Itoa(int(Up.round(s.untilToken(now)).Seconds())))
		}
	}
	if s.headers.Float64() >= s.headerless {
		s.describeLimits(resp.Header, now)
	}
	if s.trace != nil {
		_, _ = fmt.Fprintf(s.trace, "%10.3f %d %v\n", (now - s.Begin).Seconds(), resp.StatusCode, resp.Header)
	}
	resp.Header.Set("Date", epoch().Add(now).Format(http.TimeFormat))
	return resp
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(s.oneWay())
	resp := s.answer(time.Since(epoch()))
	resp.Request = req
	time.Sleep(s.oneWay())
	return resp, nil
}
