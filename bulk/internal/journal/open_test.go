package journal_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/signpace/signpace/bulk/internal/journal"
)

// blank returns what bbolt writes to a new file.
func blank(t *testing.T) []byte {
	t.Helper()
	path := newPath(t)
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	return read(t, path)
}

func TestACreationThatFailedCountsAsANewJournal(t *testing.T) {
	path := newPath(t)
	grown := append(blank(t), make([]byte, 4*pageSize)...) // by a first transaction that then failed
	for _, size := range []int{0, 512, pageSize, 2 * pageSize, 3 * pageSize, 4*pageSize - 1, 4 * pageSize, 8 * pageSize} {
		write(t, path, grown[:size])
		got, _, err := load(t, path, true)
		require.NoError(t, err, size)
		assert.Zero(t, got, size)
		assert.Len(t, read(t, path), size)

		j, err := journal.Open(path, false)
		require.NoError(t, err, size)
		require.NoError(t, j.SaveHeader(header))
		require.NoError(t, j.Close())
		got, _, err = load(t, path, true)
		require.NoError(t, err, size)
		assert.Equal(t, header, got)
	}
}

func TestOnlyOneOfSeveralCreatorsGetsTheJournal(t *testing.T) {
	cutShort := blank(t)[:2*pageSize]
	for round := range sized(20, 2000) {
		path := newPath(t)
		if round%2 == 0 {
			write(t, path, cutShort)
		}
		var creators sync.WaitGroup
		opened := make(chan *journal.Journal, 4)
		for range cap(opened) {
			creators.Go(func() {
				j, err := journal.Open(path, false)
				if err != nil {
					assert.ErrorIs(t, err, journal.ErrInUse)
					return
				}
				assert.NoError(t, j.SaveHeader(header))
				opened <- j
			})
		}
		creators.Wait()
		require.Len(t, opened, 1)
		require.NoError(t, (<-opened).Close())
		got, _, err := load(t, path, true)
		require.NoError(t, err)
		require.Equal(t, header, got)
	}
}

func TestAJournalThatIsBeingWrittenIsInUse(t *testing.T) {
	path := newPath(t)
	j, err := journal.Open(path, false)
	require.NoError(t, err)
	require.NoError(t, j.SaveHeader(header))
	var writer sync.WaitGroup
	writer.Go(func() {
		for key, rec := range records(20) {
			assert.NoError(t, j.Put(key, rec))
		}
	})
	for n := range 200 {
		_, err := journal.Open(path, n%2 == 0)
		require.ErrorIs(t, err, journal.ErrInUse)
	}
	writer.Wait()
	require.NoError(t, j.Close())
}

func TestAPathThatIsNoJournalGetsSafeAdvice(t *testing.T) {
	sheet, database, readOnly := newPath(t), newPath(t), current(t, 2)
	write(t, sheet, []byte("email,name\n"))
	edit(t, database, func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket([]byte("other"))
		return err
	})
	cases := map[string]string{
		sheet:       "another kind of file. Check the path",
		database:    "another program's database. Check the path",
		t.TempDir(): "it is a folder. Check the path",
		filepath.Join(t.TempDir(), "gone", "run.db"): "give the path of the journal that it began with",
	}
	if os.Getuid() != 0 { // root may write any file
		require.NoError(t, os.Chmod(readOnly, 0o400))
		cases[readOnly] = "run again with the same journal"
	}
	for path, advice := range cases {
		_, err := journal.Open(path, false)
		require.ErrorContains(t, err, "can't be opened as a journal")
		require.ErrorContains(t, err, advice)
	}
}

func TestVersion1IsMigratedOnlyByAWriter(t *testing.T) {
	path := version1(t, 300)
	before := read(t, path)
	got, all, err := load(t, path, true)
	require.NoError(t, err)
	assert.Equal(t, 1, got.Version)
	assert.Equal(t, records(300), all)
	assert.Equal(t, before, read(t, path))

	for _, readOnly := range []bool{false, true} {
		got, all, err = load(t, path, readOnly)
		require.NoError(t, err)
		assert.Equal(t, header, got)
		assert.Equal(t, records(300), all)
	}
}

const migrateVariable = "SIGNPACE_TEST_MIGRATE"

// TestMain lets the test binary serve as a process that migrates a journal, and then waits to be killed.
func TestMain(m *testing.M) {
	path := os.Getenv(migrateVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	fmt.Println("opening")
	_, err := journal.Open(path, false)
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestAMigrationSurvivesAKill(t *testing.T) {
	count := sized(500, 3000)
	path, want := version1(t, count), records(count)
	whole := read(t, path)
	migrate := func(beforeKill func(output *bufio.Scanner)) (version int) {
		write(t, path, whole)
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env = append(os.Environ(), migrateVariable+"="+path)
		_, err := child.StdinPipe()
		require.NoError(t, err)
		pipe, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		output := bufio.NewScanner(pipe)
		require.True(t, output.Scan())
		beforeKill(output)
		require.NoError(t, child.Process.Kill())
		require.Error(t, child.Wait())

		left, all, err := load(t, path, true)
		require.NoError(t, err)
		require.Equal(t, want, all)
		got, all, err := load(t, path, false)
		require.NoError(t, err)
		require.Equal(t, header, got)
		require.Equal(t, want, all)
		return left.Version
	}

	// The first child finishes, which shows over what time to spread the kills.
	var span time.Duration
	require.Equal(t, 3, migrate(func(output *bufio.Scanner) {
		start := time.Now()
		output.Scan()
		span = time.Since(start) + 1
	}))
	random, versions := rand.New(rand.NewPCG(3, 4)), map[int]int{}
	for range sized(10, 150) {
		versions[migrate(func(*bufio.Scanner) { time.Sleep(time.Duration(random.Int64N(int64(span * 5 / 4)))) })]++
	}
	t.Logf("kills by the version that they left: %v", versions)
}
