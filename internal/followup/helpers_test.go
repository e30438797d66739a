package followup_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/followup"
	"github.com/signpace/signpace/signpacetest"
)

const day = 24 * time.Hour

func correcting() []signpacetest.Vendor {
	return []signpacetest.Vendor{
		signpacetest.Documenso, signpacetest.DocumensoLegacy, signpacetest.Docusign, signpacetest.DocusignAlternate,
		signpacetest.DropboxSign, signpacetest.DropboxSignAlternate,
	}
}

func everyVendor() []signpacetest.Vendor { return append(correcting(), signpacetest.LetsSign) }

func email(n int) string { return fmt.Sprintf("signer%d@example.com", n) }

func people(count int) (rows []bulk.Row) {
	for n := range count {
		rows = append(rows, bulk.Row{Line: n + 2, Signers: []bulk.Signer{{Email: email(n), Name: fmt.Sprint("Signer ", n)}}})
	}
	return rows
}

// rig is a job and a vendor. Each operation has a new client, as a new process would.
type rig struct {
	t      *testing.T
	name   signpacetest.Vendor
	vendor *signpacetest.Server
	job    bulk.Job
	folder string
	// onWrite, unless nil, is called just before a request that changes something reaches the vendor.
	onWrite func()
	rows    []*followup.Row // as the last operation left them
	// correctionPolls counts the reads by corrections that came too soon after an earlier one.
	// Only such a read can show that the earlier correction has not mailed.
	correctionPolls int
}

func on(t *testing.T, vendors []signpacetest.Vendor, test func(*testing.T, *rig)) {
	t.Helper()
	for _, name := range vendors {
		t.Run(string(name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
				dir := t.TempDir()
				r := &rig{t: t, name: name, vendor: vendor, folder: filepath.Join(dir, "out", "signed")}
				r.job = bulk.Job{Journal: filepath.Join(dir, "run.db"), Send: signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}}
				if name == signpacetest.DropboxSign || name == signpacetest.DropboxSignAlternate { // which can't correct without a field
					r.job.Send.Signers = []signpace.Signer{{Fields: []signpace.Field{{Page: 1, X: 10, Y: 10, Width: 20, Height: 5, PageWidth: 595, PageHeight: 842}}}}
				}
				test(t, r)
				assert.Equal(t, r.correctionPolls, vendor.Stats().PolledTooSoon)
			})
		})
	}
}

func only(name signpacetest.Vendor) []signpacetest.Vendor { return []signpacetest.Vendor{name} }

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.onWrite != nil && req.Method != http.MethodGet && filepath.Base(req.URL.Path) != "get-many" {
		r.onWrite()
	}
	return r.vendor.Transport().RoundTrip(req)
}

func (r *rig) client() *signpace.Client {
	client, err := r.vendor.NewClient(signpace.WithHTTPClient(&http.Client{Transport: r}))
	require.NoError(r.t, err)
	return client
}

