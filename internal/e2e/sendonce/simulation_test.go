package sendonce_test

import (
	"flag"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	historiesFlag = flag.Uint64("histories", 0, "play this many histories on each mock")
	fromFlag      = flag.Uint64("from", 1, "start with this seed, so that a long run can be split")
	seedFlag      = flag.Uint64("seed", 0, "play only the history of this seed, and print it")
)

func historyCount() uint64 {
	switch {
	case *historiesFlag > 0:
		return *historiesFlag
	case os.Getenv("SIGNPACE_FULL_SIZE") != "":
		return 100_000
	}
	return 100
}

func TestHistories(t *testing.T) {
	// A history leaves nothing behind, so the heap is tiny, and the collector would run all the time.
	usual := debug.SetGCPercent(1000)
	t.Cleanup(func() { debug.SetGCPercent(usual) })
	for _, m := range mocks() {
		t.Run(string(m.name), func(t *testing.T) {
			t.Parallel()
			if *seedFlag > 0 {
				replay(t, m, *seedFlag)
			} else {
				playMany(t, m, historyCount())
			}
		})
	}
}

func playInBubble(t *testing.T, m mock, seed uint64) (h *history) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		h, err = play(m, seed)
		require.NoError(t, err)
	})
	return h
}

// replay prints the history of one seed. The seed fixes the plan and the run of faults, but not the
// client's own jitter, so replay plays it until it fails, up to 200 times.
func replay(t *testing.T, m mock, seed uint64) {
	t.Helper()
	h := playInBubble(t, m, seed)
	for tries := 1; len(h.failures) == 0 && tries < 200; tries++ {
		h = playInBubble(t, m, seed)
	}
	t.Log(h)
	for _, f := range h.failures {
		t.Errorf("%s: %s", f.rule, f.detail)
	}
}

// breach is the histories that broke one rule.
type breach struct {
	seeds    []uint64
	shortest *history
	seed     uint64 // of the shortest
	detail   string
}

func playMany(t *testing.T, m mock, count uint64) {
	t.Helper()
	var sum totals
	breaches := map[rule]breach{}
	for seed := *fromFlag; seed < *fromFlag+count; seed++ {
		h := playInBubble(t, m, seed)
		sum.add(h)
		for _, f := range h.failures {
			b := breaches[f.rule]
			b.seeds = append(b.seeds, seed)
			if b.shortest == nil || len(h.notes) < len(b.shortest.notes) {
				b.shortest, b.seed, b.detail = h, seed, f.detail
			}
			breaches[f.rule] = b
		}
	}
	t.Logf("%d histories: %+v", count, sum)
	for _, r := range slices.Sorted(maps.Keys(breaches)) {
		b := breaches[r]
		seeds := slices.Compact(b.seeds)
		t.Errorf("%s in %d of %d histories, first in %v. The shortest is -seed %d: %s\n%s",
			r, len(seeds), count, seeds[:min(len(seeds), 20)], b.seed, b.detail, b.shortest)
	}
	require.Greater(t, sum.Invitations, sum.Jobs/2, "the histories must get as far as mailing")
}

// totals say how much the histories exercised.
type totals struct {
	Jobs, Calls, Corrections, Killed, Failed int
	Requests, MostRequestsInACall            int
	LongestCall                              time.Duration
	Invitations, KnownDoubts                 int
}

func (sum *totals) add(h *history) {
	sum.Jobs += len(h.jobs)
	sum.Calls += len(h.calls)
	sum.Invitations += len(h.vendor.Outbox())
	sum.KnownDoubts += h.knownDoubts
	for _, c := range h.calls {
		requests := int(c.requests.Load())
		sum.Requests += requests
		sum.MostRequestsInACall = max(sum.MostRequestsInACall, requests)
		sum.LongestCall = max(sum.LongestCall, c.took.Round(time.Second))
		switch {
		case c.killed:
			sum.Killed++
		case c.err != nil:
			sum.Failed++
		case c.correction:
			sum.Corrections++
		}
	}
}
