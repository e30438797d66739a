// Package mockserver holds the fake vendors: each one's limiter, headers, errors
// and state, behind a plain http.Handler. It shares no logic with the client, so
// that a mistake on one side shows on the other. Package signpacetest offers it to
// users and documents its settings.
package mockserver

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Config is documented at signpacetest.Config.
type Config struct {
	Key string // the first account's API key; if empty, that account accepts any key

	Limit  int
	Window time.Duration

	Calls, Envelopes, Mails Allowance

	Latency        time.Duration
	MailDelay      time.Duration
	Skew           time.Duration
	SearchLag      time.Duration
	NeighbourEvery time.Duration
	Seed           uint64

	Webhook       http.Handler
	WebhookSecret string
}

// Stats is documented at signpacetest.Stats.
type Stats struct {
	Requests, Refused, Envelopes int
	NeighbourRefused             int
	PolledTooSoon                int
}

// Server is one fake vendor with one or more accounts.
type Server struct {
	cfg     Config
	model   Model
	control router
	auth    router
	first   *Account // also counts the other consumer's calls, and requests with an unknown key
	closed  chan struct{}
	busy    sync.WaitGroup

	mu         sync.Mutex // never held while sleeping
	accounts   []*Account
	byKey      map[string]*Account // every API key that was issued, expired ones included
	random     *rand.Rand
	faults     []*Injected
	neighbour  time.Time // when the other consumer calls next
	stats      Stats
	host       string                       // of the latest request, for the links in mail
	byToken    map[string]*recipient        // by the token in the signing link
	briefLinks map[string]*briefLink        // by their tokens
	allMail    []*Message                   // every account's outbox, in the order of sending
	pdfs       map[[sha256.Size]byte][]byte // each distinct PDF once, since a bulk job repeats one
	webhooks   []webhook                    // not yet delivered
	serial     int                          // shared by the accounts, so that their ids never collide
}

// New returns a server that must be closed.
func New(model Model, cfg Config) (*Server, error) {
	if cfg.Limit < 0 || min(cfg.Window, cfg.Latency, cfg.MailDelay, cfg.SearchLag, cfg.NeighbourEvery, cfg.Calls.Window, cfg.Envelopes.Window, cfg.Mails.Window) < 0 {
		return nil, errors.New("the mock's limit and durations must not be negative")
	}
	if cfg.Webhook != nil && cfg.WebhookSecret == "" {
		return nil, errors.New("the mock's webhooks need a secret, or no handler could verify them")
	}
	cfg.Window = cmp.Or(cfg.Window, model.window, time.Minute)
	s := &Server{
		cfg: cfg, model: model, closed: make(chan struct{}), byKey: map[string]*Account{}, pdfs: map[[sha256.Size]byte][]byte{},
		byToken: map[string]*recipient{}, briefLinks: map[string]*briefLink{},
		random: rand.New(rand.NewPCG(cfg.Seed, 1)), //nolint:gosec // seeded, so that a test can be repeated
	}
	s.first = s.AddAccount()
	s.control = newRouter(controlPath, s.controlRoutes())
	if model.authRoutes != nil {
		s.auth = newRouter(authPath, model.authRoutes(s))
	}
	s.neighbour = s.now().Add(cfg.NeighbourEvery)
	return s, nil
}

// BasePath is what follows the host in the vendor's base URL.
func (s *Server) BasePath() string { return s.model.basePath }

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

// SetLimit changes the number of requests that the first account may make per window.
func (s *Server) SetLimit(limit int) { s.locked(func() { s.first.limiter.SetLimit(limit) }) }

// Spend takes n tokens as another consumer of the first account would.
func (s *Server) Spend(n int) {
	s.locked(func() {
		s.catchUpNeighbour()
		for range n {
			s.spendAt(s.now())
		}
	})
}

// catchUpNeighbour counts the calls that the other consumer was due to make up to now.
// Counting them on demand avoids a background goroutine.
func (s *Server) catchUpNeighbour() {
	for ; s.cfg.NeighbourEvery > 0 && !s.neighbour.After(s.now()); s.neighbour = s.neighbour.Add(s.cfg.NeighbourEvery) {
		s.spendAt(s.neighbour)
	}
}

