package bulk_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func TestAJournalRefusesAnotherJob(t *testing.T) {
	for cause, change := range map[string]func(*rig, []bulk.Row){
		"PDF or the template": func(r *rig, _ []bulk.Row) { r.job.Send.Files[0] = signpacetest.PDF("Another offer") },
		"another name":        func(r *rig, _ []bulk.Row) { r.job.Name = "autumn" },
		"known by address":    func(_ *rig, rows []bulk.Row) { rows[0].ID = "1" },
		"begun with letssign": func(r *rig, _ []bulk.Row) {
			r.vendor = newRig(r.t, signpacetest.Config{Vendor: signpacetest.Documenso}).vendor
		},
	} {
		for _, anyoneMailed := range []bool{true, false} {
			on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
				rows := people(1)
				if !anyoneMailed {
					r.vendor.Inject(signpacetest.Fault{StatusCode: 400})
				}
				r.run(rows)
				change(r, rows)
				if _, err := r.try(t.Context(), rows); anyoneMailed {
					require.ErrorIs(t, err, bulk.ErrJobChanged)
					require.ErrorContains(t, err, cause)
				} else {
					require.NoError(t, err, "a job that has mailed nobody may be corrected")
				}
			})
		}
	}
}

func TestAJournalHasOneUserAtATime(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		rival := *r
		r.job.OnResult = func(bulk.Result, bulk.Summary) {
			start := time.Now()
			_, err := rival.try(t.Context(), people(1))
			assert.Zero(t, time.Since(start))
			assert.ErrorIs(t, err, bulk.ErrJournalInUse)
		}
		assert.Equal(t, bulk.Summary{Sent: 1}, r.run(people(1)))
	})
}

// The file has signer 0 sent, signer 1 unknown since the start of virtual time, and signer 2 failed.
func TestAJournalOfFormat1IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/journal-v1.db")
	require.NoError(t, err)
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
		r.sentFixture = true
		r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
		var statuses []bulk.Status
		for _, result := range r.results(people(4)) {
			statuses = append(statuses, result.Status)
		}
		assert.Equal(t, []bulk.Status{bulk.StatusSent, bulk.StatusUnknown, bulk.StatusFailed, bulk.StatusPending}, statuses)
		assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 1}, r.run(people(4)))
	})
}

func TestEveryKindOfRowInAJournalOfFormat1IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/journal-v1-ids.db")
	require.NoError(t, err)
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
		r.sentFixture = true
		r.job.Send.Files[0], r.job.ResendUnknown = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4")), true
		rows := people(5)
		for i := range rows {
			rows[i].ID = string(rune('A' + i))
		}
		var got []string
		for _, result := range r.results(rows) {
			got = append(got, fmt.Sprintf("%s %s edited:%t dropped:%t risky:%t", result.Status, result.EnvelopeID, result.Edited, result.MailDropped, result.Risky))
		}
		assert.Equal(t, []string{
			"sent envelope_mdmlzocnboiwkucy edited:false dropped:false risky:false",
			"sent envelope_uyduixulsvehvmne edited:false dropped:true risky:false",
			"failed  edited:false dropped:false risky:false",
			"unknown  edited:false dropped:false risky:false",
			"unknown  edited:false dropped:false risky:true", // its key is in conflict
		}, got)

		r.run(rows[4:])
		env, err := r.client().Envelopes.Get(t.Context(), r.vendor.Outbox()[0].EnvelopeID)
		require.NoError(t, err)
		assert.Equal(t, "bulk-7a08b5e0e2e5740c889c30de1c04992e-1", env.IdempotencyKey)
	})
}

func TestAFileThatIsNoJournalOfOursIsLeftAlone(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.run(people(1))
		db, err := bolt.Open(r.job.Journal, 0o600, nil)
		require.NoError(t, err)
		require.NoError(t, db.Update(func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("job")).Put([]byte("header"), []byte(`{"version":4}`))
		}))
		require.NoError(t, db.Close())
		_, err = r.try(t.Context(), people(1))
		require.ErrorContains(t, err, "upgrade signpace")

		require.NoError(t, os.WriteFile(r.job.Journal, []byte("email,name\n"), 0o600))
		_, err = r.try(t.Context(), people(1))
		require.ErrorContains(t, err, "can't be opened as a journal")
		kept, err := os.ReadFile(r.job.Journal)
		require.NoError(t, err)
		assert.Equal(t, "email,name\n", string(kept))
	})
}

func TestADamagedJournalIsAnErrorAndIsLeftAlone(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.run(people(40))
		whole, err := os.ReadFile(r.job.Journal)
		require.NoError(t, err)
		start := whole[: 2*os.Getpagesize() : 2*os.Getpagesize()]
		lastKey := whole[bytes.LastIndex(whole, []byte("}bulk-"))+1:][:16]
		outOfOrder := bytes.ReplaceAll(whole, lastKey, bytes.ToUpper(lastKey))
		for _, damaged := range [][]byte{start, append(start, make([]byte, len(whole))...), outOfOrder} {
			require.NoError(t, os.WriteFile(r.job.Journal, damaged, 0o600))
			_, err = r.try(t.Context(), people(40))
			require.ErrorContains(t, err, "the journal is damaged")
			kept, err := os.ReadFile(r.job.Journal)
			require.NoError(t, err)
			assert.Equal(t, damaged, kept)
		}
		r.mailedOnce(40)
	})
}

// The file is a job named "spring" with ids. Row A is sent, B is unknown since the start of virtual time, and C failed.
func TestAJournalOfFormat2IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/journal-v2.db")
	require.NoError(t, err)
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
		r.sentFixture = true
		r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
		rows := withOwnContent(lettered(4))
		var got []string
		for _, result := range r.results(rows) {
			got = append(got, fmt.Sprintf("%s envelope:%t edited:%t", result.Status, result.EnvelopeID != "", result.Edited))
		}
		assert.Equal(t, []string{
			"sent envelope:true edited:false", "unknown envelope:false edited:false",
			"failed envelope:false edited:false", "pending envelope:false edited:false",
		}, got)

		assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 1}, r.run(rows))
		env, err := r.client().Envelopes.Get(t.Context(), r.results(rows)[3].EnvelopeID)
		require.NoError(t, err)
		assert.Equal(t, "bulk-87153af227da500a8959cb4a8babc468", env.IdempotencyKey)
	})
}

// withOwnContent gives the first row everything that a row can have of its own.
func withOwnContent(rows []bulk.Row) []bulk.Row {
	rows[0].Files = []signpace.File{signpace.FileFromBytes("letter.pdf", []byte("%PDF-1.5"))}
	rows[0].Subject, rows[0].Message, rows[0].CC = "Your offer", "Please sign", []string{"copy@example.com"}
	return rows
}

// lettered returns rows with the ids A, B and so on.
func lettered(count int) []bulk.Row {
	rows := people(count)
	for i := range rows {
		rows[i].ID = string(rune('A' + i))
	}
	return rows
}

