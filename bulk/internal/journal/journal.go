// Package journal keeps a bulk job's record of its rows in one file.
package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/signpace/signpace"
)

// Journal is safe for concurrent use, apart from SaveHeader.
type Journal struct {
	db       *bolt.DB // nil for one that is only read, and does not exist yet
	readOnly bool
	version1 bool // its records have no checksums; only a journal that is only read stays so
	header   Header
}

// Server names the vendor and the host that a client talks to. It is part of a job, so that a
// rehearsal's journal can't pass for the real one's.
func Server(profile signpace.Profile) string {
	base, _ := url.Parse(profile.BaseURL) // the client has checked it
	return profile.Name + " at " + base.Hostname()
}

// ProviderAndHost returns the two parts of [Server].
func (h Header) ProviderAndHost() (provider, host string) {
	i := strings.LastIndex(h.Server, " at ")
	if i < 0 {
		return h.Server, ""
	}
	return h.Server[:i], h.Server[i+len(" at "):]
}

// Header returns the job's header. Its Name is empty if the journal is new.
func (j *Journal) Header() Header { return j.header }

// SaveHeader replaces the header. A journal that is only read keeps it in memory.
func (j *Journal) SaveHeader(h Header) error {
	h.Version = formatVersion
	j.header = h
	if j.readOnly {
		return nil
	}
	err := j.db.Update(func(tx *bolt.Tx) error {
		if job := tx.Bucket([]byte(jobBucket)); job != nil {
			stored, err := j.summary(job)
			if err != nil {
				return err
			}
			return putHeader(job, h, stored.Rows)
		}
		job, jobErr := tx.CreateBucket([]byte(jobBucket))
		_, rowsErr := tx.CreateBucket([]byte(rowsBucket))
		if err := errors.Join(jobErr, rowsErr); err != nil {
			return err
		}
		return putHeader(job, h, tally{})
	})
	if err != nil {
		return cannotWrite(err)
	}
	return nil
}

func putHeader(job *bolt.Bucket, h Header, rows tally) error {
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	s := summary{Header: headerChecksum(text), Rows: rows}
	return cmp.Or(job.Put([]byte(headerKey), text), job.Put([]byte(summaryKey), s.encode()))
}

func (j *Journal) summary(job *bolt.Bucket) (summary, error) {
	s, err := decodeSummary(job.Get([]byte(summaryKey)))
	if err != nil {
		return s, damaged(j.db.Path(), err)
	}
	return s, nil
}

// decode checks a record again, since the disk may have changed it while the journal was open.
func (j *Journal) decode(key, value []byte) (rec Record, err error) {
	if !j.version1 {
		value, _, err = unwrap(key, value)
	}
	if err == nil {
		err = json.Unmarshal(value, &rec)
	}
	if err != nil {
		return Record{}, damaged(j.db.Path(), err)
	}
	return rec, nil
}

// Get returns a pending record for a row that the journal does not have.
func (j *Journal) Get(key string) (Record, error) {
	rec := Record{Status: Pending}
	if j.db == nil {
		return rec, nil
	}
	err := j.db.View(func(tx *bolt.Tx) (err error) {
		if rows := tx.Bucket([]byte(rowsBucket)); rows != nil {
			if value := rows.Get([]byte(key)); value != nil {
				rec, err = j.decode([]byte(key), value)
			}
		}
		return err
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
				rec, err := j.decode(key, value)
				if err != nil || !yield(Entry{Key: string(key), Record: rec}, nil) {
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
		job, rows := tx.Bucket([]byte(jobBucket)), tx.Bucket([]byte(rowsBucket))
		s, err := j.summary(job)
		if err != nil {
			return err
		}
		for key, rec := range records {
			if err := j.put(rows, &s.Rows, []byte(key), rec); err != nil {
				return err
			}
		}
		return job.Put([]byte(summaryKey), s.encode())
	})
	if err != nil {
		return cannotWrite(err)
	}
	return nil
}

// put stores a record, and counts it in place of the one that it replaces.
func (j *Journal) put(rows *bolt.Bucket, counted *tally, key []byte, rec Record) error {
	if old := rows.Get(key); old != nil {
		_, sum, err := unwrap(key, old)
		if err != nil {
			return damaged(j.db.Path(), err)
		}
		counted.remove(sum)
	}
	text, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	value, sum := wrap(key, text)
	counted.add(sum)
	return rows.Put(key, value)
}

// Close releases the file.
func (j *Journal) Close() error {
	if j.db == nil {
		return nil
	}
	return j.db.Close()
}
