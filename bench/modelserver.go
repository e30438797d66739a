package main

import (
	"cmp"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// costHeader carries a request's cost to the server, which in life works it out from the body.
const costHeader = "Bench-Cost"

// tooManyAtOnce is the reason for a refusal by a model's atOnce.
const tooManyAtOnce = "concurrent"

// modelServer is an http.RoundTripper with a model's limits behind a network.
type modelServer struct {
	model
	mu        sync.Mutex
	random    *rand.Rand
	budgets   map[budgetKey]*budget
	busyUntil []time.Time // when each request that is being served ends
	serial    int
	refused   int
}

type budgetKey struct {
	limit int // an index into the model's limits
	scope string
}

type budget struct {
	limit
	tokens       meter
	blockedUntil time.Time
}

// reply is the server's decision on one request.
type reply struct {
	now      time.Time
	serial   int // counts the replies, from a random start
	readings map[string]reading
	refusal  string        // the name of the limit that refused, if one did
	wait     time.Duration // until a retry could succeed; zero if the request was accepted
	serving  time.Duration
	busy     int // the requests being served, this one included
}

func (r reply) refused() bool { return r.wait > 0 }

func newModelServer(m model, seed uint64) *modelServer {
	random := rand.New(rand.NewPCG(seed, 2)) //nolint:gosec // seeded
	return &modelServer{model: m, random: random, budgets: map[budgetKey]*budget{}, serial: random.IntN(1000)}
}

func (s *modelServer) RoundTrip(req *http.Request) (*http.Response, error) {
	cost, err := strconv.Atoi(req.Header.Get(costHeader))
	if err != nil {
		return nil, err
	}
	s.travel()
	s.mu.Lock()
	r := s.decide(request{req.Method, req.URL.Path, cost}, time.Now())
	s.mu.Unlock()
	time.Sleep(r.serving)

	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
	if r.refused() {
		resp.StatusCode = cmp.Or(s.status, http.StatusTooManyRequests)
	}
	resp.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	for _, write := range s.headers {
		write(resp.Header, r)
	}
	if s.body != nil {
		body := s.body(r)
		resp.Header.Set("Content-Type", "application/json")
		resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
	s.travel()
	return resp, nil
}

func (s *modelServer) travel() {
	s.mu.Lock()
	leg := s.between(shortestLeg, longestLeg)
	s.mu.Unlock()
	time.Sleep(leg)
}

// The methods below need s.mu.

func (s *modelServer) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Float64()*float64(most-least))
}

// decide accepts a request and charges all its budgets, or refuses it and charges none.
func (s *modelServer) decide(req request, now time.Time) reply {
	s.serial++
	r := reply{now: now, serial: s.serial, readings: map[string]reading{}}
	budgets := s.budgetsFor(req)
	r.wait = s.slotWait(now)
	if r.refused() {
		r.refusal = tooManyAtOnce
	}
	for _, b := range budgets {
		wait := b.refuse(req, now)
		if wait > r.wait {
			r.wait, r.refusal = wait, b.name
		}
	}
	if r.refused() {
		s.refused++
	} else {
		r.serving = s.between(s.serving*3/4, s.serving*5/4)
		s.busyUntil = append(s.busyUntil, now.Add(r.serving))
	}
	r.busy = len(s.busyUntil)
	for _, b := range budgets {
		if !r.refused() {
			b.tokens.spend(now, b.price(req))
		}
		r.readings[b.name] = b.read(now)
	}
	return r
}

func (s *modelServer) budgetsFor(req request) []*budget {
	var budgets []*budget
	for i, l := range s.limits {
		key := budgetKey{i, "all"}
		if l.scope != nil {
			key.scope = l.scope(req)
		}
		if key.scope == "" {
			continue
		}
		if s.budgets[key] == nil {
			s.budgets[key] = &budget{limit: l, tokens: l.meter()}
		}
		budgets = append(budgets, s.budgets[key])
	}
	return budgets
}

// slotWait returns how long it is until the server can work on one more request.
func (s *modelServer) slotWait(now time.Time) time.Duration {
	s.busyUntil = slices.DeleteFunc(s.busyUntil, func(end time.Time) bool { return !now.Before(end) })
	if s.atOnce == 0 || len(s.busyUntil) < s.atOnce {
		return 0
	}
	return slices.MinFunc(s.busyUntil, time.Time.Compare).Sub(now)
}

func (b *budget) price(req request) int {
	if b.byCost {
		return req.cost
	}
	return 1
}

// wait returns how long it is until the budget would accept req.
func (b *budget) wait(req request, now time.Time) time.Duration {
	wait := max(b.blockedUntil.Sub(now), 0)
	if b.tokens.read(now).left < b.price(req) {
		wait = max(wait, b.tokens.readyAt(b.price(req)).Sub(now))
	}
	return wait
}

// refuse is wait for a request that has arrived, which starts a block if it came too soon.
func (b *budget) refuse(req request, now time.Time) time.Duration {
	if b.wait(req, now) > 0 && !now.Before(b.blockedUntil) {
		b.blockedUntil = now.Add(b.block)
	}
	return b.wait(req, now)
}

func (b *budget) read(now time.Time) reading {
	r := b.tokens.read(now)
	if now.Before(b.blockedUntil) {
		r.left, r.reset = 0, b.blockedUntil
	}
	return r
}
