package fleet_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testserver"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

const (
	senders = 32 // in each process
	// settleTime is short, because the clock is real. It still covers the mock's latency and the two
	// seconds by which its search lags.
	settleTime = 4 * time.Second
)

func TestTwoProcessesRaceWhileTheServerCrashes(t *testing.T) {
	servers := map[string]func(*testing.T) *testserver.Server{
		"PostgreSQL": func(t *testing.T) *testserver.Server { return testserver.PostgreSQL(t) },
		"Redis on disk": func(t *testing.T) *testserver.Server {
			return testserver.Redis(t, "--appendonly", "yes", "--appendfsync", "always")
		},
		"Redis in memory": func(t *testing.T) *testserver.Server { return testserver.Redis(t) },
	}
	for name, startServer := range servers {
		t.Run(name, func(t *testing.T) {
			if os.Getenv("SIGNPACE_FULL_SIZE") == "" {
				t.Parallel() // a small race mostly waits, as NextStep advises after an outage
			}
			race(t, startServer(t))
		})
	}
}

// race has two processes send to the same people in the same order, with the same keys.
func race(t *testing.T, server *testserver.Server) {
	t.Helper()
	people, crashes := testkit.Sized(400, 10_000), testkit.Sized(1, 3)
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Loopback: true, Limit: 1_000_000, Latency: 20 * time.Millisecond})
	fleet := startTogether(t, 2, job{StoreURL: server.URL, BaseURL: vendor.BaseURL(), APIKey: vendor.Key(), Sends: people})
	start := time.Now()
	for crash := 1; crash <= crashes; crash++ {
		due := func() bool { return vendor.Stats().Envelopes >= people*crash/(crashes+1) }
		require.Eventually(t, due, 5*time.Minute, 5*time.Millisecond)
		server.Stop()
		time.Sleep(2 * time.Second) // or Redis is back so soon that its client's retries hide the crash
		server.Start()
	}
	reports := []report{fleet[0].wait(t), fleet[1].wait(t)}
	took := time.Since(start)

	mailed := map[string]string{}
	for _, mail := range vendor.Outbox() {
		assert.NotContains(t, mailed, mail.To, "mailed twice")
		mailed[mail.To] = mail.EnvelopeID
	}
	for _, r := range reports {
		assert.Positive(t, r.Outages, "the crash hit this process")
		for n, id := range r.EnvelopeIDs {
			assert.Equal(t, mailed[testkit.PersonNumber(n)], id, "what a process reports for person %d", n)
		}
	}
	doubts := people - len(mailed)
	t.Logf("%d keys and %d crashes in %.0f s: %d mailed twice, %d in doubt and not mailed, %d refused",
		people, crashes, took.Seconds(), len(vendor.Outbox())-len(mailed), doubts, vendor.Stats().Refused)
	assert.LessOrEqual(t, doubts, crashes*senders, "only a send that a crash interrupts may stay in doubt")
}

// send repeats each send for as long as NextStep advises it, and gives up on a doubt after five tries.
func send(t *testing.T, j job, options []signpace.Option) (envelopeIDs []string) {
	t.Helper()
	client, err := signpace.New(dropboxsign.New(dropboxsign.WithSettleTime(settleTime)), j.APIKey, options...)
	require.NoError(t, err)
	envelopeIDs = make([]string, j.Sends)
	testkit.Drive(senders, j.Sends, func(n int) {
		person := testkit.PersonNumber(n)
		for try := 1; ; try++ {
			envelope, err := client.Envelopes.Send(t.Context(), testkit.Offer(person), signpace.WithIdempotencyKey(person))
			step, at := signpace.NextStep(err)
			switch {
			case err == nil:
				envelopeIDs[n] = envelope.ID
				return
			case errors.Is(err, signpace.ErrOutcomeUnknown) && try >= 5:
				return
			case step != signpace.StepRetry || try == 20:
				t.Errorf("%s, try %d: %v", person, try, err)
				return
			}
			time.Sleep(time.Until(at))
		}
	})
	return envelopeIDs
}
