package sendonce_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// history plays one plan. It must run in a synctest bubble.
type history struct {
	mock    mock
	plan    plan
	vendor  *signpacetest.Server
	store   memoryStore
	jobs    []*job
	start   time.Time
	network sync.WaitGroup // the requests on their way

	mu        sync.Mutex
	dice      dice
	faultRate float64
	processes []*process // the living ones, by their number in the plan; nil until one is needed
	lives     int
	calls     []*call
	notes     []note
	failures  []failure

	knownDoubts int // the sends that rightly stay in doubt
}

// note is a line of the history. It is formatted only if the history is printed.
type note struct {
	at     time.Duration
	format string
	args   []any
}

func play(m mock, seed uint64) (*history, error) {
	time.Sleep(day) // virtual time starts where Docusign's search does, and the vendor's clock may be behind
	p := drawPlan(m, seed)
	vendor, err := signpacetest.NewServer(signpacetest.Config{Vendor: m.name, Seed: seed, Skew: p.Skew, MailDelay: p.MailDelay})
	if err != nil {
		return nil, err
	}
	defer vendor.Close()
	h := &history{mock: m, plan: p, vendor: vendor, dice: newDice(seed, 1), processes: make([]*process, p.Processes)}
	for i, j := range p.Jobs {
		h.jobs = append(h.jobs, h.newJob(i, j))
	}
	if p.SentBefore {
		if err := h.sendLongAgo(); err != nil {
			return nil, err
		}
	}
	time.Sleep(time.Duration(h.dice.Int64N(int64(time.Hour)))) // to anywhere in the limiters' windows
	h.start = time.Now()
	for _, r := range p.Rounds {
		h.playRound(r)
	}
	h.finishCalmly()
	h.network.Wait()
	time.Sleep(time.Minute) // for the work that is still in the background
	h.judge()
	return h, nil
}

func (h *history) sendLongAgo() error {
	client, err := h.vendor.NewClient()
	if err != nil {
		return err
	}
	_, err = client.Envelopes.Send(context.Background(), h.mock.offer("earlier@example.com"))
	time.Sleep(day)
	return err
}

func (h *history) playRound(r round) {
	h.note("a round starts: %v of the requests go wrong, and the search lags by %v", r.FaultRate, r.SearchLag)
	h.setFaults(r.FaultRate, r.SearchLag)
	var running sync.WaitGroup
	for _, e := range r.Events {
		running.Go(func() {
			time.Sleep(e.At)
			h.apply(e)
		})
	}
	for _, d := range r.Deliveries {
		running.Go(func() {
			time.Sleep(d.At + h.between(time.Microsecond, time.Millisecond))
			_ = h.work(d) // the judge sees each call's own result
		})
	}
	running.Wait()
	time.Sleep(r.Gap)
}

// finishCalmly stops the faults, and delivers each job once more.
func (h *history) finishCalmly() {
	h.note("the faults stop")
	h.setFaults(0, 0)
	var running sync.WaitGroup
	for i, j := range h.jobs {
		d := delivery{Job: i, Process: (i + len(h.plan.Rounds)) % h.plan.Processes, Tries: mostCalmTries, Deadline: h.plan.CalmDeadline}
		running.Go(func() { j.lastErr = h.work(d) })
	}
	running.Wait()
}

func (h *history) setFaults(rate float64, lag time.Duration) {
	h.store.set(healthy, 0)
	h.vendor.SetSearchLag(lag)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faultRate = rate
}

func (h *history) apply(e event) {
	h.note("%s (process %d, %v)", e.Kind, e.Process, e.Length)
	switch e.Kind {
	case processKilled:
		h.kill(h.process(e.Process))
	case keyAdded:
		h.vendor.AddKey()
		h.redeploy(e.Process)
	case keysReplaced:
		h.vendor.ExpireKey()
		for number := range h.plan.Processes {
			h.redeploy(number)
		}
	case lagChanged:
		h.vendor.SetSearchLag(e.Length)
	case storeGoesDown:
		h.store.set(down, 0)
	case storeSlowsDown:
		h.store.set(slow, 0)
	case storeFillsUp:
		h.store.set(full, 0)
	case storeRecovers:
		h.store.set(healthy, 0)
	case storeEmptied:
		h.store.empty()
	case storeForgets:
		h.store.set(healthy, e.Length)
	}
}

// process returns the living process with that number. If there is none, it starts one with the
// account's newest API key.
func (h *history) process(number int) *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.processes[number] != nil {
		return h.processes[number]
	}
	h.lives++
	p := &process{history: h, name: fmt.Sprintf("process %d.%d", number, h.lives)}
	p.life, p.end = context.WithCancel(context.Background())
	opts := []signpace.Option{signpace.WithHTTPClient(&http.Client{Transport: p})}
	if h.plan.Store {
		opts = append(opts, signpace.WithStore(p))
	}
	client, err := h.vendor.NewClient(opts...)
	if err != nil {
		panic(err) // the options are fixed
	}
	p.client, h.processes[number] = client, p
	return p
}

// redeploy lets the process finish its calls, and gives later ones to a new process.
func (h *history) redeploy(number int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.processes[number] = nil
}

func (h *history) kill(p *process) {
	h.note("%s is killed", p.name)
	p.end()
	h.mu.Lock()
	defer h.mu.Unlock()
	number := slices.Index(h.processes, p)
	if number >= 0 {
		h.processes[number] = nil
	}
}

func (h *history) between(least, most time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.dice.between(least, most)
}

func (h *history) note(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notes = append(h.notes, note{time.Since(h.start), format, args})
}

// String tells the whole history.
func (h *history) String() string {
	lines := []string{fmt.Sprintf("%+v", h.plan)}
	for _, n := range h.notes {
		lines = append(lines, fmt.Sprintf("%12.3fs  ", n.at.Seconds())+fmt.Sprintf(n.format, n.args...))
	}
	return strings.Join(append(lines, fmt.Sprintf("outbox: %+v", h.vendor.Outbox())), "\n")
}
