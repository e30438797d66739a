package stores_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

// busyMachine delays each step to and from a vendor and a store at random, so that replies overtake
// each other and the store's clock is read long before its value is used.
type busyMachine struct {
	vendor http.RoundTripper
	store  testkit.MapStore
	usual  time.Duration

	mu     sync.Mutex
	random *rand.Rand
}

func (m *busyMachine) delay() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.random.IntN(20) == 0 {
		return time.Duration(m.random.Int64N(int64(200 * time.Millisecond)))
	}
	return time.Duration(m.random.ExpFloat64() * float64(m.usual))
}

func (m *busyMachine) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(m.delay())
	resp, err := m.vendor.RoundTrip(req)
	time.Sleep(m.delay())
	return resp, err
}

func (m *busyMachine) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	clock := time.Now().Add(time.Hour)
	time.Sleep(m.delay())
	err := m.store.Update(ctx, key, func(old []byte, _ time.Time) []byte { return change(old, clock) })
	time.Sleep(m.delay())
	return err
}

// The windows are on the clock and last two seconds, so one window's rounded Reset overlaps the next one's.
func TestLateRepliesDoNotBringAResetForward(t *testing.T) {
	for name, c := range map[string]struct{ usualDelay, startBeforeReset time.Duration }{
		"the window turns while replies are on their way": {25 * time.Millisecond, 280 * time.Millisecond},
		"one of the store's replies is slow":              {2 * time.Millisecond, 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 30 {
				testkit.Virtually(t, func(t *testing.T) {
					const window = 2 * time.Second
					time.Sleep(window - c.startBeforeReset)
					_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Limit: 50, Window: window})
					machine := &busyMachine{vendor: vendor.Transport(), usual: c.usualDelay, random: rand.New(rand.NewPCG(uint64(seed), 0))}
					var processes sync.WaitGroup
					for range 8 {
						client := testkit.AnotherClient(t, vendor, signpace.WithStore(machine), signpace.WithHTTPClient(&http.Client{Transport: machine}))
						processes.Go(func() { testkit.Drive(2, 15, func(int) { testkit.Do(t, client, "GET /envelope") }) })
					}
					processes.Wait()
					assert.Zero(t, vendor.Stats().Refused, "seed %d", seed)
				})
			}
		})
	}
}
