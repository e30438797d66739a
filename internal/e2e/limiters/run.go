package limiters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpace/signpace"
)

// A run is cut off at these points, and the calls that are left count as failed.
const (
	mostTime            = 100 // times the oracle's
	mostRefusalsPerCall = 20
)

// Call makes one call, with whatever waiting and retrying its client does.
type Call func(context.Context) error

// Client makes one process's client for a server.
type Client func(server http.RoundTripper) (Call, error)

// Signpace is the [Client] that calls through signpace.NewTransport, with no options.
func Signpace(server http.RoundTripper) (Call, error) {
	transport, err := signpace.NewTransport(server)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://api.invalid/things", nil)
		if err != nil {
			return err
		}
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		switch {
		case resp.StatusCode == http.StatusOK:
		case time.Duration(seconds)*time.Second >= defaultMaxWait: // the transport hands over a refusal that is too long to sit out
			err = &signpace.Error{Kind: signpace.ErrRateLimited, RetryAt: time.Now().Add(time.Duration(seconds) * time.Second)}
		default:
			err = fmt.Errorf("status %d", resp.StatusCode)
		}
		return cmp.Or(err, resp.Body.Close())
	}, nil
}

// defaultMaxWait is the default of [signpace.RetryPolicy.MaxWait].
const defaultMaxWait = 2 * time.Minute

// Result is how a client did on a draw.
type Result struct {
	Draw     *Draw
	Refusals int
	Failed   int   // calls
	Err      error // of the first call that failed
	SentAway int   // times that a call was told when to come back; it did so, and has not failed

	Refused float64 // Refusals, as a share of the calls
	Time    float64 // the job's time over the oracle's
	// Delay is how much later than the oracle's the average call ended, as a share of a window and a
	// round trip. It is measured where calls arise over time, since even a slow client ends such a job on time.
	Delay            float64
	NeighbourRefused float64 // as a share of the neighbour's calls
}

// Within reports whether the result keeps to the bounds.
func (r Result) Within(b Bounds) bool {
	return r.Failed == 0 && r.Refused <= b.Refused && r.Time <= b.Time && r.Delay <= b.Delay
}

func (r Result) String() string {
	text := fmt.Sprintf("draw %3d %6.2f%% %5.2fx", r.Draw.ID, 100*r.Refused, r.Time)
	if r.Draw.arrivals != nil {
		text += fmt.Sprintf(" delay %.2f", r.Delay)
	}
	text += " " + r.Draw.String()
	if r.Failed > 0 {
		text += fmt.Sprintf("; %d FAILED: %v", r.Failed, r.Err)
	}
	return text
}

// Run plays a draw in virtual time. If trace is not nil, it gets a line for each request.
// Workers that wake at the same instant run in any order, so two runs can differ a little.
func Run(t *testing.T, d *Draw, client Client, trace io.Writer) Result {
	t.Helper()
	best := oracle(d)
	j := &job{server: newServer(d), result: Result{Draw: d}}
	j.server.trace = trace
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(epoch().Add(d.Begin)))
		calls := make([]Call, max(d.clients, 1))
		for i := range calls {
			call, err := client(j.server)
			if err != nil {
				t.Fatal(err)
			}
			calls[i] = call
		}
		ctx, cancel := context.WithCancel(t.Context()) // a deadline would change how the client waits
		defer cancel()
		cutOff := time.AfterFunc(min(best.last, 100*24*time.Hour)*mostTime, cancel)
		defer cutOff.Stop()
		var workers sync.WaitGroup
		for i := range d.Workers {
			workers.Go(func() { j.work(ctx, calls[i%len(calls)]) })
		}
		workers.Wait()
	})
	return j.compare(best)
}

// job is a pile of calls that workers take from.
type job struct {
	server *server

	mu     sync.Mutex
	taken  int
	timing timing
	result Result
}

func (j *job) take() (n int, ok bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.taken++
	return j.taken - 1, j.taken <= j.server.Calls
}

func (j *job) work(ctx context.Context, call Call) {
	for n, ok := j.take(); ok; n, ok = j.take() {
		sleepUntil(ctx, epoch().Add(j.server.arrival(n)))
		sentAway, err := j.complete(ctx, call)
		j.mu.Lock()
		j.timing.add(time.Since(epoch()) - j.server.Begin)
		j.result.SentAway += sentAway
		if err != nil {
			j.result.Failed++
			j.result.Err = cmp.Or(j.result.Err, err)
		}
		j.mu.Unlock()
	}
}

// complete makes a call, and repeats it whenever the client gives a time to come back.
func (j *job) complete(ctx context.Context, call Call) (sentAway int, err error) {
	for ctx.Err() == nil && j.server.refusals() < mostRefusalsPerCall*j.server.Calls {
		err = call(ctx)
		failure, ok := errors.AsType[*signpace.Error](err)
		if !ok || failure.RetryAt.IsZero() {
			return sentAway, err
		}
		sentAway++
		time.Sleep(time.Millisecond) // or a RetryAt in the past would stop the virtual clock
		sleepUntil(ctx, failure.RetryAt)
	}
	return sentAway, errors.New("the run was cut off")
}

func sleepUntil(ctx context.Context, at time.Time) {
	wait := time.Until(at)
	if wait <= 0 {
		return
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

func (j *job) compare(best timing) Result {
	r, s := j.result, j.server
	r.Refusals = s.refused
	r.Refused = float64(s.refused) / float64(s.Calls)
	r.Time = float64(j.timing.last) / float64(best.last)
	r.NeighbourRefused = float64(s.neighbour.refused) / float64(max(s.neighbour.calls, 1))
	if s.arrivals != nil {
		later := (j.timing.total - best.total) / float64(s.Calls)
		r.Delay = later / (s.slowest().Window + s.Draw.RoundTrip).Seconds()
	}
	return r
}
