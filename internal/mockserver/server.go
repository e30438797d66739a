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
	Config Config
	Random *rand.Rand // seeded by Config.Seed; use it only under the lock

	model   Model
	control router
	auth    router
	first   *Account // also counts the other consumer's calls, and requests with an unknown key
	closed  chan struct{}
	busy    sync.WaitGroup

	mu         sync.Mutex // never held while sleeping
	accounts   []*Account
	byKey      map[string]*Account // every API key that was issued, expired ones included
	logins     logins
	faults     []*Injected
	neighbour  time.Time // when the other consumer calls next
	stats      Stats
	host       string                       // of the latest request, for the links in mail
	byToken    map[string]*Recipient        // by the token in the signing link
	briefLinks map[string]*BriefLink        // by their tokens
	allMail    []*Message                   // every account's outbox, in the order of sending
	pdfs       map[[sha256.Size]byte][]byte // each distinct PDF once, since a bulk job repeats one
	webhooks   []webhook                    // not yet delivered
	reminders  []reminder                   // soonest first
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
	cfg.Window = cmp.Or(cfg.Window, model.Window, time.Minute)
	s := &Server{
		Config: cfg, model: model, closed: make(chan struct{}), byKey: map[string]*Account{}, pdfs: map[[sha256.Size]byte][]byte{},
		byToken: map[string]*Recipient{}, briefLinks: map[string]*BriefLink{}, logins: newLogins(),
		Random: rand.New(rand.NewPCG(cfg.Seed, 1)), //nolint:gosec // seeded, so that a test can be repeated
	}
	s.first = s.AddAccount()
	s.control = newRouter(controlPath, s.controlRoutes())
	if model.AuthRoutes != nil {
		s.auth = newRouter(authPath, model.AuthRoutes(s))
	}
	s.neighbour = s.Now().Add(cfg.NeighbourEvery)
	return s, nil
}

// Name returns the name of the server's model.
func (s *Server) Name() string { return s.model.Name }

// BasePath is what follows the host in the vendor's base URL.
func (s *Server) BasePath() string { return s.model.BasePath }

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

// CountEarlyPoll adds one to Stats.PolledTooSoon.
func (s *Server) CountEarlyPoll() { s.stats.PolledTooSoon++ }

// SetLimit changes the number of requests that the first account may make per window.
func (s *Server) SetLimit(limit int) { s.locked(func() { s.first.Limiter.SetLimit(limit) }) }

// Spend takes n tokens as another consumer of the first account would.
func (s *Server) Spend(n int) {
	s.locked(func() {
		s.catchUpNeighbour()
		for range n {
			s.spendAt(s.Now())
		}
	})
}

// catchUpNeighbour counts the calls that the other consumer was due to make up to now.
// Counting them on demand avoids a background goroutine.
func (s *Server) catchUpNeighbour() {
	for ; s.Config.NeighbourEvery > 0 && !s.neighbour.After(s.Now()); s.neighbour = s.neighbour.Add(s.Config.NeighbourEvery) {
		s.spendAt(s.neighbour)
	}
}

func (s *Server) spendAt(at time.Time) {
	if !s.first.Limiter.Take(at).Allowed {
		s.stats.NeighbourRefused++
	}
}

// Now returns the server's time, which differs from the client's by Config.Skew.
func (s *Server) Now() time.Time { return time.Now().Add(s.Config.Skew).UTC() }

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUpReminders()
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
	r, err := readRequest(raw, s.model.BasePath)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.model.AuthRoutes != nil && strings.HasPrefix(raw.URL.Path, authPath+"/") {
		s.serveAuth(raw, r).write(w, false)
		return
	}
	var account *Account
	s.locked(func() { account = s.addressee(raw, r) })
	raw = account.withUsualPath(raw, r)
	r.route, r.unknownName = account.api.find(raw), s.unknownName(raw, r)
	var fault Fault
	var there, back time.Duration
	s.locked(func() { fault, there, back = s.takeFault(r), s.leg(), s.leg() })
	s.sleep(there)
	if fault.LoseRequest {
		panic(http.ErrAbortHandler)
	}
	rep := account.answer(r, fault)
	s.sleep(rep.WorkTime + back + fault.Delay)
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	rep.write(w, fault.CutReply)
}

// leg returns a random network delay for one direction of a round trip.
func (s *Server) leg() time.Duration {
	return time.Duration(s.Random.Int64N(int64(s.Config.Latency) + 1))
}

// answer builds the reply. If the fault discards the real reply and delays the work, the
// work runs in the background, so that the client sees the failure first.
func (a *Account) answer(r *Request, fault Fault) *Reply {
	var rep *Reply
	a.locked(func() { rep = a.receive(r, fault) })
	if rep == nil {
		work := func() (rep *Reply) {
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
		if rep.Status == http.StatusTooManyRequests || rep.OverLimit {
			a.stats.Refused++
		}
		a.vendor.Finish(r, rep)
		rep.Header.Set("Date", a.Now().Format(http.TimeFormat))
	})
	return rep
}

// receive runs the checks that come before the work: the limiters, a scripted error, the
// API key and the idempotency key. It returns nil if the request passes them all.
func (a *Account) receive(r *Request, fault Fault) *Reply {
	a.stats.Requests++
	a.catchUpNeighbour()
	r.Now = a.Now()
	if fault.StatusCode == http.StatusTooManyRequests && !fault.AfterWork {
		return a.scripted(r, fault)
	}
	refusal := a.vendor.Admit(r)
	if refusal != nil {
		return refusal
	}
	if fault.StatusCode != 0 && !fault.AfterWork {
		return a.scripted(r, fault)
	}
	refusal = a.Authenticate(r)
	if refusal != nil {
		return refusal
	}
	if r.unknownName != "" {
		return a.vendor.Failure(r, http.StatusBadRequest, "", "The mock refuses a name that the vendor's API description lacks: "+r.unknownName)
	}
	return a.lockKey(r)
}

// commit does the request's work and starts the delivery of its webhooks.
func (a *Account) commit(r *Request) *Reply {
	a.host = r.Host
	r.Now = a.Now()
	handle := r.route.handle
	if handle == nil {
		handle = a.vendor.NotFound
	}
	rep := handle(r)
	a.settleKey(r, rep)
	hooks := a.takeWebhooks()
	if len(hooks) > 0 {
		a.busy.Go(func() { a.deliver(hooks) })
	}
	return rep
}
