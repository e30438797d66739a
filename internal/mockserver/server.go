// Package mockserver holds the fake vendors: each one's limiter, headers, errors
// and state, behind a plain http.Handler. It shares no logic with the client, so
// that a mistake on one side shows on the other. Package signpacetest offers it to
// users and documents its settings.
package mockserver

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Config is documented at signpacetest.Config.
type Config struct {
	Vendor string
	Key    string // the only one accepted; any if empty

	Limit  int
	Window time.Duration

	Calls, Envelopes, Mails Allowance

	Latency        time.Duration
	Skew           time.Duration
	NeighbourEvery time.Duration
	Seed           uint64

	Webhook       http.Handler
	WebhookSecret string
}

// Stats is documented at signpacetest.Stats.
type Stats struct {
	Requests, Refused, Envelopes int
	NeighbourRefused             int
}

// vendor is what differs between the fake vendors. Its methods run under Server.mu.
type vendor interface {
	// admit runs the limiters. It returns a refusal, or nil.
	admit(r *request) *reply
	// finish adds the headers that the limiters and the vendor put on a reply.
	finish(r *request, rep *reply)
	failure(r *request, status int, code, message string) *reply
	keyed(r *request) bool
	serve(r *request) *reply
	announce(kind string, e *envelope, r *recipient)
}

// Server is one fake vendor with one account.
type Server struct {
	cfg      Config
	basePath string
	closed   chan struct{}
	busy     sync.WaitGroup

	mu        sync.Mutex // never held while sleeping
	vendor    vendor
	limiter   Limiter
	random    *rand.Rand
	faults    []*Fault
	neighbour time.Time // of its next call
	stats     Stats
	keys      map[string]*keyRecord
	store
}

// Vendors lists the names that Config.Vendor takes.
func Vendors() []string {
	return []string{"letssign", "documenso", "documenso-legacy", "signkoi", "dailyquota"}
}

// New returns a server that must be closed.
func New(cfg Config) (*Server, error) {
	if cfg.Limit < 0 || min(cfg.Window, cfg.Latency, cfg.NeighbourEvery, cfg.Calls.Window, cfg.Envelopes.Window, cfg.Mails.Window) < 0 {
		return nil, errors.New("the mock's limit and durations must not be negative")
	}
	if cfg.Webhook != nil && cfg.WebhookSecret == "" {
		return nil, errors.New("the mock's webhooks need a secret, or no handler could verify them")
	}
	cfg.Window = cmp.Or(cfg.Window, time.Minute)
	s := &Server{
		cfg: cfg, closed: make(chan struct{}), keys: map[string]*keyRecord{}, store: newStore(),
		random: rand.New(rand.NewPCG(cfg.Seed, 1)), //nolint:gosec // seeded, so that a test can be repeated
	}
	switch cfg.Vendor {
	case "letssign":
		s.vendor, s.limiter = newLetsSign(s), NewFixed(cmp.Or(cfg.Limit, 60), cfg.Window)
	case "documenso":
		s.vendor, s.limiter, s.basePath = newDocumenso(s, false), NewClock(cmp.Or(cfg.Limit, 1000), cfg.Window), "/api/v2"
	case "documenso-legacy":
		s.vendor, s.limiter, s.basePath = newDocumenso(s, true), NewClock(cmp.Or(cfg.Limit, 100), cfg.Window), "/api/v2"
	case "signkoi":
		s.vendor, s.limiter, s.basePath = newSignKoi(s), NewFixed(cmp.Or(cfg.Limit, 60), cfg.Window), "/api"
	case "dailyquota":
		s.vendor, s.limiter = newDailyQuota(s), NewRolling(cmp.Or(cfg.Limit, 300), cfg.Window)
	default:
		return nil, fmt.Errorf("there is no mock of %q, only of %s", cfg.Vendor, strings.Join(Vendors(), ", "))
	}
	s.neighbour = s.now().Add(cfg.NeighbourEvery)
	return s, nil
}

// BasePath is what follows the host in the vendor's base URL.
func (s *Server) BasePath() string { return s.basePath }

