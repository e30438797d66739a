package ledger_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
)

// history is a random run of requests and replies. A real limiter answers most of them, with a
// neighbour on some seeds. The other replies need not make sense, since a server may say anything.
type history struct {
	random   *rand.Rand
	key      estimate.Spec
	server   mockserver.Limiter
	cost     int
	reset    bool
	crowded  bool
	nonsense int // of a hundred replies
	pace     time.Duration
	now      ledger.Instant
	flights  []ledger.Ticket
}

func newHistory(seed uint64) *history {
	r := rand.New(rand.NewPCG(seed, 1))
	size := 1 + r.IntN(30)
	length := []time.Duration{time.Second, time.Minute, time.Hour}[r.IntN(3)]
	return &history{
		random: r, cost: 1 + 2*r.IntN(2), reset: r.IntN(3) > 0, crowded: r.IntN(3) == 0, nonsense: []int{0, 5, 60}[r.IntN(3)],
		key:    []estimate.Spec{{}, {Size: size, Window: length, Refill: estimate.Refill(r.IntN(3)), Working: r.IntN(2) == 0}}[r.IntN(2)],
		server: []mockserver.Limiter{mockserver.NewFixed(size, length), mockserver.NewRolling(size, length)}[r.IntN(2)],
		pace:   length / time.Duration(size), now: 500_000 * time.Hour,
	}
}

func (h *history) configure(l *ledger.Ledger) *ledger.Ledger {
	l.Configure(h.key, []ledger.Spec{{Name: "a", Spec: estimate.Spec{Size: 3, Window: window}, ByUser: true}, {Name: "b"}})
	return l
}

func (h *history) ask() ledger.Ask {
	r := h.random
	return ledger.Ask{
		Target: scope.Target{
			Route: []string{"GET /x/{id}", "POST /x/{id}"}[r.IntN(2)], ID: []string{"1", "2"}[r.IntN(2)],
			Declared: [][]string{nil, nil, nil, {"a"}, {"b"}}[r.IntN(5)],
		},
		Ask: decide.Ask{Urgent: r.IntN(8) == 0, Reserve: decide.DefaultReserve, Adaptive: true, Further: r.IntN(2)},
	}
}

func (h *history) outcome() ledger.Outcome {
	r, at := h.random, time.Unix(0, int64(h.now))
	if r.IntN(100) < h.nonsense {
		return nonsense(r)
	}
	if h.crowded && r.IntN(3) == 0 {
		h.server.Take(at)
	}
	d := h.server.Take(at)
	o := limitheader.Observation{Limit: d.Limit * h.cost, Remaining: d.Remaining * h.cost}
	if h.reset {
		o.Reset = limitheader.Reset{Given: true, In: (d.Reset.Sub(at) + time.Second - 1).Truncate(time.Second), Early: time.Second}
	}
	return ledger.Outcome{Limits: []limitheader.Observation{o}, Succeeded: d.Allowed, Refusal: ledger.Refusal{Refused: !d.Allowed, Backoff: time.Second}}
}

func nonsense(r *rand.Rand) ledger.Outcome {
	count := func() int { return []int{r.IntN(20) - 1, r.IntN(20) - 1, 1 << 30}[r.IntN(3)] }
	wait := func() time.Duration {
		return []time.Duration{0, time.Duration(r.IntN(90)) * time.Second, limitheader.LongestWindow}[r.IntN(3)]
	}
	out := ledger.Outcome{Succeeded: r.IntN(2) == 0, Unsent: r.IntN(10) == 0}
	for _, name := range []string{"", "other"}[:r.IntN(3)] {
		out.Limits = append(out.Limits, limitheader.Observation{
			Name: name, Limit: count(), Remaining: count(), Window: wait(), Reset: limitheader.Reset{Given: r.IntN(2) == 0, In: wait()},
		})
	}
	if r.IntN(4) == 0 {
		out.Succeeded = false
		out.Refusal = ledger.Refusal{Refused: true, Quota: r.IntN(9) == 0, Bucket: []string{"", "", "b"}[r.IntN(3)], Wait: wait()}
	}
	return out
}

