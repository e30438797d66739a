package bulk

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
)

// ErrStopped means that an operation of a [Tracker] ended early: over a bad key, a quota, an outage,
// a journal that can't be written, or the end of the context. Repeat the operation to go on.
var ErrStopped = errors.New("stopped")

// TrackParams say which job to track. The functions may be nil.
type TrackParams struct {
	// Journal is the path that the job was sent with, as [Job.Journal].
	Journal string
	// MayBeReadOnly accepts a journal that can't be written, for a caller that only uses [Tracker.Refresh]
	// and [Tracker.Values]. The other operations refuse such a journal, since they must record what they do.
	MayBeReadOnly bool

	// OnPhase is called when a phase of an operation begins, such as "reading envelopes". The
	// function that it returns is called when the phase ends.
	OnPhase func(doing string, rows int) (end func())
	// OnRow is called when a phase has dealt with a row. Calls may be concurrent.
	OnRow func(*TrackedRow)
}

// Tracker follows a job that [Run] has sent, wholly or in part: it reads where the envelopes stand,
// reminds, downloads, corrects, replaces and cancels. It needs only the job's journal, which it keeps locked
// until Close. Call one operation at a time. Each reads the envelopes that it needs afresh, and can
// be stopped or killed and then repeated.
//
// An operation that ends early returns an error that matches [ErrStopped]. Any other error is a refusal,
// and nothing has changed at the vendor. The failure of a single row is only in its [TrackedRow.Err].
type Tracker struct {
	// Rows are in the order of their lines, and those with no line come last. Each operation updates
	// them in place. Do not change them.
	Rows []*TrackedRow

	params   TrackParams
	client   *signpace.Client
	journal  *journal.Journal
	readOnly bool
}

// Track opens the journal of a job that was sent through the client's server. It makes no request,
// and never creates a journal.
func Track(client *signpace.Client, params TrackParams) (*Tracker, error) {
	if client == nil {
		return nil, errors.New("bulk: tracking a job needs a client")
	}
	t := &Tracker{params: params, client: client}
	if err := t.open(); err != nil {
		return nil, err
	}
	if err := t.load(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// open checks the journal before it opens it for writing, which could create or migrate it.
func (t *Tracker) open() error {
	path := t.params.Journal
	server, err := ServerOf(path)
	if err != nil {
		return err
	}
	if err := server.Check(t.client.Profile().Name, t.client.Profile().BaseURL); err != nil {
		return err
	}

	t.journal, err = journal.Open(path, false)
	if err != nil && t.params.MayBeReadOnly {
		t.readOnly = true
		t.journal, err = journal.Open(path, true)
	}
	return err
}

func (t *Tracker) load() error {
	for entry, err := range t.journal.All() {
		if err != nil {
			return err
		}
		if isRow(entry.Record) {
			t.Rows = append(t.Rows, newRow(entry))
		}
	}
	if len(t.Rows)+t.Untried() == 0 {
		return errEmpty(t.params.Journal)
	}
	slices.SortFunc(t.Rows, func(a, b *TrackedRow) int {
		// As an unsigned number, the line before line 0 is the largest.
		return cmp.Or(cmp.Compare(uint(a.Line-1), uint(b.Line-1)), cmp.Compare(a.key, b.key))
	})
	return nil
}

// isRow reports whether a record is a row's own, and so one of [Tracker.Rows].
func isRow(rec journal.Record) bool { return rec.SameAs == "" && !vacant(rec) }

// vacant reports whether a record belongs to no row. The journal can't delete, so undoing a
// correction overwrites the record that it added with a vacant one.
func vacant(rec journal.Record) bool {
	return rec.Status == journal.Pending && rec.Fingerprint == "" && rec.SameAs == ""
}

// Unfinished reports whether the send stopped early, so that rows which it never tried are missing.
func (t *Tracker) Unfinished() bool { return t.journal.Header().Unfinished }

// Untried returns how many rows an unfinished send has not reached. They are not sent, and [Tracker.Rows]
// lacks them, since the journal has only their number. See [Job.Untried].
func (t *Tracker) Untried() int { return max(t.journal.Header().Rows-len(t.Rows), 0) }

// Close releases the journal. If the last operation read an envelope, it first stores the client's
// base URL and a digest of its key, for [ServerOf].
func (t *Tracker) Close() error {
	var err error
	if slices.ContainsFunc(t.Rows, func(r *TrackedRow) bool { return r.recipients != nil }) {
		err = rememberServer(t.journal, t.client)
	}
	return errors.Join(err, t.journal.Close())
}

// save stores the rows' records.
func (t *Tracker) save(rows ...*TrackedRow) error {
	records := map[string]journal.Record{}
	for _, row := range rows {
		records[row.key] = row.record
	}
	return t.put(records)
}

func (t *Tracker) put(records map[string]journal.Record) error {
	if t.readOnly || len(records) == 0 {
		return nil
	}
	return stopped(t.journal.PutAll(records))
}

// stopped marks err, unless it is nil, as the end of the whole run.
func stopped(err error) error {
	if err == nil || errors.Is(err, ErrStopped) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrStopped, err)
}

// reset forgets what earlier operations have read, since envelopes change at the vendor.
func (t *Tracker) reset() {
	for _, row := range t.Rows {
		*row = *newRow(journal.Entry{Key: row.key, Record: row.record})
	}
}

// startWriting begins an operation that writes to the journal, or refuses it.
func (t *Tracker) startWriting(offered bool, operation string) error {
	if t.readOnly {
		return fmt.Errorf("can't %s: the journal %s can only be read", operation, t.params.Journal)
	}
	t.reset()
	return t.require(offered, operation)
}

// require refuses an operation that the vendor does not offer.
func (t *Tracker) require(offered bool, operation string) error {
	if offered {
		return nil
	}
	return unsupportedError{vendor: t.client.Profile().Name, operation: operation}
}

// unsupportedError matches [errors.ErrUnsupported], as the client's own refusals do.
type unsupportedError struct{ vendor, operation string }

func (e unsupportedError) Error() string { return e.vendor + " has no known way to " + e.operation }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }
