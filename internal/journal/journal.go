// Package journal keeps a bulk job's record of its rows in one file.
package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/signpace/signpace"
)

// The reasons for which a journal can't be opened.
var (
	ErrInUse   = errors.New("the journal is in use by another process")
	ErrDamaged = errors.New("the journal is damaged; restore it from a copy, since a new one sends to everyone again")
)

// Journal is safe for concurrent use, apart from SaveHeader.
type Journal struct {
	db       *bolt.DB // nil for one that is only read, and does not exist yet
	readOnly bool
	header   Header
}

// Server names the vendor and the host that a client talks to. It is part of a job, so that a
// rehearsal's journal can't pass for the real one's.
func Server(profile signpace.Profile) string {
	base, _ := url.Parse(profile.BaseURL) // the client has checked it
	return profile.Name + " at " + base.Hostname()
}

// Open opens the journal at path, and makes it if there is none. With readOnly it changes nothing: a
// journal that does not exist is then empty, as is the one at the empty path.
func Open(path string, readOnly bool) (*Journal, error) {
	j := &Journal{readOnly: readOnly}
	info, err := os.Stat(path)
	isNew := errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
	if isNew && readOnly {
		return j, nil
	}
	if !isNew && !readOnly {
		// Opening a damaged file for writing can panic, and keep its lock.
		trial, err := Open(path, true)
		if err != nil {
			return nil, err
		}
		_ = trial.Close() // nothing was written
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Nanosecond, ReadOnly: readOnly})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s: %w", path, ErrInUse)
	} else if err != nil {
		return nil, fmt.Errorf("%s can't be opened as a journal (%w); name a journal, or a file that does not exist yet", path, err)
	}
	j.db, db.MaxBatchDelay = db, time.Millisecond
	if j.header, _, err = j.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	if isNew {
		syncFolder(path)
	}
	return j, nil
}

// Header returns the job's header. Its Name is empty if the journal is new.
func (j *Journal) Header() Header { return j.header }

// syncFolder keeps a power cut from losing a new file, and with it who was mailed.
// Windows and some file systems can't do it.
func syncFolder(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

// read returns the stored header, and false for a database with nothing in it.
func (j *Journal) read() (stored Header, found bool, err error) {
	// bbolt checks only a file's first pages, and panics on damage to the others.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = ErrDamaged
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

func (j *Journal) readRows(tx *bolt.Tx) error {
	err := tx.Bucket([]byte(rowsBucket)).ForEach(func(_, value []byte) error {
		var rec Record
		if json.Unmarshal(value, &rec) != nil {
			return ErrDamaged
		}
		return nil
	})
	if err != nil || !j.readOnly {
		return err
	}
	// Check trusts the sizes, and runs in a goroutine where a read past the file's end is fatal.
	pages := tx.Cursor().Bucket().Stats()
	if info, err := os.Stat(j.db.Path()); err != nil || info.Size() < max(tx.Size(), int64(pages.LeafAlloc+pages.BranchAlloc)) {
		return cmp.Or(err, ErrDamaged)
	}
	for range tx.Check() {
		err = ErrDamaged
	}
	return err
}

// SaveHeader replaces the header. A journal that is only read keeps it in memory.
func (j *Journal) SaveHeader(h Header) error {
	h.Version = formatVersion
	j.header = h
	if j.readOnly {
		return nil
	}
	return j.db.Update(func(tx *bolt.Tx) error {
		job, jobErr := tx.CreateBucketIfNotExists([]byte(jobBucket))
		_, rowsErr := tx.CreateBucketIfNotExists([]byte(rowsBucket))
		value, encodeErr := json.Marshal(h)
		if err := errors.Join(jobErr, rowsErr, encodeErr); err != nil {
			return err
		}
		return job.Put([]byte(headerKey), value)
	})
}

// Get returns a pending record for a row that the journal does not have.
func (j *Journal) Get(key string) (Record, error) {
	rec := Record{Status: Pending}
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

// Entry is a record with its key.
type Entry struct {
	Key string
	Record
}

// All yields every record, in no useful order. The loop's body must not write to the journal.
func (j *Journal) All() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if j.db == nil {
			return
		}
		err := j.db.View(func(tx *bolt.Tx) error {
			rows := tx.Bucket([]byte(rowsBucket))
			if rows == nil {
				return nil
			}
			cursor := rows.Cursor()
			for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
				entry := Entry{Key: string(key)}
				if err := json.Unmarshal(value, &entry.Record); err != nil || !yield(entry, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(Entry{}, fmt.Errorf("reading the journal: %w", err))
		}
	}
}

// Put is PutAll for one record.
func (j *Journal) Put(key string, rec Record) error { return j.PutAll(map[string]Record{key: rec}) }

// PutAll stores all the records or none, and returns when they are on disk. Workers' writes share a transaction.
func (j *Journal) PutAll(records map[string]Record) error {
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

// Close releases the file.
func (j *Journal) Close() error {
	if j.db == nil {
		return nil
	}
	return j.db.Close()
}
