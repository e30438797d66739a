package sendonce_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// job is one envelope to send and perhaps to correct, with what an app would keep about it in its
// own database, which outlives its processes.
type job struct {
	jobPlan
	name       string
	addresses  []string
	corrected  string // the address that replaces the first one
	templateID string
	lastErr    error // of the delivery after the faults have stopped

	mu          sync.Mutex
	key         string // the caller's own, or the one from an error in doubt
	keylessSend bool   // a send with no key is running, or was made and must not be made again
	// The envelope and its first recipient, as the first successful send reported them.
	envelopeID, recipientID string

	corrector   *process  // the last process to correct it
	corrections int       // how many of that process's calls are running
	settled     time.Time // when their requests will have ended
}

func (h *history) newJob(number int, p jobPlan) *job {
	j := &job{jobPlan: p, name: fmt.Sprint("job", number)}
	j.corrected = j.name + "-corrected@example.com"
	for _, slot := range offerSlots(p.Signers) {
		j.addresses = append(j.addresses, j.name+"-"+slot+"@example.com")
	}
	if p.Keyed {
		j.key = j.name
	}
	if p.Template {
		j.templateID = h.vendor.AddTemplate(signpacetest.Template{Title: "Offer", Slots: offerSlots(p.Signers)})
	}
	return j
}

// call is one call of the client. Its context carries it to the network and the store.
type call struct {
	name       string
	job        *job
	correction bool
	invites    string        // the address that the call is to invite
	steps      *atomic.Int64 // left until the process is killed

	requests  atomic.Int64
	mailed    atomic.Bool // one of its requests invited that address
	disturbed atomic.Bool // it met a fault that can leave a claim without a send

	took       time.Duration
	killed     bool
	err        error
	envelopeID string
}

func (c *call) String() string { return c.name }

type callKey struct{}

func callOf(ctx context.Context) *call {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return &call{name: "the background"}
	}
	return c
}

// work does what a queue's worker would do with a delivery, and returns its last error.
func (h *history) work(d delivery) error {
	w := worker{history: h, delivery: d, job: h.jobs[d.Job]}
	w.steps.Store(int64(d.KillAt))
	err := w.persist(w.send)
	if err != nil || !w.job.Correction {
		return err
	}
	time.Sleep(h.between(time.Millisecond, 3*time.Second))
	return w.persist(w.correct)
}

type worker struct {
	*history
	delivery
	job   *job
	steps atomic.Int64
}

// persist repeats attempt as NextStep advises. The queue also repeats the job of a killed process.
func (w *worker) persist(attempt func() error) error {
	for try := 1; ; try++ {
		err := attempt()
		step, at := signpace.NextStep(err)
		if errors.Is(err, signpace.ErrOutcomeUnknown) && step == signpace.StepGiveUp && !w.job.Keyed {
			step = signpace.StepRetry // with the error's key, as its text says
		}
		if step != signpace.StepRetry || try == w.Tries {
			return err
		}
		if w.Tries == mostCalmTries && errors.Is(err, signpace.ErrRateLimited) {
			w.Deadline = 0 // after a refusal, the pacer may space a send's requests over more than the deadline
		}
		if !w.Impatient {
			time.Sleep(time.Until(at))
		}
	}
}

func (w *worker) send() error {
	j := w.job
	key, allowed := j.beginSend()
	if !allowed {
		return nil
	}
	var opts []signpace.CallOption
	if key != "" {
		opts = append(opts, signpace.WithIdempotencyKey(key))
	}
	var env *signpace.Envelope
	c := &call{invites: j.addresses[0]}
	w.run(c, fmt.Sprintf("sends %s with the key %q", j.name, key), func(ctx context.Context, client *signpace.Client) (err error) {
		if j.Template {
			env, err = client.Templates.Send(ctx, offerFrom(j.templateID, j.addresses...), opts...)
		} else {
			env, err = client.Envelopes.Send(ctx, w.mock.offer(j.addresses...), opts...)
		}
		if err == nil {
			c.envelopeID = env.ID
		}
		return err
	})
	if !c.killed {
		j.endSend(env, c.err)
	}
	return c.err
}

// beginSend returns the key to send with. Without a key, it allows only one send that may mail.
func (j *job) beginSend() (key string, allowed bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.key != "" {
		return j.key, true
	}
	allowed = !j.keylessSend
	j.keylessSend = true
	return "", allowed
}

func (j *job) endSend(env *signpace.Envelope, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	failure, _ := errors.AsType[*signpace.Error](err)
	switch {
	case err == nil:
		for _, r := range env.Recipients {
			if r.Email == j.addresses[0] && j.recipientID == "" {
				j.recipientID, j.envelopeID = r.ID, env.ID
			}
		}
	case j.key != "":
	case errors.Is(err, signpace.ErrOutcomeUnknown):
		j.key = failure.IdempotencyKey
	default:
		j.keylessSend = false // the error says that nobody was mailed, so the app starts afresh
	}
}

func (w *worker) correct() error {
	j := w.job
	j.mu.Lock()
	envelopeID, params := j.envelopeID, signpace.CorrectParams{RecipientID: j.recipientID, Email: j.corrected}
	j.mu.Unlock()
	if envelopeID == "" {
		return nil
	}
	if !w.plan.Store && !w.mock.locksCorrections {
		defer w.awaitTurnToCorrect()()
	}
	c := &call{correction: true, invites: j.corrected}
	w.run(c, "corrects "+j.name, func(ctx context.Context, client *signpace.Client) error {
		_, err := client.Envelopes.Correct(ctx, envelopeID, params)
		return err
	})
	return c.err
}

// awaitTurnToCorrect keeps two processes' corrections of one job a settle time apart, where nothing
// else can. It returns the function that ends the turn.
func (w *worker) awaitTurnToCorrect() (end func()) {
	j := w.job
	for !j.beginCorrection(w.process(w.Process)) {
		time.Sleep(w.mock.settle)
	}
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.corrections--
		j.settled = time.Now().Add(w.mock.settle)
	}
}

func (j *job) beginCorrection(p *process) (allowed bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.corrector != p && (j.corrections > 0 || time.Now().Before(j.settled)) {
		return false
	}
	j.corrector = p
	j.corrections++
	return true
}

// run makes a call in the delivery's process, and records how it ended in c.
func (w *worker) run(c *call, what string, do func(context.Context, *signpace.Client) error) {
	p := w.process(w.Process)
	w.mu.Lock()
	w.calls = append(w.calls, c)
	c.name, c.job, c.steps = fmt.Sprint("call ", len(w.calls)), w.job, &w.steps
	w.mu.Unlock()
	w.note("%s: %s %s (deadline %v)", c, p.name, what, w.Deadline)

	ctx := context.WithValue(p.life, callKey{}, c)
	if w.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Deadline)
		defer cancel()
	}
	watchdog := time.AfterFunc(longestCall, func() {
		w.fail(unbounded, "%s is still running after %v", c, longestCall)
		w.kill(p)
	})
	defer watchdog.Stop()

	start := time.Now()
	c.err = do(ctx, p.client)
	c.took = time.Since(start)
	if ctx.Err() != nil {
		c.disturbed.Store(true)
	}
	if p.dead() {
		c.killed, c.err = true, errKilled
		return
	}
	w.note("%s returns %q, %v", c, c.envelopeID, c.err)
}
