package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// This file checks and migrates a journal of version 1. That has no checksums, so the checks
// look for anything that version 1 never wrote.

type version1Header struct {
	Version  int    `json:"version"`
	Name     string `json:"name"`
	Server   string `json:"server"`
	Content  string `json:"content"`
	Identity string `json:"identity"`
}

type version1Record struct {
	Status      Status `json:"status"`
	Fingerprint string `json:"row"`
	Envelope    string `json:"envelope"`
	Reason      string `json:"reason"`
	Since       int64  `json:"since"`
	Resends     uint16 `json:"resends"`
	Mail        string `json:"mail"`
	Conflict    bool   `json:"conflict"`
}

var (
	version1Key         = regexp.MustCompile(`^bulk-[0-9a-f]{32}$`)
	version1Fingerprint = regexp.MustCompile(`^[0-9a-f]{16}$`)
)

// decodeExactly reports whether text is one JSON value, with no field that T lacks.
func decodeExactly[T any](text []byte) (value T, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	return value, err == nil && decoder.InputOffset() == int64(len(text))
}

// readVersion1Record checks a record, and returns only its status.
func readVersion1Record(key, text []byte) (Record, error) {
	rec, ok := decodeExactly[version1Record](text)
	if !ok || !version1Key.Match(key) || !version1Fingerprint.MatchString(rec.Fingerprint) ||
		!slices.Contains([]Status{Sent, Failed, Unknown, Pending}, rec.Status) ||
		!slices.Contains([]string{"", MailUnchecked, MailDropped}, rec.Mail) {
		return Record{}, errors.New("a record is not valid")
	}
	return Record{Status: rec.Status}, nil
}

// checkVersion1Header also compares the header with the copy that the previous transaction left,
// if that is still there. A header can't change once someone may have been mailed.
func checkVersion1Header(text []byte, mailed bool, previousText []byte) error {
	header, ok := decodeExactly[version1Header](text)
	knownIdentity := header.Identity == "id" || header.Identity == "address" || header.Identity == "" && !mailed
	if !ok || header.Version != 1 || header.Name == "" || header.Server == "" || !knownIdentity {
		return errors.New("its header is not valid")
	}
	previous, ok := decodeExactly[version1Header](previousText)
	previous.Version = 1 // a migration that was killed may have written that page
	if ok && mailed && previous != header {
		return errors.New("the two copies of its header differ")
	}
	return nil
}

// migrate adds the checksums of version 2. The keys and the records' JSON stay as they are.
func migrate(tx *bolt.Tx, header Header) error {
	rows := tx.Bucket([]byte(rowsBucket))
	var counted tally
	// A write moves a bucket's cursors, so each step seeks its key again.
	cursor := rows.Cursor()
	for key, text := cursor.First(); key != nil; key, text = cursor.Next() {
		value, sum := wrap(key, text)
		counted.add(sum)
		if err := rows.Put(key, value); err != nil {
			return err
		}
		cursor.Seek(key)
	}
	return putHeader(tx.Bucket([]byte(jobBucket)), header, counted)
}
