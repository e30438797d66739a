package bulk_test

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

// sheetRows returns rows as a sheet with a header has them, each with a name of its own.
func sheetRows(count int) (rows []bulk.Row) {
	for n := range count {
		rows = append(rows, bulk.Row{Line: n + 2, Signers: []bulk.Signer{{Email: email(n), Name: fmt.Sprint("Signer ", n)}}})
	}
	return rows
}

// trackerRig is a job and a vendor. Each operation has a new client, as a new process would.
type trackerRig struct {
	t      *testing.T
	name   signpacetest.Vendor
	vendor *signpacetest.Server
	job    bulk.Job
	folder string
	// onWrite, unless nil, is called just before a request that changes something reaches the vendor.
	onWrite func()
	rows    []*bulk.TrackedRow // as the last operation left them
	// correctionPolls counts the reads by corrections that came too soon after an earlier one.
	// Only such a read can show that the earlier correction has not mailed.
	correctionPolls int
}

func onVendors(t *testing.T, vendors []signpacetest.Vendor, test func(*testing.T, *trackerRig)) {
	t.Helper()
	for _, name := range vendors {
		t.Run(string(name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
				dir := t.TempDir()
				r := &trackerRig{t: t, name: name, vendor: vendor, folder: filepath.Join(dir, "out", "signed")}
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

func (r *trackerRig) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.onWrite != nil && req.Method != http.MethodGet && filepath.Base(req.URL.Path) != "get-many" {
		r.onWrite()
	}
	return r.vendor.Transport().RoundTrip(req)
}

func (r *trackerRig) client() *signpace.Client {
	client, err := r.vendor.NewClient(signpace.WithHTTPClient(&http.Client{Transport: r}))
	require.NoError(r.t, err)
	return client
}

func (r *trackerRig) send(rows []bulk.Row) bulk.Summary {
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
func with[T any](r *trackerRig, operation func(*bulk.Tracker) (T, error)) (T, error) {
	r.t.Helper()
	job, err := bulk.Track(r.client(), bulk.TrackParams{Journal: r.job.Journal})
	require.NoError(r.t, err)
	defer func() { assert.NoError(r.t, job.Close()) }()
	r.rows = job.Rows
	return operation(job)
}

func (r *trackerRig) read(ctx context.Context) error {
	_, err := with(r, func(j *bulk.Tracker) (struct{}, error) { return struct{}{}, j.Refresh(ctx) })
	return err
}

func (r *trackerRig) statuses() (statuses []bulk.State) {
	r.t.Helper()
	require.NoError(r.t, r.read(r.t.Context()))
	for _, row := range r.rows {
		statuses = append(statuses, row.State)
	}
	return statuses
}

func (r *trackerRig) tryRemind(ctx context.Context, rows ...string) (bulk.Reminders, error) {
	return with(r, func(j *bulk.Tracker) (bulk.Reminders, error) {
		return j.Remind(ctx, bulk.RemindParams{Rows: rows, Interval: day})
	})
}

func (r *trackerRig) remind(rows ...string) bulk.Reminders {
	r.t.Helper()
	done, err := r.tryRemind(r.t.Context(), rows...)
	require.NoError(r.t, err)
	return done
}

func (r *trackerRig) download(auditTrail bool) bulk.Downloads {
	r.t.Helper()
	done, err := with(r, func(j *bulk.Tracker) (bulk.Downloads, error) {
		return j.Download(r.t.Context(), bulk.DownloadParams{Folder: r.folder, AuditTrail: auditTrail})
	})
	require.NoError(r.t, err)
	return done
}

func (r *trackerRig) tryCancel(params bulk.CancelParams) (bulk.Cancellations, error) {
	params.All = len(params.Rows) == 0
	return with(r, func(j *bulk.Tracker) (bulk.Cancellations, error) { return j.Cancel(r.t.Context(), params) })
}

func (r *trackerRig) cancel(rows ...string) bulk.Cancellations {
	r.t.Helper()
	done, err := r.tryCancel(bulk.CancelParams{Rows: rows})
	require.NoError(r.t, err)
	return done
}

func (r *trackerRig) tryCorrect(params bulk.CorrectParams) (bulk.Correction, error) {
	before := r.vendor.Stats().PolledTooSoon
	defer func() { r.correctionPolls += r.vendor.Stats().PolledTooSoon - before }()
	return with(r, func(j *bulk.Tracker) (bulk.Correction, error) { return j.Correct(r.t.Context(), params) })
}

func (r *trackerRig) correct(row, email string) bulk.Correction {
	r.t.Helper()
	done, err := r.tryCorrect(bulk.CorrectParams{Row: row, Email: email})
	require.NoError(r.t, err)
	require.NoError(r.t, done.Row.Err)
	return done
}

// failures returns the errors of the last operation's rows.
func (r *trackerRig) failures() (errs []error) {
	for _, row := range r.rows {
		if row.Err != nil {
			errs = append(errs, row.Err)
		}
	}
	return errs
}

func (r *trackerRig) envelope(email string) string {
	r.t.Helper()
	outbox := r.vendor.Outbox()
	i := slices.IndexFunc(outbox, func(m signpacetest.Mail) bool { return m.To == email })
	require.GreaterOrEqual(r.t, i, 0, "%s was not mailed", email)
	return outbox[i].EnvelopeID
}

func (r *trackerRig) sign(emails ...string) {
	r.t.Helper()
	for _, email := range emails {
		require.NoError(r.t, r.vendor.Sign(r.envelope(email), email))
	}
}

// mailedBy returns who got an invitation or a reminder while work ran, sorted.
func (r *trackerRig) mailedBy(work func()) (to []string) {
	before := len(r.vendor.Outbox())
	work()
	for _, mail := range r.vendor.Outbox()[before:] {
		to = append(to, mail.To)
	}
	slices.Sort(to)
	return to
}

func (r *trackerRig) requestsBy(work func()) int {
	before := r.vendor.Stats().Requests
	work()
	return r.vendor.Stats().Requests - before
}

func (r *trackerRig) files() (names []string) {
	entries, err := os.ReadDir(r.folder)
	require.NoError(r.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// killedAtFirstWrite runs work, and then puts the journal back as it was when work's first write left.
func (r *trackerRig) killedAtFirstWrite(work func()) {
	r.t.Helper()
	var stored []byte
	r.onWrite = sync.OnceFunc(func() { stored, _ = os.ReadFile(r.job.Journal) })
	work()
	r.onWrite = nil
	require.NotEmpty(r.t, stored)
	require.NoError(r.t, os.WriteFile(r.job.Journal, stored, 0o600))
}

// writeFault gives a fault the method or path of the vendor's reminders, cancellations and corrections.
func (r *trackerRig) writeFault(fault signpacetest.Fault) (faults []signpacetest.Fault) {
	for _, fault.Match = range []string{"PUT ", "/remind", "/withdraw", "/redistribute", "/cancel", "/update", "/recipient/"} {
		faults = append(faults, fault)
	}
	return faults
}
