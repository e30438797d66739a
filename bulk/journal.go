package bulk

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// formatVersion is that of the journal, its keys and its fingerprints. Raise it for
// any change that an earlier release would misread, and keep reading the earlier ones.
const formatVersion = 1

const (
	jobBucket  = "job"
	headerKey  = "header"
	rowsBucket = "rows"
)

// header ties a journal to one job.
type header struct {
	Version  int    `json:"version"`
	Name     string `json:"name"`
	Server   string `json:"server"`
	Content  string `json:"content"`
	Identity string `json:"identity,omitempty"` // "id" or "address", from the first row
}

// record is one row, stored under its idempotency key.
type record struct {
	Status      Status `json:"status"`
	Fingerprint string `json:"row"`
	Envelope    string `json:"envelope,omitempty"`
	Reason      string `json:"reason,omitempty"`
	Since       int64  `json:"since,omitempty"`   // when an unknown row's key was first used, in Unix seconds
	Resends     int    `json:"resends,omitempty"` // each has a key of its own
	Mail        string `json:"mail,omitempty"`
	Conflict    bool   `json:"conflict,omitempty"` // the vendor knows its key with other content
}

// The values of record.Mail, which is empty once the mail is known to have gone out.
const (
	mailUnchecked = "unchecked"
	mailDropped   = "dropped"
)

type journal struct {
	db *bolt.DB // nil for one that is only read, and does not exist yet
	header
	readOnly bool
	mailed   map[string]bool // the fingerprints of the rows that were sent or unknown when it was opened
}

func openJournal(path string, want header, readOnly bool) (*journal, error) {
	j := &journal{header: want, readOnly: readOnly, mailed: map[string]bool{}}
	j.Version, j.Name = formatVersion, cmp.Or(want.Name, rand.Text())
	if info, err := os.Stat(path); readOnly && (errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0) {
		return j, nil
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Nanosecond, ReadOnly: readOnly, NoFreelistSync: true})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s: %w", path, ErrJournalInUse)
	} else if err != nil {
		return nil, fmt.Errorf("%s can't be opened as a journal (%w); name a journal, or a file that does not exist yet", path, err)
	}
	j.db, db.MaxBatchDelay = db, time.Millisecond
	if err := j.adopt(want); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return j, nil
}

// adopt takes over the stored header, or stores ours in a new journal.
func (j *journal) adopt(want header) error {
	var stored header
	empty := false
	err := j.db.View(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first == nil {
			empty = true
			return nil
		}
		job := tx.Bucket([]byte(jobBucket))
		if job == nil || tx.Bucket([]byte(rowsBucket)) == nil || json.Unmarshal(job.Get([]byte(headerKey)), &stored) != nil {
			return errors.New("this database is not a signpace journal")
		}
		if stored.Version > formatVersion {
			return fmt.Errorf("the journal has format %d and this release reads %d: upgrade signpace", stored.Version, formatVersion)
		}
		return tx.Bucket([]byte(rowsBucket)).ForEach(func(_, value []byte) error {
			var rec record
			err := json.Unmarshal(value, &rec)
			if rec.Status == Sent || rec.Status == Unknown {
				j.mailed[rec.Fingerprint] = true
			}
			return err
		})
	})
	same := stored.Server == want.Server && stored.Content == want.Content && (want.Name == "" || want.Name == stored.Name)
	const advice = "go back to that, or start a new journal, which sends to everyone again"
	switch {
	case err != nil:
		return err
	case empty, !same && len(j.mailed) == 0: // a job that has mailed nobody may be corrected
		return j.saveHeader()
	case stored.Server != want.Server:
		return fmt.Errorf("%w: it was begun with %s, not %s; %s", ErrJobChanged, stored.Server, want.Server, advice)
	case stored.Content != want.Content:
		return fmt.Errorf("%w: the PDF or the template has changed since it was begun; %s", ErrJobChanged, advice)
	case !same:
		return fmt.Errorf("%w: it was begun under another name; %s", ErrJobChanged, advice)
	}
	if j.header = stored; len(j.mailed) == 0 {
		j.Identity = ""
	}
	return nil
}

// useIdentity refuses a change in how rows are known, which would make every row new.
func (j *journal) useIdentity(kind string) error {
	if j.Identity == "" {
		j.Identity = kind
		return j.saveHeader()
	}
	if j.Identity != kind {
		return fmt.Errorf("%w: its rows are known by %s and this one by %s, so it might be sent again; give all rows an id, or none, as at first",
			ErrJobChanged, j.Identity, kind)
	}
	return nil
}

func (j *journal) saveHeader() error {
	if j.readOnly {
		return nil
	}
	return j.db.Update(func(tx *bolt.Tx) error {
		job, jobErr := tx.CreateBucketIfNotExists([]byte(jobBucket))
		_, rowsErr := tx.CreateBucketIfNotExists([]byte(rowsBucket))
		value, encodeErr := json.Marshal(j.header)
		if err := errors.Join(jobErr, rowsErr, encodeErr); err != nil {
			return err
		}
		return job.Put([]byte(headerKey), value)
	})
}

// get returns a pending record for a row that the journal does not have.
func (j *journal) get(key string) (record, error) {
	rec := record{Status: Pending}
	if j.db == nil {
		return rec, nil
	}
	err := j.db.View(func(tx *bolt.Tx) error {
		if rows := tx.Bucket([]byte(rowsBucket)); rows != nil {
			if value := rows.Get([]byte(key)); value != nil {
				return json.Unmarshal(value, &rec)
			}
		}
		return nil
	})
	if err != nil {
		return rec, fmt.Errorf("reading the journal: %w", err)
	}
	return rec, nil
}

func (j *journal) put(key string, rec record) error { return j.putAll(map[string]record{key: rec}) }

// putAll returns when the records are on disk. Workers' writes share a transaction.
func (j *journal) putAll(records map[string]record) error {
	err := j.db.Batch(func(tx *bolt.Tx) error {
		for key, rec := range records {
			value, err := json.Marshal(rec)
			if err = cmp.Or(err, tx.Bucket([]byte(rowsBucket)).Put([]byte(key), value)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	return nil
}

func (j *journal) close() error {
	if j.db == nil {
		return nil
	}
	return j.db.Close()
}