// Close cuts delays short and waits for the work in the background.
func (s *Server) Close() {
	s.locked(func() {
		select {
		case <-s.closed:
		default:
			close(s.closed)
		}
	})
	s.busy.Wait()
}

// Stats returns the counts so far.
func (s *Server) Stats() (stats Stats) {
	s.locked(func() {
		s.catchUpNeighbour()
		stats = s.stats
	})
	return stats
}

// SetLimit changes the plan.
func (s *Server) SetLimit(limit int) { s.locked(func() { s.limiter.SetLimit(limit) }) }

// Spend takes n tokens as another consumer of the key would.
func (s *Server) Spend(n int) {
	s.locked(func() {
		s.catchUpNeighbour()
		for range n {
			s.spendAt(s.now())
		}
	})
}

// catchUpNeighbour plays the other consumer's calls up to now, which needs no goroutine.
func (s *Server) catchUpNeighbour() {
	for ; s.cfg.NeighbourEvery > 0 && !s.neighbour.After(s.now()); s.neighbour = s.neighbour.Add(s.cfg.NeighbourEvery) {
		s.spendAt(s.neighbour)
	}
}

func (s *Server) spendAt(at time.Time) {
	if !s.limiter.Take(at).Allowed {
		s.stats.NeighbourRefused++
	}
}

func (s *Server) now() time.Time { return time.Now().Add(s.cfg.Skew).UTC() }

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-s.closed:
	}
}

// ServeHTTP takes a request through the network, the limiters, the key check and
// the work, with whatever fault is due.
func (s *Server) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	if strings.HasPrefix(raw.URL.Path, controlPrefix) {
		s.control(w, raw)
		return
	}
	r, err := readRequest(raw, s.basePath)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var fault Fault
	var there, back time.Duration
	s.locked(func() { fault, there, back = s.takeFault(r), s.leg(), s.leg() })
	s.sleep(there)
	if fault.LoseRequest {
		panic(http.ErrAbortHandler)
	}
	rep := s.answer(r, fault)
	s.sleep(back + fault.Delay)
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	rep.write(w, fault.CutReply)
}

// leg is the time of one direction of a round trip.
func (s *Server) leg() time.Duration { return time.Duration(s.random.Int64N(int64(s.cfg.Latency) + 1)) }

func (s *Server) answer(r *request, fault Fault) *reply {
	var rep *reply
	s.locked(func() { rep = s.receive(r, fault) })
	if rep == nil {
		work := func() (rep *reply) {
			s.sleep(fault.CommitAfter)
			s.locked(func() { rep = s.commit(r) })
			return rep
		}
		unheard := fault.LoseReply || fault.StatusCode != 0
		if unheard && fault.CommitAfter > 0 {
			s.busy.Go(func() { work() })
		} else {
			rep = work()
		}
		if unheard {
			rep = nil
		}
	}
	s.locked(func() {
		if rep == nil {
			rep = s.scripted(r, fault)
		}
		if rep.status == http.StatusTooManyRequests {
			s.stats.Refused++
		}
		s.vendor.finish(r, rep)
		rep.header.Set("Date", s.now().Format(http.TimeFormat))
	})
	return rep
}

// receive returns the reply to a request that gets no further than the door, else nil.
func (s *Server) receive(r *request, fault Fault) *reply {
	s.stats.Requests++
	s.catchUpNeighbour()
	r.now = s.now()
	if fault.StatusCode == http.StatusTooManyRequests && !fault.AfterWork {
		return s.scripted(r, fault)
	}
	if refusal := s.vendor.admit(r); refusal != nil {
		return refusal
	}
	if fault.StatusCode != 0 && !fault.AfterWork {
		return s.scripted(r, fault)
	}
	if key := r.apiKey(); key == "" || s.cfg.Key != "" && key != s.cfg.Key {
		return s.vendor.failure(r, http.StatusUnauthorized, "", "Invalid token")
	}
	return s.lockKey(r)
}

func (s *Server) commit(r *request) *reply {
	r.now = s.now()
	rep := s.vendor.serve(r)
	s.settleKey(r, rep)
	if hooks := s.takeWebhooks(); len(hooks) > 0 {
		s.busy.Go(func() { s.deliver(hooks) })
	}
	return rep
}
