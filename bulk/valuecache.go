package bulk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
)

// cacheHeader is the first line of a value cache, with the version of its format. Each further line is
// the CRC-32 of a cacheEntry's JSON, a space, and that JSON.
const cacheHeader = "signpace values, format 1\n"

// valueCache keeps the values that were read from the vendor, so that a rerun need not read them again.
// It is a file of its own, so that the journal holds no values and users can delete these without harm.
// The journal's lock guards it too.
type valueCache struct {
	mu     sync.Mutex
	file   *os.File                // nil if the journal is read-only
	values map[string][]fieldValue // by cacheKey
}

// fieldValue is what one field of a row's envelope holds.
type fieldValue struct {
	Signer int    `json:"signer"` // as in ValueColumn
	Label  string `json:"label"`
	Text   string `json:"text"`
}

type cacheEntry struct {
	Key    string       `json:"key"`
	Values []fieldValue `json:"values"`
}

// openCache loads the cache at path. Unless readOnly, it makes the file if there is none.
func openCache(path string, readOnly bool) (*valueCache, error) {
	stored, err := os.ReadFile(path) //nolint:gosec // the user names the journal
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries, isCache := bytes.CutPrefix(stored, []byte(cacheHeader))
	if !isCache && len(stored) > 0 {
		return nil, fmt.Errorf("signpace keeps the job's values in %s, but that file holds something else; move it away", path)
	}
	c := &valueCache{values: map[string][]fieldValue{}}
	for line := range bytes.SplitSeq(entries, []byte("\n")) {
		var entry cacheEntry
		sum, text, _ := bytes.Cut(line, []byte(" "))
		// A line that is cut short or damaged is skipped, so its envelope is read again.
		if string(sum) == lineChecksum(text) && json.Unmarshal(text, &entry) == nil {
			c.values[entry.Key] = entry.Values
		}
	}
	if readOnly {
		return c, nil
	}
	c.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600) //nolint:gosec // as above
	if err != nil {
		return nil, err
	}
	_ = c.file.Chmod(0o600) // the file may be a copy that all can read; some file systems have no modes
	if !isCache {
		if _, err := c.file.WriteString(cacheHeader); err != nil {
			return nil, errors.Join(err, c.file.Close())
		}
	}
	return c, nil
}

func lineChecksum(text []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) }

// cacheKey includes the row's key and the time of its send. A new job may reuse the journal's path and the
// job's name, and its server may reuse envelope ids, as a mock does when it is started again.
func cacheKey(row *TrackedRow) string {
	return fmt.Sprint(row.key, " ", toUnix(row.SentAt), " ", row.stage())
}

func (c *valueCache) get(row *TrackedRow) (_ []fieldValue, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	values, found := c.values[cacheKey(row)]
	return values, found
}

// put keeps the values in memory only.
func (c *valueCache) put(row *TrackedRow, values []fieldValue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values[cacheKey(row)] = values
}

// store adds the values to the file, in one write.
func (c *valueCache) store(row *TrackedRow, values []fieldValue) error {
	if c.file == nil {
		return nil
	}
	text, err := json.Marshal(cacheEntry{cacheKey(row), values})
	if err != nil {
		return err
	}
	// The line break comes first, to end a line that a killed run has cut short.
	_, err = fmt.Fprintf(c.file, "\n%s %s", lineChecksum(text), text)
	return err
}

func (c *valueCache) close() {
	if c.file != nil {
		_ = c.file.Close() // what is lost is read again
	}
}
