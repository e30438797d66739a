package journal_test

import (
	"bytes"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/signpace/signpace/bulk/internal/journal"
)

// At full size this flips every bit of every page that is in use.
func TestAFlippedBitIsDamageOrChangesNothing(t *testing.T) {
	path, want := current(t, 6), records(6)
	pages, whole := pagesOf(t, path), read(t, path)
	require.NotEmpty(t, pages["branch"])
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	set := func(at int, value byte) {
		_, err := file.WriteAt([]byte{value}, int64(at))
		assert.NoError(t, err)
	}

	for _, kind := range []string{"meta", "freelist", "branch", "leaf"} {
		t.Run(kind, func(t *testing.T) {
			random, damaged, harmless := rand.New(rand.NewPCG(1, 2)), 0, 0
			for n := range len(pages[kind]) * pageSize * 8 {
				page, offset, bit := n/8/pageSize, n/8%pageSize, n%8
				// The quick run favours a page's first bytes, which hold its structure.
				if oneIn := sized(8+offset/2, 1); random.IntN(oneIn) != 0 {
					continue
				}
				at := pages[kind][page] + offset
				set(at, whole[at]^1<<bit)
				if gotHeader, got, err := load(t, path, true); err != nil {
					require.ErrorIs(t, err, journal.ErrDamaged, "byte %d", at)
					damaged++
				} else {
					require.Equal(t, header, gotHeader, "byte %d", at)
					require.Equal(t, want, got, "byte %d", at)
					harmless++
				}
				set(at, whole[at])
			}
			t.Logf("%d damaged, %d harmless", damaged, harmless)
		})
	}
}

func TestBrokenPagesAreDamage(t *testing.T) {
	for version, path := range map[int]string{1: version1(t, 40), 3: current(t, 40)} {
		pages, whole := pagesOf(t, path), read(t, path)
		freeList, branch := pages["freelist"][0], pages["branch"][0]
		child := int(order.Uint64(whole[branch+24:]))
		for name, damage := range map[string]func(file []byte){
			"the first meta page":  func(file []byte) { file[64] ^= 1 },
			"the second meta page": func(file []byte) { file[pageSize+64] ^= 1 },
			"a huge free list":     func(file []byte) { order.PutUint16(file[freeList+10:], 0x8000) },
			"a huge long free list": func(file []byte) {
				copy(file[freeList+10:], "\xff\xff\x00\x00\x00\x00\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f")
			},
			"an emptied free list":      func(file []byte) { order.PutUint16(file[freeList+10:], 0) },
			"a live page that is free":  func(file []byte) { order.PutUint64(file[freeList+16:], uint64(child)) },
			"a cycle":                   func(file []byte) { order.PutUint64(file[branch+24:], uint64(branch/pageSize)) },
			"a child outside the file":  func(file []byte) { order.PutUint64(file[branch+24:], 1<<52) },
			"a huge overflow":           func(file []byte) { order.PutUint32(file[branch+12:], 1<<31) },
			"a leaf that has been lost": func(file []byte) { order.PutUint16(file[child*pageSize+10:], 0) },
			"a branch that misleads":    func(file []byte) { file[branch+bytes.Index(file[branch:], []byte("bulk-"))+36] ^= 1 },
			"nothing but meta pages":    func(file []byte) { clear(file[2*pageSize:]) },
		} {
			file := slices.Clone(whole)
			damage(file)
			write(t, path, file)
			requireDamaged(t, path, "version %d with %s", version, name)
		}
		for _, size := range []int{20, 80, 512, pageSize, 2 * pageSize, 3 * pageSize, 4 * pageSize, max(branch, freeList)} {
			write(t, path, whole[:size])
			requireDamaged(t, path, "version %d cut to %d bytes", version, size)
		}
	}
}

func TestARecordThatIsMissingStaleOrMisplacedIsDamage(t *testing.T) {
	path, one, other := current(t, 3), []byte(header.Key("1")), []byte(header.Key("2"))
	var stale []byte
	edit(t, path, func(tx *bolt.Tx) error {
		stale = slices.Clone(tx.Bucket([]byte("rows")).Get(one))
		return nil
	})
	j, err := journal.Open(path, false)
	require.NoError(t, err)
	require.NoError(t, j.Put(string(one), journal.Record{Status: journal.Unknown}))
	require.NoError(t, j.Close())

	whole := read(t, path)
	for name, change := range map[string]func(job, rows *bolt.Bucket) error{
		"missing":    func(_, rows *bolt.Bucket) error { return rows.Delete(one) },
		"stale":      func(_, rows *bolt.Bucket) error { return rows.Put(one, stale) },
		"misplaced":  func(_, rows *bolt.Bucket) error { return rows.Put(other, stale) },
		"no summary": func(job, _ *bolt.Bucket) error { return job.Delete([]byte("summary")) },
		"no header":  func(job, _ *bolt.Bucket) error { return job.Delete([]byte("header")) },
	} {
		write(t, path, whole)
		edit(t, path, func(tx *bolt.Tx) error { return change(tx.Bucket([]byte("job")), tx.Bucket([]byte("rows"))) })
		requireDamaged(t, path, name)
	}
}

func TestTheAdviceGivesTheJobsNameOnlyIfItCanBeTrusted(t *testing.T) {
	path := current(t, 3)
	whole := read(t, path)
	write(t, path, bytes.ReplaceAll(whole, []byte("envelope-2"), []byte("envelope-3")))
	_, err := journal.Open(path, true)
	require.ErrorContains(t, err, `this job's name, "spring"`)

	write(t, path, bytes.ReplaceAll(whole, []byte("spring"), []byte("sprinf")))
	_, err = journal.Open(path, true)
	require.ErrorIs(t, err, journal.ErrDamaged)
	assert.NotContains(t, err.Error(), "sprinf")
}

func TestWhatVersion1NeverWroteIsDamage(t *testing.T) {
	path, key := version1(t, 3), header.Key("2")
	whole := read(t, path)
	for from, to := range map[string]string{
		`"sent"`: `"sant"`, `"status"`: `"statuz"`, `"envelope"`: `"envelopd"`, `"row":"0`: `"row":"p`, `"row":"0000000000000002",`: `"reason":"0000000000002",`,
		key: key[:36] + "g", `"version":1`: `"version":0`, `"name"`: `"oame"`, `"id"`: `"ie"`,
	} {
		write(t, path, bytes.ReplaceAll(whole, []byte(from), []byte(to)))
		requireDamaged(t, path, to)
	}
}

// FuzzOpen damages a journal. Each three bytes of edits are an offset and the bits to flip there.
func FuzzOpen(f *testing.F) {
	files := [][]byte{read(f, version1(f, 2)), read(f, version1(f, 20)), read(f, current(f, 2)), read(f, current(f, 20))}
	files = append(files, read(f, "../../testdata/journal-v1.db")) // which has no free list
	for n := range files {
		f.Add(uint8(n), []byte{}, uint16(0), false)
		f.Add(uint8(n), []byte{0, 32, 1, 0x10, 56, 4}, uint16(0), true)
		f.Add(uint8(n), []byte{0x20, 10, 0x80, 0x30, 12, 1, 0x40, 20, 1, 0x50, 24, 2}, uint16(100), false)
	}
	path := newPath(f)
	f.Fuzz(func(t *testing.T, which uint8, edits []byte, cut uint16, mendMetaChecksums bool) {
		file := slices.Clone(files[int(which)%len(files)])
		for ; len(edits) >= 3; edits = edits[3:] {
			file[(int(edits[0])<<8|int(edits[1]))%len(file)] ^= edits[2]
		}
		for _, meta := range []int{0, pageSize} {
			if mendMetaChecksums {
				hash := fnv.New64a()
				_, _ = hash.Write(file[meta+16 : meta+72])
				order.PutUint64(file[meta+72:], hash.Sum64())
			}
		}
		file = file[:max(0, len(file)-int(cut))]
		write(t, path, file)

		_, before, err := load(t, path, false)
		if err != nil {
			require.Equal(t, file, read(t, path))
			return
		}
		// A file that was accepted must survive a write.
		j, err := journal.Open(path, false)
		require.NoError(t, err)
		before["new"] = journal.Record{Status: journal.Sent}
		require.NoError(t, j.SaveHeader(header))
		require.NoError(t, j.Put("new", before["new"]))
		require.NoError(t, j.Close())
		_, after, err := load(t, path, true)
		require.NoError(t, err)
		require.Equal(t, before, after)
	})
}