// flipBits writes the journal again and again, each time with another bit flipped, and calls check.
func (r *rig) flipBits(whole []byte, flips int, check func(flipped []byte)) {
	if os.Getenv("SIGNPACE_FULL_SIZE") != "" {
		flips = 1000
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range flips {
		flipped := slices.Clone(whole)
		flipped[random.IntN(len(flipped))] ^= 1 << random.IntN(8)
		require.NoError(r.t, os.WriteFile(r.job.Journal, flipped, 0o600))
		check(flipped)
	}
}

// LetsSign takes no idempotency key for a template, so only the journal prevents a second mail.
func TestAFlippedBitMailsNobodyTwice(t *testing.T) {
	t.Parallel()
	const sent = 24
	for name, total := range map[string]int{"finished": sent, "half finished": 2 * sent} {
		on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			r.job.Send, r.job.Template.TemplateID = signpace.SendParams{}, r.vendor.AddTemplate(signpacetest.Template{})
			rows := people(total)
			for i := range rows {
				rows[i].ID = fmt.Sprint(i)
			}
			r.run(rows[:sent-1])
			r.leaveUnknown(rows[sent-1 : sent])
			whole, err := os.ReadFile(r.job.Journal)
			require.NoError(t, err)

			damaged, harmless := 0, 0
			r.flipBits(whole, 200, func(flipped []byte) {
				// Sending all the rest every time would be slow, so each run takes the next of them.
				run, want := slices.Clone(rows[:sent]), []string(nil)
				if total > sent {
					next := rows[sent+harmless%sent]
					run, want = append(run, next), []string{next.Signers[0].Email}
				}
				before := len(r.vendor.Outbox())
				if _, err := r.try(t.Context(), run); err != nil {
					require.ErrorIs(t, err, bulk.ErrJournalDamaged)
					kept, err := os.ReadFile(r.job.Journal)
					require.NoError(t, err)
					require.Equal(t, flipped, kept)
					damaged, want = damaged+1, nil
				} else {
					harmless++
				}
				var mailed []string
				for _, mail := range r.vendor.Outbox()[before:] {
					mailed = append(mailed, mail.To)
				}
				require.Equal(t, want, mailed)
			})
			assert.Positive(t, damaged)
			t.Logf("%s: %d damaged, %d harmless", name, damaged, harmless)
		})
	}
}

// onFormat1 runs a test on each stored journal of format 1, with the job and the rows that it was made from.
func onFormat1(t *testing.T, test func(t *testing.T, r *rig, stored []byte, rows []bulk.Row)) {
	t.Helper()
	for _, fixture := range []struct {
		path   string
		vendor signpacetest.Vendor
		rows   []bulk.Row
	}{{"testdata/journal-v1.db", signpacetest.LetsSign, people(3)}, {"testdata/journal-v1-ids.db", signpacetest.Documenso, lettered(5)}} {
		stored, err := os.ReadFile(fixture.path)
		require.NoError(t, err)
		on(t, signpacetest.Config{Vendor: fixture.vendor}, func(t *testing.T, r *rig) {
			r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
			test(t, r, stored, fixture.rows)
		})
	}
}

func TestAFlippedBitInAJournalOfFormat1IsNoCrash(t *testing.T) {
	t.Parallel()
	onFormat1(t, func(t *testing.T, r *rig, stored []byte, rows []bulk.Row) {
		r.flipBits(stored, 50, func([]byte) {
			if _, err := r.try(t.Context(), rows[:1]); err != nil {
				// Format 1 has no checksums, so a flip in an id looks like a row whose id has changed.
				require.Regexp(t, "the journal is damaged|upgrade signpace|ids have changed", err.Error())
			}
		})
	})
}

func TestAFlippedBitInTheNameOfAJobOfFormat1IsDamage(t *testing.T) {
	onFormat1(t, func(t *testing.T, r *rig, stored []byte, rows []bulk.Row) {
		const field = `"name":"`
		refused := 0
		for at := range stored {
			if !bytes.HasSuffix(stored[:at], []byte(field)) {
				continue
			}
			flipped := slices.Clone(stored)
			flipped[at] ^= 1
			require.NoError(t, os.WriteFile(r.job.Journal, flipped, 0o600))
			// A third copy, on a page that no transaction refers to, does not matter.
			if _, err := r.try(t.Context(), rows[:1]); err != nil {
				require.ErrorIs(t, err, bulk.ErrJournalDamaged)
				refused++
			}
		}
		assert.Equal(t, 2, refused)
		assert.Empty(t, r.vendor.Outbox())
	})
}

// resumeFormat1Job gives r the stored journal of format 1, and the file that its job sent.
func resumeFormat1Job(t *testing.T, r *rig) {
	t.Helper()
	stored, err := os.ReadFile("testdata/journal-v1.db")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
	r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
}