func (r *rig) send(rows []bulk.Row) bulk.Summary {
	r.t.Helper()
	summary, err := bulk.Run(r.t.Context(), r.client(), r.job, func(yield func(bulk.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	})
	require.NoError(r.t, err)
	return summary
}

// with opens the job for one operation.
func with[T any](r *rig, operation func(*followup.Job) (T, error)) (T, error) {
	r.t.Helper()
	job, err := followup.Open(r.client(), followup.Config{Journal: r.job.Journal})
	require.NoError(r.t, err)
	defer func() { assert.NoError(r.t, job.Close()) }()
	r.rows = job.Rows
	return operation(job)
}

func (r *rig) read(ctx context.Context) error {
	_, err := with(r, func(j *followup.Job) (struct{}, error) { return struct{}{}, j.Read(ctx, j.Rows) })
	return err
}

func (r *rig) statuses() (statuses []followup.Status) {
	r.t.Helper()
	require.NoError(r.t, r.read(r.t.Context()))
	for _, row := range r.rows {
		statuses = append(statuses, row.Status)
	}
	return statuses
}

func (r *rig) tryRemind(ctx context.Context, rows ...string) (followup.Reminders, error) {
	return with(r, func(j *followup.Job) (followup.Reminders, error) {
		return j.Remind(ctx, followup.RemindParams{Rows: rows, Interval: day})
	})
}

func (r *rig) remind(rows ...string) followup.Reminders {
	r.t.Helper()
	done, err := r.tryRemind(r.t.Context(), rows...)
	require.NoError(r.t, err)
	return done
}

func (r *rig) download(auditTrail bool) followup.Downloads {
	r.t.Helper()
	done, err := with(r, func(j *followup.Job) (followup.Downloads, error) {
		return j.Download(r.t.Context(), followup.DownloadParams{Folder: r.folder, AuditTrail: auditTrail})
	})
	require.NoError(r.t, err)
	return done
}

func (r *rig) tryCancel(params followup.CancelParams) (followup.Cancellations, error) {
	return with(r, func(j *followup.Job) (followup.Cancellations, error) { return j.Cancel(r.t.Context(), params) })
}

func (r *rig) cancel(rows ...string) followup.Cancellations {
	r.t.Helper()
	done, err := r.tryCancel(followup.CancelParams{Rows: rows})
	require.NoError(r.t, err)
	return done
}

func (r *rig) tryCorrect(params followup.CorrectParams) (followup.Correction, error) {
	before := r.vendor.Stats().PolledTooSoon
	defer func() { r.correctionPolls += r.vendor.Stats().PolledTooSoon - before }()
	return with(r, func(j *followup.Job) (followup.Correction, error) { return j.Correct(r.t.Context(), params) })
}

func (r *rig) correct(row, email string) followup.Correction {
	r.t.Helper()
	done, err := r.tryCorrect(followup.CorrectParams{Row: row, Email: email})
	require.NoError(r.t, err)
	require.NoError(r.t, done.Row.Err)
	return done
}

// failures returns the errors of the last operation's rows.
func (r *rig) failures() (errs []error) {
	for _, row := range r.rows {
		if row.Err != nil {
			errs = append(errs, row.Err)
		}
	}
	return errs
}

func (r *rig) envelope(email string) string {
	r.t.Helper()
	outbox := r.vendor.Outbox()
	i := slices.IndexFunc(outbox, func(m signpacetest.Mail) bool { return m.To == email })
	require.GreaterOrEqual(r.t, i, 0, "%s was not mailed", email)
	return outbox[i].EnvelopeID
}

func (r *rig) sign(emails ...string) {
	r.t.Helper()
	for _, email := range emails {
		require.NoError(r.t, r.vendor.Sign(r.envelope(email), email))
	}
}

// mailedBy returns who got an invitation or a reminder while work ran, sorted.
func (r *rig) mailedBy(work func()) (to []string) {
	before := len(r.vendor.Outbox())
	work()
	for _, mail := range r.vendor.Outbox()[before:] {
		to = append(to, mail.To)
	}
	slices.Sort(to)
	return to
}

func (r *rig) requestsBy(work func()) int {
	before := r.vendor.Stats().Requests
	work()
	return r.vendor.Stats().Requests - before
}

func (r *rig) files() (names []string) {
	entries, err := os.ReadDir(r.folder)
	require.NoError(r.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// killedAtFirstWrite runs work, and then puts the journal back as it was when work's first write left.
func (r *rig) killedAtFirstWrite(work func()) {
	r.t.Helper()
	var stored []byte
	r.onWrite = sync.OnceFunc(func() { stored, _ = os.ReadFile(r.job.Journal) })
	work()
	r.onWrite = nil
	require.NotEmpty(r.t, stored)
	require.NoError(r.t, os.WriteFile(r.job.Journal, stored, 0o600))
}

// writeFault gives a fault the method or path of the vendor's reminders, cancellations and corrections.
func (r *rig) writeFault(fault signpacetest.Fault) (faults []signpacetest.Fault) {
	for _, fault.Match = range []string{"PUT ", "/remind", "/withdraw", "/redistribute", "/cancel", "/update", "/recipient/"} {
		faults = append(faults, fault)
	}
	return faults
}
