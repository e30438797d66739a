package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// verify reads the whole journal, and returns nil if bbolt can use it and it holds what was written
// to it. The caller must hold the file's lock.
func verify(path string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return cannotOpen(path, err)
	}
	pages := pageFile{file, uint64(info.Size())} //nolint:gosec // a size is not negative
	var found contents
	newest, previous, err := pages.metas()
	if err == nil {
		err = pages.walk(newest, found.note)
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return cannotOpen(path, err)
	}

	var header Header
	_ = json.Unmarshal(found.header, &header) // one that is not JSON fails the checks below
	switch {
	case header.Version > formatVersion:
		return found.laterFormat(path, header.Version)
	case err != nil:
	case found.buckets == 0 && found.foreign:
		return notAJournal(path, "it is another program's database")
	case found.buckets == 0 && newest.transaction <= 1:
		return nil // bbolt numbers the first transaction 2, so nothing was ever stored
	case found.buckets != 2 || found.foreign:
		err = errors.New("its parts are not those of a journal")
	case found.summary == nil:
		err = cmp.Or(found.badRecord, checkVersion1Header(found.header, found.mailed, headerAt(pages, previous)))
	default:
		err = cmp.Or(found.badRecord, found.checkSummary(header.Version))
	}
	if err == nil {
		return nil
	}
	if found.vouchesFor(found.header) {
		return withName(damaged(path, err), header.Name)
	}
	return damaged(path, err)
}

// contents is what a walk has found in a file.
type contents struct {
	buckets         int  // of the two that a journal has
	foreign         bool // there is a key that a journal does not have
	header, summary []byte
	rows            tally
	badRecord       error // the first
	mailed          bool  // a record of version 1 is sent or unknown
}

// note is a visitor. The job's bucket sorts first, so the format is known before the first record.
func (c *contents) note(bucket string, key, value []byte) error {
	switch name := string(key); {
	case bucket == "" && value == nil && (name == jobBucket || name == rowsBucket):
		c.buckets++
	case bucket == jobBucket && value != nil && name == headerKey:
		c.header = value
	case bucket == jobBucket && value != nil && name == summaryKey:
		c.summary = value
	case bucket != rowsBucket || value == nil:
		c.foreign = true
	case c.summary == nil:
		rec, err := readVersion1Record(key, value)
		c.mailed = c.mailed || rec.MayHaveMailed()
		c.badRecord = cmp.Or(c.badRecord, err)
	default:
		_, sum, err := unwrap(key, value)
		c.rows.add(sum)
		c.badRecord = cmp.Or(c.badRecord, err)
	}
	return nil
}

// vouchesFor reports whether the summary has the checksum of the given header.
func (c *contents) vouchesFor(header []byte) bool {
	stored, err := decodeSummary(c.summary)
	return err == nil && stored.Header == headerChecksum(header)
}

func (c *contents) checkSummary(version int) error {
	stored, err := decodeSummary(c.summary)
	switch {
	case err != nil:
		return err
	case version < firstWithChecksums || !c.vouchesFor(c.header):
		return errors.New("its header does not match its checksum")
	case stored.Rows.Count != c.rows.Count:
		return fmt.Errorf("it has %d records and should have %d", c.rows.Count, stored.Rows.Count)
	case stored.Rows.Sum != c.rows.Sum:
		return errors.New("its records are not the ones that were last written")
	}
	return nil
}

// laterFormat tells a later release's journal from one of ours whose format number is damaged.
func (c *contents) laterFormat(path string, version int) error {
	const field = `"version":%d`
	for known := firstWithChecksums; known <= formatVersion; known++ {
		ours := bytes.Replace(c.header, fmt.Appendf(nil, field, version), fmt.Appendf(nil, field, known), 1)
		if c.vouchesFor(ours) {
			return damaged(path, fmt.Errorf("it says format %d but has the checksum of format %d (if a later release wrote it, upgrade signpace)", version, known))
		}
	}
	return fmt.Errorf("%s: the journal has format %d and this release reads %d: upgrade signpace", path, version, formatVersion)
}

// headerAt returns the header as a transaction left it, or nil if its pages have been used again.
func headerAt(pages pageFile, m meta) (header []byte) {
	_ = pages.walk(m, func(bucket string, key, value []byte) error {
		if bucket != jobBucket || string(key) != headerKey {
			return nil
		}
		header = value
		return fs.SkipAll
	})
	return header
}
