// Package followup does the work that comes after a bulk send: it reads where the envelopes stand,
// reminds, downloads, cancels and corrects. It works from the job's journal alone, and any
// operation can be stopped or killed and then repeated.
//
// An operation returns an error that matches [ErrStopped] if it ended early. Any other error is a
// refusal, and nothing was changed at the vendor. The failure of a single row is in [Row.Err].
package followup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/journal"
)

// ErrStopped means that the work ended early: over a bad key, a quota, an outage, a journal that
// can't be written, or the end of the context.
var ErrStopped = errors.New("stopped")

// Config holds a job's settings. Its functions may be nil.
type Config struct {
	Journal string // the path
	// MayBeReadOnly accepts a journal that can't be written. Only [Job.Read] may then be used.
	MayBeReadOnly bool

	// OnPhase is called when a part of the work begins, and its result when that part ends.
	OnPhase func(doing string, rows int) (end func())
	// OnRow is called when a phase has dealt with a row. Calls may be concurrent.
	OnRow func(*Row)
}

// Job is a bulk job that has been sent, wholly or in part. Use it for one operation.
type Job struct {
	// Rows are in the order of the sheet. Those whose line is not known come last.
	Rows []*Row

	config   Config
	client   *signpace.Client
	journal  *journal.Journal
	readOnly bool
}

// Open reads the journal of a job that was sent through the client's server. It never creates one.
func Open(client *signpace.Client, config Config) (*Job, error) {
	j := &Job{config: config, client: client}
	if err := j.open(); err != nil {
		return nil, err
	}
	if err := j.load(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// open checks the journal before it opens it for writing, which could create or migrate it.
func (j *Job) open() error {
	path := j.config.Journal
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the journal %q does not exist; name the one that the job was sent with", path)
	}
	trial, err := journal.Open(path, true)
	if err != nil {
		return err
	}
	header := trial.Header()
	_ = trial.Close() // nothing was written
	if header.Name == "" {
		return errEmpty(path)
	}
	if server := journal.Server(j.client.Profile()); header.Server != server {
		return fmt.Errorf("the journal %s belongs to %s, not to %s; pass the --provider, --base-url and --test-mode that the job was sent with", path, header.Server, server)
	}

	j.journal, err = journal.Open(path, false)
	if err != nil && j.config.MayBeReadOnly {
		j.readOnly = true
		j.journal, err = journal.Open(path, true)
	}
	return err
}

func errEmpty(path string) error {
	return fmt.Errorf("the journal %s is empty: it records no send", path)
}

func (j *Job) load() error {
	for entry, err := range j.journal.All() {
		if err != nil {
			return err
		}
		if entry.SameAs == "" && !vacant(entry.Record) {
			j.Rows = append(j.Rows, newRow(entry))
		}
	}
	if len(j.Rows) == 0 {
		return errEmpty(j.config.Journal)
	}
	slices.SortFunc(j.Rows, func(a, b *Row) int {
		// As an unsigned number, the line before line 0 is the largest.
		return cmp.Or(cmp.Compare(uint(a.Line-1), uint(b.Line-1)), cmp.Compare(a.key, b.key))
	})
	return nil
}

// vacant reports whether no row has the record's key. The journal can't delete, so a key that a
// failed correction gives up holds such a record.
func vacant(rec journal.Record) bool {
	return rec.Status == journal.Pending && rec.Fingerprint == "" && rec.SameAs == ""
}

// Unfinished reports whether the send stopped early, so that rows which it never tried are missing.
func (j *Job) Unfinished() bool { return j.journal.Header().Unfinished }

// Close releases the journal.
func (j *Job) Close() error { return j.journal.Close() }

// save stores the rows' records.
func (j *Job) save(rows ...*Row) error {
	records := map[string]journal.Record{}
	for _, row := range rows {
		records[row.key] = row.record
	}
	return j.put(records)
}

func (j *Job) put(records map[string]journal.Record) error {
	if j.readOnly || len(records) == 0 {
		return nil
	}
	return stopped(j.journal.PutAll(records))
}

// stopped marks err, unless it is nil, as the end of the whole run.
func stopped(err error) error {
	if err == nil || errors.Is(err, ErrStopped) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrStopped, err)
}

// offers takes the error of a call with an empty id. The client refuses such a call without a
// request, and looks first at whether the vendor has the operation.
func (j *Job) offers(operation string, probe error) error {
	if errors.Is(probe, errors.ErrUnsupported) {
		return fmt.Errorf("%s has no known way to %s", j.client.Profile().Name, operation)
	}
	return nil
}
