package journal_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/signpace/signpace/bulk/internal/journal"
)

var header = journal.Header{Version: 3, Name: "spring", Server: "vendor at vendor.invalid", Content: "file:1;", Identity: "id"}

// sized returns quick, or full if SIGNPACE_FULL_SIZE is set.
func sized(quick, full int) int {
	if os.Getenv("SIGNPACE_FULL_SIZE") != "" {
		return full
	}
	return quick
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "run.db") }

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

// records returns sent rows. The first is larger than a page.
func records(count int) map[string]journal.Record {
	all := map[string]journal.Record{}
	for n := range count {
		rec := journal.Record{Status: journal.Sent, Fingerprint: fmt.Sprintf("%016x", n), Envelope: "envelope-" + strconv.Itoa(n)}
		if n == 0 {
			rec.Reason = strings.Repeat("long ", 1000)
		}
		all[header.Key(strconv.Itoa(n))] = rec
	}
	return all
}

// current makes a journal whose last transaction changed one row from pending to sent.
func current(t testing.TB, count int) (path string) {
	t.Helper()
	path = newPath(t)
	j, err := journal.Open(path, false)
	require.NoError(t, err)
	all, last := records(count), header.Key("1")
	require.NoError(t, j.SaveHeader(header))
	require.NoError(t, j.PutAll(all))
	require.NoError(t, j.Put(last, journal.Record{Status: journal.Pending}))
	require.NoError(t, j.Put(last, all[last]))
	require.NoError(t, j.Close())
	return path
}

// version1 makes a journal as the first release did: plain JSON, and the header before the rows.
func version1(t testing.TB, count int) (path string) {
	t.Helper()
	path = newPath(t)
	put := func(tx *bolt.Tx, bucket, key string, value any) {
		b, err := tx.CreateBucketIfNotExists([]byte(bucket))
		require.NoError(t, err)
		text, err := json.Marshal(value)
		require.NoError(t, err)
		require.NoError(t, b.Put([]byte(key), text))
	}
	old := header
	old.Version = 1
	edit(t, path, func(tx *bolt.Tx) error {
		put(tx, "job", "header", old)
		return nil
	})
	edit(t, path, func(tx *bolt.Tx) error {
		for key, rec := range records(count) {
			put(tx, "rows", key, rec)
		}
		return nil
	})
	return path
}

// edit changes a file with bbolt alone, so that its pages stay valid.
func edit(t testing.TB, path string, change func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(change))
	require.NoError(t, db.Close())
}

// load returns all that a journal holds, or the error of opening it.
func load(t testing.TB, path string, readOnly bool) (journal.Header, map[string]journal.Record, error) {
	t.Helper()
	j, err := journal.Open(path, readOnly)
	if err != nil {
		return journal.Header{}, nil, err
	}
	all := map[string]journal.Record{}
	for entry, err := range j.All() {
		require.NoError(t, err)
		all[entry.Key] = entry.Record
	}
	for key, want := range all {
		got, err := j.Get(key)
		require.NoError(t, err)
		require.Equal(t, want.Fingerprint, got.Fingerprint)
	}
	require.NoError(t, j.Close())
	return j.Header(), all, nil
}

// requireDamaged checks that the file is refused for reading and for writing, and left as it is.
func requireDamaged(t *testing.T, path string, what ...any) {
	t.Helper()
	before := read(t, path)
	for _, readOnly := range []bool{true, false} {
		_, _, err := load(t, path, readOnly)
		require.ErrorIs(t, err, journal.ErrDamaged, what...)
	}
	require.Equal(t, before, read(t, path), what...)
}

var (
	order    = binary.NativeEndian
	pageSize = os.Getpagesize()
)

// pagesOf returns the offsets of a journal's pages by kind: "meta", "freelist", "branch", "leaf" or "free".
// An overflow page has the kind of the page that it continues.
func pagesOf(t testing.TB, path string) map[string][]int {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	offsets := map[string][]int{}
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		for id := 0; ; id++ {
			page, err := tx.Page(id)
			if page == nil {
				return err
			}
			offsets[page.Type] = append(offsets[page.Type], id*pageSize)
			for page.Type != "free" && id < page.ID+page.OverflowCount {
				id++
				offsets[page.Type] = append(offsets[page.Type], id*pageSize)
			}
		}
	}))
	require.NoError(t, db.Close())
	return offsets
}
