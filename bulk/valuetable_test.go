package bulk_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

const theManager = "manager@example.com"

func formField(label string, kind signpace.FieldType, value string) signpace.Field {
	return signpace.Field{Type: kind, Label: label, Value: value, Optional: true, Page: 1, X: 10, Y: 30, Width: 20, Height: 5}
}

// sendForms sends rows that an employee and then the manager sign, each with the given fields.
func (r *trackerRig) sendForms(count int, employee, manager []signpace.Field) {
	signature := signpace.Field{Page: 1, X: 10, Y: 10, Width: 20, Height: 5}
	r.job.Send.Sequential = true
	r.job.Send.Signers = []signpace.Signer{{Fields: append(employee, signature)}, {Fields: append(manager, signature)}}
	rows := sheetRows(count)
	for i := range rows {
		rows[i].Signers = append(rows[i].Signers, bulk.Signer{Email: theManager, Name: "Max"})
	}
	require.Equal(r.t, count, r.send(rows).Sent)
}

func (r *trackerRig) fill(row int, signer string, values map[string]string) {
	r.t.Helper()
	require.NoError(r.t, r.vendor.SignWith(r.envelope(email(row)), signer, values))
	time.Sleep(time.Minute) // for lists that lag
}

func (r *trackerRig) values() *bulk.ValueTable {
	r.t.Helper()
	table, err := with(r, func(j *bulk.Tracker) (*bulk.ValueTable, error) { return j.Values(r.t.Context()) })
	require.NoError(r.t, err)
	return table
}

func byTitle(table *bulk.ValueTable, line int) map[string]string {
	titles, cells := table.Titles("name")[1:], map[string]string{}
	for i, text := range table.Lines[line].Cells {
		cells[titles[i]] = text
	}
	return cells
}

func TestValuesHasAColumnForEachFieldAndExplainsEachGap(t *testing.T) {
	onVendors(t, correcting(), func(t *testing.T, r *trackerRig) {
		notes := formField("Notes", signpace.FieldText, "")
		r.sendForms(4, []signpace.Field{formField("Name", signpace.FieldText, ""), formField("Account", signpace.FieldText, ""), notes}, []signpace.Field{notes})
		r.fill(0, email(0), map[string]string{"Name": "Zoë", "Account": "007", "Notes": "mine"})
		r.fill(0, theManager, map[string]string{"Notes": "theirs"})
		r.fill(1, email(1), map[string]string{"Account": "008"})
		r.fill(2, email(2), nil)

		table := r.values()
		assert.Equal(t, map[string]string{"Name (signer 1)": "Zoë", "Account": "007", "Notes (signer 1)": "mine", "Notes (signer 2)": "theirs"}, byTitle(table, 0))
		assert.Empty(t, table.Lines[0].Note)
		if r.client().Profile().PollInterval > 0 {
			assert.Nil(t, table.Lines[1].Cells)
			assert.Contains(t, table.Lines[1].Note, "limits polling")
		} else {
			assert.Equal(t, "008", byTitle(table, 1)["Account"])
			assert.Contains(t, table.Lines[1].Note, "not everyone has signed")
		}
		assert.Nil(t, table.Lines[3].Cells)
		assert.Contains(t, table.Lines[3].Note, "nobody has signed")

		awaited, _ := with(r, func(j *bulk.Tracker) ([]bulk.Awaited, error) {
			require.NoError(t, j.Refresh(t.Context()))
			return j.WaitingFor(), nil
		})
		assert.Equal(t, []bulk.Awaited{{Email: theManager, Name: "Max", Rows: 2}, {Email: email(3), Name: "Signer 3", Rows: 1}}, awaited)

		partlySigned := 2
		if r.client().Profile().PollInterval > 0 {
			partlySigned = 0
		}
		assert.Equal(t, r.requestsBy(func() { r.statuses() })+partlySigned, r.requestsBy(func() { r.values() }), "a rerun reads only the values that may change")
		r.fill(1, theManager, map[string]string{"Notes": "late"})
		assert.Equal(t, "late", byTitle(r.values(), 1)["Notes (signer 2)"])
	})
}

func TestValuesThatCannotBeReadAreNamedAndReadByTheNextRun(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.sendForms(1, []signpace.Field{formField("Account", signpace.FieldText, "")}, nil)
		r.fill(0, email(0), map[string]string{"Account": "007"})
		r.fill(0, theManager, nil)
		r.statuses()
		r.vendor.Expect(t, signpacetest.Fault{Match: "GET ", StatusCode: 400})
		line := r.values().Lines[0]
		assert.Nil(t, line.Cells)
		assert.Contains(t, line.Note, "could not be read")
		require.Error(t, line.Row.Err)
		assert.Equal(t, []string{"007"}, r.values().Lines[0].Cells)

		cache := r.job.Journal + ".values"
		stored, err := os.ReadFile(cache)
		require.NoError(t, err)
		damaged := slices.Clone(stored)
		damaged[len(damaged)-5] = '8' // 007 becomes 008
		for _, content := range [][]byte{damaged, stored[:len(stored)-3]} {
			require.NoError(t, os.WriteFile(cache, content, 0o600))
			assert.Equal(t, 1, r.requestsBy(func() { r.values() }))
			assert.Zero(t, r.requestsBy(func() { assert.Equal(t, []string{"007"}, r.values().Lines[0].Cells) }))
		}

		require.NoError(t, os.WriteFile(cache, []byte("someone's notes"), 0o600))
		_, err = with(r, func(j *bulk.Tracker) (*bulk.ValueTable, error) { return j.Values(t.Context()) })
		assert.ErrorContains(t, err, "holds something else")
	})
}

func TestANewJobAtTheSamePathDoesNotGetTheOldOnesValues(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.job.Name = "spring"
		for _, account := range []string{"rehearsal", "007"} {
			_, r.vendor = signpacetest.New(t, signpacetest.Config{Vendor: r.name}) // which gives the same envelope ids
			require.NoError(t, os.RemoveAll(r.job.Journal))
			r.sendForms(1, []signpace.Field{formField("Account", signpace.FieldText, "")}, nil)
			r.fill(0, email(0), map[string]string{"Account": account})
			r.fill(0, theManager, nil)
			assert.Equal(t, []string{account}, r.values().Lines[0].Cells)
		}
	})
}

func TestTheValuesFileIsPrivateAndOnlyValuesUsesIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.sendForms(1, []signpace.Field{formField("Team", signpace.FieldText, "Core")}, nil)
		r.fill(0, email(0), map[string]string{"Team": "Sales"})
		cache := r.job.Journal + ".values"
		require.NoError(t, os.WriteFile(cache, []byte("someone's notes"), 0o600))
		r.statuses()
		assert.Equal(t, []string{"Team"}, r.rows[0].Changed())

		require.NoError(t, errors.Join(os.Truncate(cache, 0), os.Chmod(cache, 0o644)))
		r.values()
		info, err := os.Stat(cache)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	})
}

func TestACheckOfPrefillsIsStoredAsSoonAsItIsMade(t *testing.T) {
	onVendors(t, only(signpacetest.Docusign), func(t *testing.T, r *trackerRig) {
		r.sendForms(1, []signpace.Field{formField("Team", signpace.FieldText, "Core")}, nil)
		r.fill(0, email(0), nil)
		r.fill(0, theManager, nil)
		var stored []byte // as a kill after the last row would leave it
		job, err := bulk.Track(r.client(), bulk.TrackParams{Journal: r.job.Journal, OnRow: func(*bulk.TrackedRow) { stored, _ = os.ReadFile(r.job.Journal) }})
		require.NoError(t, err)
		require.NoError(t, errors.Join(job.Refresh(t.Context()), job.Close()))
		require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
		assert.Zero(t, r.requestsBy(func() { r.statuses() }))
	})
}

func TestAPersonWithTwoPlacesHasEachPlacesValuesInItsColumn(t *testing.T) {
	onVendors(t, threeVendors(), func(t *testing.T, r *trackerRig) {
		r.inTurn()
		r.job.Fields = []bulk.Field{{Signer: 2, Field: formField("Team", signpace.FieldText, "")}}
		r.send(managed(1, email(0)))
		r.fill(0, email(0), nil)
		r.fill(0, email(0), map[string]string{"Team": "Sales"})
		r.statuses() // so that the journal has the envelope's end before the values are read

		table := r.values()
		require.Len(t, table.Columns, 1)
		assert.Equal(t, 2, table.Columns[0].Signer)
		assert.Equal(t, []string{"Sales"}, table.Lines[0].Cells)
	})
}

func TestAVendorWithNoValuesIsRefusedBeforeAnyRequest(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		assert.Zero(t, r.requestsBy(func() {
			_, err := with(r, func(j *bulk.Tracker) (*bulk.ValueTable, error) { return j.Values(t.Context()) })
			assert.ErrorIs(t, err, errors.ErrUnsupported)
		}))
	})
}

