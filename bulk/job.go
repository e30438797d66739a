package bulk

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace/bulk/internal/journal"
)

// jobJournal is a journal that is known to belong to this job.
type jobJournal struct {
	*journal.Journal

	reopened map[string]journal.Record // the stored records of the rows that Job.Resend sends again

	// The rest describes the journal as it was when it was opened.
	mailed          map[string]bool     // the fingerprints of the rows that were sent or unknown
	recorded        int                 // how many rows have a record
	standing        int                 // how many of the mailed rows were not cancelled
	traces          *traces             // of the standing rows that have no id, and of the reopened rows
	accountsInDoubt map[string]bool     // the accounts that left a row unknown
	witnesses       map[string][]string // a few of the envelopes that each account sent
	// spellings has the key of each identity that is not ASCII, by its usual Unicode form. A run adds its rows.
	spellings map[string]string
}

func openJournal(path string, want journal.Header, readOnly bool) (*jobJournal, error) {
	opened, err := journal.Open(path, readOnly)
	if err != nil {
		return nil, err
	}
	j := &jobJournal{Journal: opened}
	if err := j.adopt(want); err != nil {
		_ = j.Close() // no row has been written
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

// note takes in a record that was sent or is unknown.
func (j *jobJournal) note(entry journal.Entry) {
	j.mailed[entry.Fingerprint] = true
	if _, identity := entry.Identify(); !isASCII(identity) {
		j.spellings[respell(identity, norm.NFC)] = entry.Key
	}
	if !stands(entry.Record) {
		return
	}
	j.standing++
	if j.Header().Identity == byAddress {
		j.traces.add(entry.Who)
	}
	switch witnesses := j.witnesses[entry.Account]; {
	case entry.Status == journal.Unknown:
		j.accountsInDoubt[entry.Account] = true
	case entry.Envelope != "" && len(witnesses) < witnessesPerAccount:
		j.witnesses[entry.Account] = append(witnesses, entry.Envelope)
	}
}

// survey reads all the records, and notes those that were sent or are unknown.
func (j *jobJournal) survey() error {
	j.mailed, j.recorded, j.standing, j.traces = map[string]bool{}, 0, 0, newTraces()
	j.accountsInDoubt, j.witnesses, j.spellings = map[string]bool{}, map[string][]string{}, map[string]string{}
	for entry, err := range j.All() {
		if err != nil {
			return err
		}
		if isRow(entry.Record) {
			j.recorded++
		}
		if entry.MayHaveMailed() {
			j.note(entry)
		}
		if j.isReopened(entry.Key) {
			j.traces.add(entry.Who)
		}
	}
	return nil
}

// adopt takes over the stored header, or stores ours in a new journal.
func (j *jobJournal) adopt(want journal.Header) error {
	if err := j.survey(); err != nil {
		return err
	}
	stored := j.Header()
	same := stored.Server == want.Server && stored.Content == want.Content && (want.Name == "" || want.Name == stored.Name)
	const advice = "go back to that to go on with the job. If the change is meant, send it as a new job without the rows " +
		"that this one has sent or may have sent, since a new journal mails every row that it is given"
	switch {
	case stored.Name == "", !same && len(j.mailed) == 0: // a job that has mailed nobody may be corrected
		want.Name = cmp.Or(want.Name, rand.Text())
		return j.SaveHeader(want)
	case stored.Server != want.Server:
		return fmt.Errorf("%w: it was begun with %s, not %s; %s", ErrJobChanged, stored.Server, want.Server, advice)
	case stored.Content != want.Content:
		return fmt.Errorf("%w: the PDF or the template, the fields table or the signing order has changed since it was begun; %s", ErrJobChanged, advice)
	case !same:
		return fmt.Errorf("%w: it was begun under another name, %q; %s", ErrJobChanged, stored.Name, advice)
	case len(j.mailed) == 0:
		stored.Identity = ""
		return j.SaveHeader(stored)
	}
	return nil
}

// useIdentity refuses a change in how rows are known, which would make every row new.
func (j *jobJournal) useIdentity(kind string) error {
	header := j.Header()
	if header.Identity == "" {
		header.Identity = kind
		return j.SaveHeader(header)
	}
	if header.Identity != kind {
		return fmt.Errorf("%w: its rows are known by %s and this one by %s, so it might be sent again; give all rows an id, or none, as at first",
			ErrJobChanged, header.Identity, kind)
	}
	return nil
}

// markUnfinished tells later commands, which have no sheet, that the journal may lack rows. untried is how
// many had no record when it was opened. A count costs one write, where records would cost one for each row.
func (j *jobJournal) markUnfinished(untried int) error {
	header := j.Header()
	header.Unfinished, header.Rows = true, j.recorded+untried
	return j.SaveHeader(header)
}

func (j *jobJournal) markFinished() error {
	header := j.Header()
	header.Unfinished, header.Rows = false, 0
	return j.SaveHeader(header)
}