// step moves time on, and gives every ledger the same event. Requests leave whether or not they
// are held, as they do when their process has lost its store.
func (h *history) step(ledgers ...*ledger.Ledger) {
	r := h.random
	h.now += time.Duration(r.Int64N(int64(h.pace)))
	ask := h.ask()
	switch {
	case r.IntN(20) == 0:
		for _, l := range ledgers {
			l.Appoint(h.now, ask, l.Hold(h.now, ask))
		}
	case len(h.flights) <= r.IntN(4):
		var ticket ledger.Ticket
		for _, l := range ledgers {
			ticket = l.Begin(h.now, ask)
		}
		h.flights = append(h.flights, ticket)
	default:
		i, out := r.IntN(len(h.flights)), h.outcome()
		for _, l := range ledgers {
			l.End(h.now, h.flights[i], out)
		}
		h.flights = slices.Delete(h.flights, i, i+1)
	}
}

// open reads a ledger as a process does from a store, whose leases give the requests in flight.
func (h *history) open(value []byte) (l *ledger.Ledger, sound bool) {
	var stored ledger.Stored
	if json.Unmarshal(value, &stored) != nil {
		return nil, false
	}
	read, sound := stored.Ledger(h.now)
	if !sound {
		return nil, false
	}
	for _, ticket := range h.flights {
		read.AddFlights(ticket.Target, 1)
	}
	return h.configure(&read), true
}

func store(t *testing.T, l *ledger.Ledger) []byte {
	t.Helper()
	value, err := json.Marshal(l.Store())
	require.NoError(t, err)
	return value
}

// fields lists every field below l that is not zero, whether it is exported or not. It leaves out
// the list of flights, whose order means nothing.
func fields(l *ledger.Ledger) map[string]string {
	found := map[string]string{}
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch kind := v.Kind(); {
		case v.IsZero() || strings.HasSuffix(path, ".flights"):
		case kind == reflect.Pointer:
			walk(path, v.Elem())
		case kind == reflect.Struct:
			for i := range v.NumField() {
				walk(path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		case kind == reflect.Slice:
			for i := range v.Len() {
				walk(fmt.Sprint(path, "/", i), v.Index(i))
			}
		case kind == reflect.Map:
			for key, value := range v.Seq2() {
				walk(path+"/"+key.String(), value)
			}
		default:
			found[path] = fmt.Sprint(v)
		}
	}
	walk("ledger", reflect.ValueOf(l))
	return found
}

// differences names the fields that are not the same in both.
func differences(a, b map[string]string) (lines []string) {
	all := maps.Clone(a)
	maps.Copy(all, b)
	for path := range all {
		if a[path] != b[path] {
			lines = append(lines, fmt.Sprintf("%s: %q, then %q", path, a[path], b[path]))
		}
	}
	return lines
}

// A field that the ledger gains must reach the store too, or processes would decide differently.
func TestALedgerFromAStoreDecidesAsOneInMemory(t *testing.T) {
	for seed := range uint64(40) {
		h := newHistory(seed)
		kept, shared := h.configure(&ledger.Ledger{}), h.configure(&ledger.Ledger{})
		for step := range 150 {
			h.step(kept, shared)
			value := store(t, shared)
			var sound bool
			shared, sound = h.open(value)
			require.True(t, sound, "seed %d, step %d: a ledger must read what it wrote: %s", seed, step, value)
			if step%15 == 0 {
				require.Empty(t, differences(fields(kept), fields(shared)), "seed %d, step %d", seed, step)
			}
			ask := h.ask()
			require.Equal(t, kept.Hold(h.now, ask), shared.Hold(h.now, ask), "seed %d, step %d", seed, step)
			require.Equal(t, kept.States(h.now), shared.States(h.now), "seed %d, step %d", seed, step)
		}
	}
}

func TestQuestionsChangeNothing(t *testing.T) {
	for seed := range uint64(40) {
		h := newHistory(seed)
		l := h.configure(&ledger.Ledger{})
		for range 20 {
			for range 7 {
				h.step(l)
			}
			before := fields(l)
			askEverything(h, l, h.now)
			askEverything(h, l, h.now+time.Hour)
			require.Empty(t, differences(before, fields(l)), "seed %d", seed)
		}
	}
}

func askEverything(h *history, l *ledger.Ledger, now ledger.Instant) {
	ask := h.ask()
	l.Applies(l.Hold(now, ask), ask.Target)
	l.QueueHold(now, ask, 100)
	l.Idle(now)
	l.Store()
	l.LastReset(now)
	for _, s := range l.States(now) {
		l.Holds(s, ask.Target)
	}
}

// damageJSON replaces one value or list of a stored ledger.
func damageJSON(r *rand.Rand, whole []byte, part *regexp.Regexp) []byte {
	with := []string{"0", "-1", "0.5", "1000000000", "9000000000000000000", "null", `""`, `"key"`, "[]", "[null]", "{}"}
	spans := part.FindAllIndex(whole, -1)
	span := spans[r.IntN(len(spans))]
	return slices.Concat(whole[:span[0]], []byte(with[r.IntN(len(with))]), whole[span[1]:])
}

// damageEstimate replaces one number of a stored estimate, or cuts it short there.
func damageEstimate(r *rand.Rand, whole estimate.Stored) (damaged estimate.Stored) {
	var numbers []int64
	for len(whole) > 0 {
		n, length := binary.Varint(whole)
		numbers, whole = append(numbers, n), whole[length:]
	}
	i := r.IntN(len(numbers))
	with := []int64{0, 0, 1, 1, 2, -1, -1e6, 1e9, 1 << 50, -1 << 50, 9e18, numbers[r.IntN(len(numbers))]}
	numbers[i] = with[r.IntN(len(with))]
	if r.IntN(30) == 0 {
		numbers = numbers[:i]
	}
	for _, n := range numbers {
		damaged = binary.AppendVarint(damaged, n)
	}
	return damaged
}

// A damaged value is either refused or safe to work with. Damage that gets through must not
// hold a request for much longer than a reply could.
func TestADamagedLedgerNeverPanicsOrHoldsForGood(t *testing.T) {
	part := regexp.MustCompile(`-?\d+|"[^"]*"|true|\[[^\[\]]*\]`)
	accepted := 0
	for seed := range uint64(60) {
		source := newHistory(seed)
		l := source.configure(&ledger.Ledger{})
		for range 120 {
			source.step(l)
		}
		for try := range 120 {
			h, r, stored := *source, source.random, l.Store()
			h.flights = slices.Clone(h.flights)
			if try%6 == 0 {
				stored.Hidden[""] = damageEstimate(r, stored.Hidden[""])
			} else if try%6 > 1 {
				name := stored.Buckets[r.IntN(2)*r.IntN(len(stored.Buckets))].Name
				stored.Limits[name] = damageEstimate(r, stored.Limits[name])
			}
			value, err := json.Marshal(stored)
			require.NoError(t, err)
			if try%6 == 1 {
				value = damageJSON(r, value, part)
			}
			damaged, sound := h.open(value)
			if !sound {
				continue
			}
			accepted++
			changes := differences(fields(l), fields(damaged))
			require.NotPanics(t, func() {
				for range 12 {
					askEverything(&h, damaged, h.now)
					require.Less(t, damaged.Hold(h.now, h.ask()).Wait, 3*limitheader.LongestWindow, "seed %d: %s", seed, changes)
					h.step(damaged)
				}
			}, "seed %d: %s", seed, changes)
		}
	}
	require.Greater(t, accepted, 1000, "much damage looks like a real value, and that is what this test is for")
}
