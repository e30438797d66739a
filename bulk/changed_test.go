package bulk_test

import (
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

// These tests run a job again with a sheet that has changed.

// sheet reads rows such as "7:a" or "a+m b+m": an optional id, and signers by the start of their address.
func sheet(text string) (rows []bulk.Row) {
	for i, word := range strings.Fields(text) {
		row := bulk.Row{Line: i + 2}
		if id, signers, hasID := strings.Cut(word, ":"); hasID {
			row.ID, word = id, signers
		}
		for signer := range strings.SplitSeq(word, "+") {
			row.Signers = append(row.Signers, bulk.Signer{Email: signer + "@example.com", Name: signer})
		}
		rows = append(rows, row)
	}
	return rows
}

// onlyOnce yields rows that can't be read a second time.
func onlyOnce(t *testing.T, rows []bulk.Row) iter.Seq2[bulk.Row, error] {
	t.Helper()
	used := false
	return func(yield func(bulk.Row, error) bool) {
		require.False(t, used, "the rows were read twice")
		used = true
		each(rows)(yield)
	}
}

func TestASheetWhoseIDsHaveChangedSendsNothing(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"7:b 8:c", "7:a 8:b 9:c", `line 2 (id "7", a@example.com) has the id that was sent to b@example.com; ` +
			`line 3 (id "8", b@example.com) was sent under the id "7"; line 4 (id "9", c@example.com) was sent under the id "8"`},
		{"7:b 8:c", "1:new 7:b 9:c", `line 4 (id "9", c@example.com) was sent under the id "8"`},
		{"7:b 8:c", "7:c 8:b 9:new", `line 2 (id "7", c@example.com) was sent under the id "8"`},
		{"001:a", "1:a 2:new", `was sent under the id "001"`},
		{"1:a 2:b", "1:x 2:y 3:z", `has the id that was sent to a@example.com`},
	} {
		// With the id in the subject, no renumbered row has the content that it was sent with.
		for _, idInSubject := range []bool{false, true} {
			on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
				read := func(text string) []bulk.Row {
					rows := sheet(text)
					for i := range rows {
						if idInSubject {
							rows[i].Subject = "Offer " + rows[i].ID
						}
					}
					return rows
				}
				if idInSubject && c.after == "1:new 7:b 9:c" {
					return // the same person with another id and other content is another row
				}
				sent := r.run(read(c.before)).Sent
				requests := r.vendor.Stats().Requests
				_, err := bulk.Run(t.Context(), r.client(), r.job, onlyOnce(t, read(c.after)))
				require.ErrorIs(t, err, bulk.ErrIDsChanged, c.after)
				require.ErrorContains(t, err, c.want)
				assert.Equal(t, requests, r.vendor.Stats().Requests)

				var last error
				for _, last = range bulk.Results(t.Context(), r.client(), r.job, onlyOnce(t, read(c.after))) {
					continue
				}
				assert.Equal(t, err, last)
				assert.Equal(t, bulk.Summary{Sent: sent + 1, SentEarlier: sent}, r.run(read("100:other "+c.before)), "with its ids back, the job goes on")
				r.mailedOnce(sent + 1)
			})
		}
	}
}

func TestARenumberedSheetIsRefusedByAJournalOfFormat1(t *testing.T) {
	stored, err := os.ReadFile("testdata/journal-v1-ids.db")
	require.NoError(t, err)
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
		r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
		rows := lettered(2)
		rows[0].ID, rows[1].ID = "B", "Z"
		_, err := r.try(t.Context(), rows)
		require.ErrorIs(t, err, bulk.ErrIDsChanged)
		assert.Empty(t, r.vendor.Outbox())
	})
}

func TestAPersonCanHaveSeveralRowsWithIDs(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		rows := sheet("1:a 2:a 3:b")
		rows[1].Subject = "Another offer"
		r.run(rows[:1])
		assert.Equal(t, bulk.Summary{Sent: 2}, r.run(rows[1:]))
	})
}

