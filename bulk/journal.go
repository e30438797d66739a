package bulk

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var errDamaged = errors.New("the journal is damaged; restore it from a copy, since a new one sends to everyone again")

type journal struct {
	db *bolt.DB // nil for one that is only read, and does not exist yet
	header
	readOnly bool
	mailed   map[string]bool // the fingerprints of the rows that were sent or unknown when it was opened
}

func openJournal(path string, want header, readOnly bool) (*journal, error) {
	j := &journal{header: want, readOnly: readOnly, mailed: map[string]bool{}}
	j.Version, j.Name = formatVersion, cmp.Or(want.Name, rand.Text())
	info, err := os.Stat(path)
	isNew := errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
	if isNew && readOnly {
		return j, nil
	}
	if !isNew && !readOnly {
		// Opening a damaged file for writing can panic, and keep its lock.
		trial, err := openJournal(path, want, true)
		if err != nil {
			return nil, err
		}
		_ = trial.close() // nothing was written
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Nanosecond, ReadOnly: readOnly})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s: %w", path, ErrJournalInUse)
	} else if err != nil {
		return nil, fmt.Errorf("%s can't be opened as a journal (%w); name a journal, or a file that does not exist yet", path, err)
	}
	j.db, db.MaxBatchDelay = db, time.Millisecond
	if err := j.adopt(want); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	if isNew {
		syncFolder(path)
	}
	return j, nil
}

// syncFolder keeps a power cut from losing a new file, and with it who was mailed.
// Windows and some file systems can't do it.
func syncFolder(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

// read returns the stored header, and false for a database with nothing in it.
func (j *journal) read() (stored header, found bool, err error) {
	// bbolt checks only a file's first pages, and panics on damage to the others.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	err = j.db.View(func(tx *bolt.Tx) error {
		first, _ := tx.Cursor().First()
		if found = first != nil; !found {
			return nil
		}
		job := tx.Bucket([]byte(jobBucket))
		if job == nil || tx.Bucket([]byte(rowsBucket)) == nil || json.Unmarshal(job.Get([]byte(headerKey)), &stored) != nil {
			return errors.New("this database is not a signpace journal")
		}
		if stored.Version > formatVersion {
			return fmt.Errorf("the journal has format %d and this release reads %d: upgrade signpace", stored.Version, formatVersion)
		}
		return j.readRows(tx)
	})
	return stored, found, err
}

func (j *journal) readRows(tx *bolt.Tx) error {
	err := tx.Bucket([]byte(rowsBucket)).ForEach(func(_, value []byte) error {
		var rec record
		if json.Unmarshal(value, &rec) != nil {
			return errDamaged
		}
		if rec.Status == StatusSent || rec.Status == StatusUnknown {
			j.mailed[rec.Fingerprint] = true
		}
		return nil
	})
	if err != nil || !j.readOnly {
		return err
	}
	// Check trusts the sizes, and runs in a goroutine where a read past the file's end is fatal.
	pages := tx.Cursor().Bucket().Stats()
	if info, err := os.Stat(j.db.Path()); err != nil || info.Size() < max(tx.Size(), int64(pages.LeafAlloc+pages.BranchAlloc)) {
		return cmp.Or(err, errDamaged)
	}
	for range tx.Check() {
		err = errDamaged
	}
	return err
}

// adopt takes over the stored header, or stores ours in a new journal.
func (j *journal) adopt(want header) error {
	stored, found, err := j.read()
	same := stored.Server == want.Server && stored.Content == want.Content && (want.Name == "" || want.Name == stored.Name)
	const advice = "go back to that, or start a new journal, which sends to everyone again"
	switch {
	case err != nil:
		return err
	case !found, !same && len(j.mailed) == 0: // a job that has mailed nobody may be corrected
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
	rec := record{Status: StatusPending}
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