func TestRefreshFlagsAChangedPrefillButNotAReformattedOne(t *testing.T) {
	onVendors(t, correcting(), func(t *testing.T, r *trackerRig) {
		entered := []map[string]string{nil, {"Salary": "72,500.00", "Team": "Core  tools"}, {"Salary": "92500"}, {"Team": ""}}
		kind := signpace.FieldNumber
		if r.name == signpacetest.DropboxSign || r.name == signpacetest.DropboxSignAlternate { // which prefills only text
			kind, entered[1]["Salary"] = signpace.FieldText, "72500"
		}
		r.sendForms(len(entered), []signpace.Field{formField("Salary", kind, "72500"), formField("Team", signpace.FieldText, "Core tools")},
			[]signpace.Field{formField("Salary", signpace.FieldNumber, "")})
		for row, values := range entered {
			r.fill(row, email(row), values)
			r.fill(row, theManager, map[string]string{"Salary": "1"})
		}
		r.statuses()
		assert.Zero(t, r.requestsBy(func() { r.statuses() }))
		for row, want := range [][]string{nil, nil, {"Salary"}, {"Team"}} {
			assert.Equal(t, want, r.rows[row].Changed(), "row %d", row)
		}

		stored, err := os.ReadFile(r.job.Journal)
		require.NoError(t, err)
		assert.NotContains(t, string(stored), "Core tools")
		assert.NoFileExists(t, r.job.Journal+".values")
		assert.Equal(t, "92500", byTitle(r.values(), 2)["Salary (signer 1)"]) // and onVendors checks the polling rule
	})
}

func TestSomeoneWhoTookOverAtTheVendorKeepsTheirSignersColumns(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.sendForms(2, nil, []signpace.Field{formField("Team", signpace.FieldText, "")})
		for row := range 2 {
			env, err := r.client().Envelopes.Get(t.Context(), r.envelope(email(row)))
			require.NoError(t, err)
			_, err = r.client().Envelopes.Correct(t.Context(), env.ID, signpace.CorrectParams{RecipientID: env.Recipients[1].ID, Email: successor})
			require.NoError(t, err)
			r.fill(row, email(row), nil)
		}
		r.fill(0, successor, map[string]string{"Team": "Sales"})
		r.statuses()

		table := r.values() // of one envelope that the journal has as ended, and one that is read again
		require.Len(t, table.Columns, 1)
		assert.Equal(t, 2, table.Columns[0].Signer)
		assert.Equal(t, [][]string{{"Sales"}, {""}}, [][]string{table.Lines[0].Cells, table.Lines[1].Cells})
	})
}

func TestRefreshFlagsAChangedValueOfATemplate(t *testing.T) {
	onVendors(t, []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign}, func(t *testing.T, r *trackerRig) {
		r.job.Send = signpace.SendParams{}
		r.job.Template.TemplateID = r.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee"}, Fields: []signpacetest.TemplateField{
			{Label: "Team"}, {Label: "Start", Type: signpace.FieldDate},
		}})
		r.job.Template.Values = map[string]string{"Team": "Core", "Start": "2027-02-01"}
		r.send(sheetRows(2))
		time.Sleep(15 * time.Minute) // Docusign's send has read the values
		r.fill(0, email(0), nil)
		r.fill(1, email(1), map[string]string{"Team": "Sales"})
		r.statuses()
		assert.Empty(t, r.rows[0].Changed())
		assert.Equal(t, []string{"Team"}, r.rows[1].Changed())
	})
}

func TestATrackerCountsTheRowsThatARunNeverReached(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		counts := func() (total, notSent int) {
			untried, _ := with(r, func(j *bulk.Tracker) (int, error) { return j.Untried(), nil })
			unsent := slices.DeleteFunc(slices.Clone(r.rows), func(row *bulk.TrackedRow) bool { return row.State != bulk.StateNotSent })
			return len(r.rows) + untried, len(unsent) + untried
		}
		rows := sheetRows(30)
		all := func(yield func(bulk.Row, error) bool) {
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}

		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r.onWrite, r.job.Workers = stop, 1
		summary, err := bulk.Run(ctx, r.client(), r.job, all)
		require.ErrorIs(t, err, context.Canceled)
		r.onWrite = nil
		total, notSent := counts()
		assert.Equal(t, [3]int{30, 29, 29}, [3]int{total, notSent, summary.Pending}, "stopped")

		rows = sheetRows(40)
		for result, err := range bulk.Results(t.Context(), r.client(), r.job, all) {
			require.NoError(t, err)
			if result.Untried {
				r.job.Untried++
			}
		}
		r.killedAtFirstWrite(func() { r.send(rows) })
		total, notSent = counts()
		assert.Equal(t, [2]int{40, 38}, [2]int{total, notSent}, "killed")

		r.send(rows[:10])
		total, notSent = counts()
		assert.Equal(t, [2]int{10, 0}, [2]int{total, notSent}, "finished with a shorter sheet")
	})
}
