package sendonce_test

import (
	"math"
	"math/rand/v2"
	"time"
)

// A plan is what a seed decides before a history starts: a few jobs, and one to three rounds in
// which a queue delivers them to processes while things go wrong. After the last round the faults
// stop, and the queue delivers every job until it is done.
//
// These combinations are left out, because no client could make them safe:
//
//   - A request that the vendor carries out later than the settle time after it left. A client
//     can't tell it from a lost one, so it could never send again.
//   - A repeat of a send that had no key of the caller's and whose process was killed. The key died
//     with the process, so the repeat would be a new send. The same holds for a duplicate delivery.
//   - On letssign, a key on a template send, or a repeat of one that is in doubt. The vendor has
//     neither a key nor a search for it.
//   - On Dropbox Sign, a store that is emptied while a request's delay and the search's lag add up
//     to more than the settle time. Nothing then shows that the request was ever made.
//   - On Docusign and Dropbox Sign with no store, two processes that make the same correction within
//     one settle time. Each update of a signer mails, and neither vendor has a conditional one.
//   - On Dropbox Sign, a store that loses single values, or that goes back to an earlier state.
//
// One more is left out although a client could make it safe, by holding up every account's first
// send for two settle times: on Dropbox Sign, a store that is emptied before the vendor lists any
// envelope from signpace. Such a store looks like a new one.
type plan struct {
	Processes  int
	Store      bool
	SentBefore bool          // the account has an old envelope from signpace
	Skew       time.Duration // of the vendor's clock
	MailDelay  time.Duration
	Latest     time.Duration // the longest that a request takes to reach the vendor
	Jobs       []jobPlan
	Rounds     []round
	// CalmDeadline is the deadline of each call once the faults have stopped, or zero for none.
	CalmDeadline time.Duration
}

type jobPlan struct {
	Signers                     int
	Template, Keyed, Correction bool
}

type round struct {
	FaultRate  float64 // the share of requests that go wrong
	SearchLag  time.Duration
	Deliveries []delivery
	Events     []event
	Gap        time.Duration // from the end of the round's last call to the next round
}

// delivery hands a job to a process, which makes up to Tries attempts at it as NextStep advises.
type delivery struct {
	At           time.Duration // from the start of the round
	Job, Process int
	Tries        int
	Deadline     time.Duration // of each call, or zero for none
	Impatient    bool          // it tries again at once, whatever RetryAt says
	// KillAt kills the process at that step of the delivery, unless it is zero. The start and the
	// end of each request and of each use of the store are steps.
	KillAt int
}

type event struct {
	At      time.Duration // from the start of the round
	Kind    eventKind
	Process int
	Length  time.Duration // of a lag, or between two losses of a forgetful store
}

type eventKind string

const (
	processKilled  eventKind = "a process is killed"
	keyAdded       eventKind = "a process moves to a further API key"
	keysReplaced   eventKind = "the API keys are revoked and replaced"
	lagChanged     eventKind = "the search's lag changes"
	storeGoesDown  eventKind = "the store goes down"
	storeSlowsDown eventKind = "the store slows down"
	storeFillsUp   eventKind = "the store fills up"
	storeRecovers  eventKind = "the store recovers"
	storeEmptied   eventKind = "the store is emptied"
	storeForgets   eventKind = "the store starts to forget"
)

// dice draws the parts of a history.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) chance(p float64) bool { return d.Float64() < p }

// between draws evenly on a logarithmic scale, so that close races are as common as long waits.
func (d dice) between(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), d.Float64()))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// planner draws a plan for one mock.
type planner struct {
	dice
	mock mock
	plan
	storeLosesData bool
	longestLag     time.Duration
}

func drawPlan(m mock, seed uint64) plan {
	d := newDice(seed, 0)
	p := planner{dice: d, mock: m, longestLag: 5 * time.Minute}
	p.Processes = pick(d, 2, 2, 3)
	p.Store = d.chance(0.6) || m.protection == byClaims && d.chance(0.85)
	p.Skew = pick(d, 0, 0, d.between(time.Second, 10*time.Minute), -d.between(time.Second, 10*time.Minute))
	p.MailDelay = pick(d, 0, d.between(100*time.Millisecond, 5*time.Second))
	p.Latest = m.settle
	p.CalmDeadline = pick(d, 0, 0, 10*time.Second)
	p.storeLosesData = p.Store && d.chance(0.4)
	if p.storeLosesData && m.protection == byClaims {
		p.Latest, p.longestLag, p.SentBefore = m.settle/2, m.settle/2, true
	}
	for range pick(d, 1, 1, 1, 1, 2, 3) {
		p.Jobs = append(p.Jobs, p.job())
	}
	for range pick(d, 1, 1, 1, 2, 2, 3) {
		p.Rounds = append(p.Rounds, p.round())
	}
	if d.chance(0.3) { // only one gap is long, so that the envelopes don't expire
		p.Rounds[d.IntN(len(p.Rounds))].Gap = pick(d, 25*time.Hour, 8*day, 31*day) + d.between(time.Second, 4*day)
	}
	return p.plan
}

func (p *planner) job() jobPlan {
	j := jobPlan{Signers: pick(p.dice, 1, 1, 2), Template: p.chance(0.35), Keyed: p.chance(0.8), Correction: p.chance(0.25)}
	if p.mock.protection == byKeys {
		j.Keyed = j.Keyed && !j.Template
		j.Correction = false // letssign has no such call
	}
	return j
}

func (p *planner) round() round {
	r := round{FaultRate: pick(p.dice, 0, 0.1, 0.25, 0.5), Gap: p.between(time.Millisecond, time.Hour)}
	if p.chance(0.4) {
		r.SearchLag = p.lag()
	}
	for range pick(p.dice, 1, 2, 2, 3) + len(p.Jobs) - 1 {
		r.Deliveries = append(r.Deliveries, p.delivery())
	}
	for range pick(p.dice, 0, 1, 2, 3) {
		r.Events = append(r.Events, p.event())
	}
	return r
}

func (p *planner) lag() time.Duration { return p.between(200*time.Millisecond, p.longestLag) }

// moment draws a time in a round. The longest is well after any lease or claim has run out.
func (p *planner) moment() time.Duration {
	return pick(p.dice, 0, p.between(10*time.Millisecond, 3*time.Second), p.between(time.Second, 5*p.mock.settle))
}

func (p *planner) delivery() delivery {
	d := delivery{At: p.moment(), Job: p.IntN(len(p.Jobs)), Process: p.IntN(p.Processes), Tries: pick(p.dice, 1, 1, 2, 3), Impatient: p.chance(0.5)}
	if p.chance(0.3) {
		d.Deadline = p.between(50*time.Millisecond, 3*p.mock.settle)
	}
	if p.chance(0.25) {
		d.KillAt = 1 + p.IntN(pick(p.dice, 8, 30))
	}
	return d
}

func (p *planner) event() event {
	kinds := []eventKind{processKilled, keyAdded, keysReplaced, lagChanged}
	if p.Store {
		kinds = append(kinds, storeGoesDown, storeSlowsDown, storeFillsUp, storeRecovers)
	}
	if p.storeLosesData {
		kinds = append(kinds, storeEmptied, storeEmptied, storeEmptied, storeEmptied, storeForgets)
	}
	e := event{At: p.moment(), Kind: pick(p.dice, kinds...), Process: p.IntN(p.Processes)}
	switch e.Kind {
	case lagChanged:
		e.Length = p.lag()
	case storeForgets:
		e.Length = p.between(500*time.Millisecond, 20*time.Second)
	}
	return e
}
