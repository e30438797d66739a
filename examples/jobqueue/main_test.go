package main

import (
	"database/sql"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

func newDB(t *testing.T) (db *sql.DB, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "jobqueue.db")
	db, err := openDB(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db, path
}

func countJobs(t *testing.T, db *sql.DB, where string) int {
	t.Helper()
	var count int
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM river_job WHERE "+where).Scan(&count))
	return count
}

// skipRescueWait makes River's tables look as they would an hour after a crash. Only River's
// leader rescues jobs, and only old ones, so without this the test would wait for the dead
// leader's 15-second lease and then for RescueStuckJobsAfter.
func skipRescueWait(t *testing.T, db *sql.DB) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), `
		UPDATE river_leader SET elected_at = datetime(elected_at, '-1 hour', 'subsec'), expires_at = datetime(expires_at, '-1 hour', 'subsec');
		UPDATE river_job SET attempted_at = datetime(attempted_at, '-1 hour', 'subsec') WHERE state = 'running'`)
	require.NoError(t, err)
}

func TestEveryoneIsMailedOnceAcrossAKill(t *testing.T) {
	t.Parallel()
	var service atomic.Pointer[process]
	_, vendor := signpacetest.New(t, signpacetest.Config{
		Loopback: true, Limit: 3, Window: 2 * time.Second, WebhookSecret: webhookSecret,
		Webhook: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(service.Load().url)
			r.Out.URL.Path = "/webhook"
		}},
	})
	db, path := newDB(t)

	// The vendor withholds its replies, so the service is killed with every job running and Ada already mailed.
	names := []string{"ada", "bob", "cai", "dee", "eve"}
	vendor.Expect(t, signpacetest.Fault{Match: "POST ", Rate: 1, Delay: time.Hour})
	first := start(t, "-db", path, "-vendor-url", vendor.BaseURL(), "-send-timeout", "10m")
	service.Store(first)
	for _, name := range names {
		require.Equal(t, http.StatusAccepted, first.put(t, name))
		waitFor(t, "the mail to Ada", func() bool { return len(vendor.Outbox()) > 0 })
	}
	waitFor(t, "every job to start", func() bool { return countJobs(t, db, "state = 'running'") == len(names) })
	require.NoError(t, first.cmd.Process.Kill())
	require.Error(t, first.cmd.Wait())
	vendor.Heal()
	skipRescueWait(t, db)

	// River rescues the five jobs together, and the limit lets only three through within their timeout.
	second := start(t, "-db", path, "-vendor-url", vendor.BaseURL(), "-send-timeout", "500ms")
	service.Store(second)
	require.NoError(t, vendor.Sign(vendor.Outbox()[0].EnvelopeID, "ada@example.com"))
	assert.Equal(t, http.StatusConflict, second.put(t, "ada"))

	var want, mailed []string
	for _, name := range names {
		email := name + "@example.com"
		want = append(want, email)
		waitFor(t, "the send to "+name, func() bool { return second.get(t, name).Sent })
		assert.Equal(t, offer{Email: email, Sent: true, Signed: name == "ada"}, second.get(t, name))
	}
	for _, mail := range vendor.Outbox() {
		mailed = append(mailed, mail.To)
	}
	assert.ElementsMatch(t, want, mailed)
	assert.Positive(t, countJobs(t, db, "metadata ->> 'snoozes' > 0"))
}

func TestSIGTERMFinishesTheSendThatHasBegunAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	_, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true, Limit: 1, Window: 5 * time.Minute})
	vendor.Expect(t, signpacetest.Fault{Match: "POST ", Delay: 2 * time.Second})
	db, path := newDB(t)
	service := start(t, "-db", path, "-vendor-url", vendor.BaseURL(), "-send-timeout", "10m")

	require.Equal(t, http.StatusAccepted, service.put(t, "ada"))
	waitFor(t, "the mail to Ada", func() bool { return len(vendor.Outbox()) == 1 })
	require.Equal(t, http.StatusAccepted, service.put(t, "bob"))
	waitFor(t, "Bob's job to start", func() bool { return countJobs(t, db, "attempted_at IS NOT NULL") == 2 })
	require.NoError(t, service.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, service.cmd.Wait())

	assert.Len(t, vendor.Outbox(), 1)
	assert.Equal(t, 1, countJobs(t, db, "args ->> 'offer_id' = 'ada' AND state = 'completed'"))
	assert.Equal(t, 1, countJobs(t, db, "args ->> 'offer_id' = 'bob' AND state IN ('available', 'scheduled')"))
}

func TestItRunsAgainstItsOwnFakeVendor(t *testing.T) {
	t.Parallel()
	service := start(t, "-db", filepath.Join(t.TempDir(), "jobqueue.db"))
	assert.Equal(t, http.StatusBadRequest, service.put(t, "not an address"))
	require.Equal(t, http.StatusAccepted, service.put(t, "ada"))
	waitFor(t, "Ada's signature", func() bool { return service.get(t, "ada").Signed })
}
