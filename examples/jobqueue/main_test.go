package main

import (
	"database/sql"
	"log"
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

func mailed(account *signpacetest.Account) (addresses []string) {
	for _, mail := range account.Outbox() {
		addresses = append(addresses, mail.To)
	}
	return addresses
}

func TestEachTenantsSignersAreMailedOnceAcrossAKill(t *testing.T) {
	t.Parallel()
	var service atomic.Pointer[process]
	_, vendor := signpacetest.New(t, signpacetest.Config{
		Vendor: signpacetest.DropboxSign, Loopback: true, WebhookSecret: webhookSecret,
		Webhook: &httputil.ReverseProxy{ErrorLog: log.New(t.Output(), "", 0), Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(service.Load().url)
			r.Out.URL.Path = "/webhook"
		}},
	})
	db, path := newDB(t)
	flags := []string{"-db", path, "-auth-url", vendor.AuthURL(), "-send-timeout", "10m", "-settle-time", "3s"}
	first := start(t, flags...)
	service.Store(first)
	accounts := map[string]*signpacetest.Account{"acme": first.connect(t, vendor, "acme"), "globex": first.connect(t, vendor, "globex")}

	// The vendor withholds its replies, so the service is killed with both jobs running and Ada mailed by each.
	vendor.Expect(t, signpacetest.Fault{Match: "POST ", Rate: 1, Delay: time.Hour})
	for tenant, account := range accounts {
		require.Equal(t, http.StatusAccepted, first.put(t, tenant, "ada"))
		waitFor(t, "the mail to Ada", func() bool { return len(account.Outbox()) > 0 })
	}
	require.NoError(t, first.cmd.Process.Kill())
	require.Error(t, first.cmd.Wait())
	vendor.Heal()
	skipRescueWait(t, db)

	// The next process finds the logins in the database, and must renew them.
	for _, account := range accounts {
		account.ExpireAccessTokens()
	}
	second := start(t, flags...)
	service.Store(second)
	require.NoError(t, vendor.Sign(accounts["acme"].Outbox()[0].EnvelopeID, "ada@example.com"))
	waitFor(t, "Ada's signature", func() bool { return second.get(t, "acme", "ada").Signed })
	for tenant, account := range accounts {
		assert.Equal(t, http.StatusConflict, second.put(t, tenant, "ada"))
		require.Equal(t, http.StatusAccepted, second.put(t, tenant, "bob"))
		waitFor(t, "the sends", func() bool { return second.get(t, tenant, "ada").Sent && second.get(t, tenant, "bob").Sent })
		assert.Equal(t, offer{Email: "ada@example.com", Sent: true, Signed: tenant == "acme"}, second.get(t, tenant, "ada"))
		assert.Equal(t, []string{"ada@example.com", "bob@example.com"}, mailed(account))
	}
	assert.Equal(t, 2, vendor.Renewals())
}

func TestAPassingFaultSnoozesAJobAndARevokedLoginCancelsIt(t *testing.T) {
	t.Parallel()
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Loopback: true})
	db, path := newDB(t)
	service := start(t, "-db", path, "-auth-url", vendor.AuthURL())
	service.connect(t, vendor, "acme").RevokeLogins()
	service.connect(t, vendor, "globex").ExpireAccessTokens()

	require.Equal(t, http.StatusAccepted, service.put(t, "acme", "ada"))
	waitFor(t, "Acme's job to end", func() bool { return countJobs(t, db, "state = 'cancelled'") == 1 })
	vendor.Expect(t, signpacetest.Fault{Match: "/oauth/token", StatusCode: http.StatusBadGateway})
	require.Equal(t, http.StatusAccepted, service.put(t, "globex", "ada"))
	waitFor(t, "Globex's job to snooze", func() bool {
		return countJobs(t, db, "args ->> 'tenant' = 'globex' AND metadata ->> 'snoozes' > 0") == 1
	})
	assert.Empty(t, vendor.Outbox())
}

func TestSIGTERMFinishesTheSendThatHasBegunAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Loopback: true})
	vendor.Expect(t, signpacetest.Fault{Match: "POST ", Delay: 3 * time.Second})
	db, path := newDB(t)
	service := start(t, "-db", path, "-auth-url", vendor.AuthURL(), "-send-timeout", "10m")
	service.connect(t, vendor, "acme")

	require.Equal(t, http.StatusAccepted, service.put(t, "acme", "ada"))
	waitFor(t, "the mail to Ada", func() bool { return len(vendor.Outbox()) == 1 })
	vendor.Expect(t, signpacetest.Fault{Match: "GET ", Rate: 1, Delay: time.Hour}) // so Bob's send gets no further than its search
	before := vendor.Stats().Requests
	require.Equal(t, http.StatusAccepted, service.put(t, "acme", "bob"))
	waitFor(t, "Bob's search", func() bool { return vendor.Stats().Requests > before })
	require.NoError(t, service.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, service.cmd.Wait())

	assert.Len(t, vendor.Outbox(), 1)
	assert.Equal(t, 1, countJobs(t, db, "args ->> 'offer_id' = 'ada' AND state = 'completed'"))
	assert.Equal(t, 1, countJobs(t, db, "args ->> 'offer_id' = 'bob' AND state IN ('available', 'scheduled')"))
}

func TestItRunsAgainstItsOwnFakeVendor(t *testing.T) {
	t.Parallel()
	service := start(t, "-db", filepath.Join(t.TempDir(), "jobqueue.db"))
	assert.Equal(t, http.StatusBadRequest, service.put(t, "acme", "not an address"))
	for _, tenant := range []string{"acme", "globex"} {
		require.Equal(t, http.StatusAccepted, service.put(t, tenant, "ada"))
		waitFor(t, "Ada's signature", func() bool { return service.get(t, tenant, "ada").Signed })
	}
}