func (s *Server) spendAt(at time.Time) {
	if !s.first.limiter.Take(at).Allowed {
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

// ServeHTTP handles one request. It simulates the network's latency, and applies the
// first injected fault that matches.
func (s *Server) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	if strings.HasPrefix(raw.URL.Path, controlPath+"/") {
		s.serveControl(raw).write(w, false)
		return
	}
	if strings.HasPrefix(raw.URL.Path, signingPath) {
		s.serveSigningPage(raw).write(w, false)
		return
	}
	r, err := readRequest(raw, s.model.basePath)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.model.authRoutes != nil && strings.HasPrefix(raw.URL.Path, authPath+"/") {
		s.serveAuth(raw, r).write(w, false)
		return
	}
	account := s.accountFor(r.apiKey())
	r.route = account.api.find(raw)
	var fault Fault
	var there, back time.Duration
	s.locked(func() { fault, there, back = s.takeFault(r), s.leg(), s.leg() })
	s.sleep(there)
	if fault.LoseRequest {
		panic(http.ErrAbortHandler)
	}
	rep := account.answer(r, fault)
	s.sleep(rep.takes + back + fault.Delay)
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	rep.write(w, fault.CutReply)
}

// authPath holds the routes of a vendor's OAuth server.
const authPath = "/oauth"

func (s *Server) serveAuth(raw *http.Request, r *request) *reply {
	rep := jsonReply(http.StatusNotFound, object{"error": "not_found"})
	if matched := s.auth.find(raw); matched.handle != nil {
		s.locked(func() {
			r.now = s.now()
			rep = matched.handle(r)
		})
	}
	return rep
}

// leg is the time of one direction of a round trip.
func (s *Server) leg() time.Duration { return time.Duration(s.random.Int64N(int64(s.cfg.Latency) + 1)) }

// answer builds the reply. If the fault discards the real reply and delays the work, the
// work runs in the background, so that the client sees the failure first.
func (a *Account) answer(r *request, fault Fault) *reply {
	var rep *reply
	a.locked(func() { rep = a.receive(r, fault) })
	if rep == nil {
		work := func() (rep *reply) {
			a.sleep(fault.CommitAfter)
			a.locked(func() { rep = a.commit(r) })
			return rep
		}
		discarded := fault.LoseReply || fault.StatusCode != 0
		if discarded && fault.CommitAfter > 0 {
			a.busy.Go(func() { work() })
		} else {
			rep = work()
		}
		if discarded {
			rep = nil
		}
	}
	a.locked(func() {
		if rep == nil {
			rep = a.scripted(r, fault)
		}
		if rep.status == http.StatusTooManyRequests || rep.overLimit {
			a.stats.Refused++
		}
		a.vendor.finish(r, rep)
		rep.header.Set("Date", a.now().Format(http.TimeFormat))
	})
	return rep
}

// receive runs the checks that come before the work: the limiters, a scripted error, the
// API key and the idempotency key. It returns nil if the request passes them all.
func (a *Account) receive(r *request, fault Fault) *reply {
	a.stats.Requests++
	a.catchUpNeighbour()
	r.now = a.now()
	if fault.StatusCode == http.StatusTooManyRequests && !fault.AfterWork {
		return a.scripted(r, fault)
	}
	refusal := a.vendor.admit(r)
	if refusal != nil {
		return refusal
	}
	if fault.StatusCode != 0 && !fault.AfterWork {
		return a.scripted(r, fault)
	}
	refusal = a.authenticate(r)
	if refusal != nil {
		return refusal
	}
	return a.lockKey(r)
}

// commit does the request's work and starts the delivery of its webhooks.
func (a *Account) commit(r *request) *reply {
	a.host = r.host
	r.now = a.now()
	handle := r.route.handle
	if handle == nil {
		handle = a.vendor.notFound
	}
	rep := handle(r)
	a.settleKey(r, rep)
	hooks := a.takeWebhooks()
	if len(hooks) > 0 {
		a.busy.Go(func() { a.deliver(hooks) })
	}
	return rep
}