func TestARowWithNoIDWhoseSignersChangeIsEdited(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, before, after, want string }{
		{"gains", "a b", "a+m b", "edited sent"},
		{"gains one in front", "a b", "b m+a", "sent edited"},
		{"loses", "a+m b+m", "b+m a", "sent edited"},
		{"loses the first", "a+m", "m", "edited"},
		{"swaps", "a+m b+m", "b+m a+n", "sent edited"},
		{"swaps a manager who signs first", "m+a m+b", "m+b n+a", "sent edited"},
		{"all gain", "m a", "c+m a+m m+boss", "new edited edited"},
		{"a manager's next row", "a+m b+m", "c+m a+m b+m", "new sent sent"},
		{"a manager's next row, alone", "a+m", "c+m", "new"},
		{"a manager who signs first", "m+a m+b", "m+c", "new"},
		{"a manager's own row", "a+m b+m", "m+boss m", "new new"},
		{"an employee becomes a manager", "m+boss", "a+m", "new"},
		{"the sent row is kept", "a", "a+m a", "new sent"},
	} {
		on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
			r.run(sheet(c.before))
			var got []string
			for _, result := range r.results(sheet(c.after)) {
				switch {
				case result.Due:
					got = append(got, "new")
				case result.Edited:
					got = append(got, "edited")
					assert.Contains(t, result.Reason, "it looks like line", c.name)
				default:
					got = append(got, string(result.Status))
				}
			}
			assert.Equal(t, c.want, strings.Join(got, " "), c.name)

			envelopes := r.vendor.Stats().Envelopes
			for range 2 {
				summary, err := bulk.Run(t.Context(), r.client(), r.job, onlyOnce(t, sheet(c.after)))
				require.NoError(t, err)
				assert.Equal(t, strings.Count(c.want, "edited"), summary.Edited, c.name)
				assert.Equal(t, envelopes+strings.Count(c.want, "new"), r.vendor.Stats().Envelopes, c.name)
			}
		})
	}
}

func TestAnAddressThatIsMendedOnlyInTheSheetIsAnEdit(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		rows := sheet("a b")
		r.run(rows)
		rows[0].Signers[0].Email = "a@example.org"
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2, Edited: 1}, r.run(rows))
		assert.Contains(t, r.results(rows)[0].Reason, "signpace correct")
		r.mailedOnce(2)
	})
}

func TestARowInDoubtThatGainsASignerIsNotSent(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.leaveUnknown(sheet("a"))
		assert.Equal(t, bulk.Summary{Unknown: 1, Edited: 1}, r.run(sheet("a+m")))
		assert.Equal(t, bulk.Summary{Sent: 1}, r.run(sheet("a")))
		r.mailedOnce(1)
	})
}

func TestARowOfFormat1ThatGainsASignerIsNotSent(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		resumeFormat1Job(t, r)
		assert.Equal(t, bulk.Summary{Sent: 1, SentEarlier: 1, Edited: 1}, r.run(sheet("signer0+m")))
		assert.Empty(t, r.vendor.Outbox())
	})
}

func TestThePlanNamesRowsThatDifferOnlyInTheirID(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		rows := sheet("1:a 2:b 3:a 4:zo\u00eb 5:zoe\u0308")
		rows[4].Signers[0].Name = rows[3].Signers[0].Name
		var got []string
		for _, result := range r.results(rows) {
			got = append(got, fmt.Sprintf("%t %.24s", result.Risky, result.Warning))
		}
		assert.Equal(t, []string{"false ", "false ", "true it differs from line 2 o", "false ", "true it differs from line 5 o"}, got)
	})
}

func TestTheUnicodeFormsOfAnAddressAreOnePerson(t *testing.T) {
	const composed, decomposed = "zo\u00eb", "zoe\u0308"
	for _, forms := range [][2]string{{composed, decomposed}, {decomposed, composed}} {
		on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			both := sheet(forms[0] + " " + forms[1])
			assert.Equal(t, "a duplicate: line 2 has the same address", r.results(both)[1].Reason)
			assert.Equal(t, bulk.Summary{Sent: 1, Failed: 1}, r.run(both))
			assert.Equal(t, 1, r.run(sheet(forms[1])).SentEarlier)
			assert.Equal(t, 1, r.run(sheet(forms[1]+" "+forms[0])).Failed)
			r.mailedOnce(1)
		})
	}
}

func TestARowWithNoIDThatResemblesNoSentRowIsNotHeld(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.run(sheet("a"))
		_, err := bulk.Run(t.Context(), r.client(), r.job, func(yield func(bulk.Row, error) bool) {
			each(sheet("b"))(yield)
			time.Sleep(time.Second)
			r.mailedOnce(2)
		})
		require.NoError(t, err)
	})
}

func TestAResumedJobDoesNotWaitForTheEndOfItsRows(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.run(lettered(2))
		_, err := bulk.Run(t.Context(), r.client(), r.job, func(yield func(bulk.Row, error) bool) {
			each(lettered(3))(yield)
			time.Sleep(time.Second)
			r.mailedOnce(3)
		})
		require.NoError(t, err)
	})
}
