package sheet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

// plan reads for a job with no template, and returns the rows and the notes.
func plan(t *testing.T, file string, o sheet.Options) (rows []bulk.Row, notes string) {
	t.Helper()
	s, err := sheet.Read(strings.NewReader(file), o)
	require.NoError(t, err)
	for row, err := range s.Rows() {
		require.NoError(t, err)
		rows = append(rows, row)
	}
	return rows, strings.Join(s.Notes(), "\n")
}

func TestAnUncertainCellIsRefusedOnlyIfItIsUsed(t *testing.T) {
	const rule = `<conditionalFormatting sqref="D1 B:B"><cfRule dxfId="1"><formula>1</formula></cfRule></conditionalFormatting>`
	for _, c := range []struct {
		book  book
		cause string
	}{
		{book{sheets: oneCell(`<c s="1"><v>1.5</v></c>`), code: "# ?/?"}, "in its format `# ?/?`; give it a simpler format"},
		{book{sheets: oneCell(`<c s="1" t="str"><v>x</v></c>`), code: "@*."}, "in its format `@*.`"},
		{book{sheets: oneCell(`<c s="4"><v>5</v></c>`)}, "depends on the reader's region"},
		{book{sheets: oneCell(`<c s="2"><v>0</v></c>`)}, "formatted as a date, but holds 0"},
		{book{sheets: oneCell(`<c t="str"><f>A1</f></c>`)}, "no saved result"},
		{book{sheets: oneCell(`<c><f>A1</f><v>0</v></c>`), recalculate: true}, "no saved result"},
		{book{sheets: oneCell(`<c t="str"><f>A1</f><v></v></c>`), recalculate: true}, "no saved result"},
		{book{sheets: oneCell(`<c><v>5</v></c>`), rules: rule}, "conditional formatting"},
	} {
		_, err := readWith(c.book.String(), sheet.Options{Message: "{start}"})
		require.ErrorContains(t, err, "line 2: ")
		require.ErrorContains(t, err, c.cause)
		rows, _ := plan(t, c.book.String(), sheet.Options{})
		assert.Len(t, rows, 1)
	}
	rows, _ := plan(t, book{sheets: oneCell(`<c><v>5</v></c>`), rules: strings.Replace(rule, `dxfId="1"`, `dxfId="0"`, 1), recalculate: true}.String(), sheet.Options{Message: "{start}"})
	assert.Equal(t, "5", rows[0].Message, "a rule that only colors, and a value that is no formula")
}

func TestAFormulaWithNoResultHidesNoSignerOrRow(t *testing.T) {
	const formula = `<c t="str"><f>Z1</f></c>`
	for rows, cause := range map[string]string{
		texts("email", "email2") + "<row>" + text("a@example.test") + formula + "</row>":         `line 2: the cell under "email2" has a formula`,
		texts("email") + texts("a@example.test") + "<row>" + formula + "</row>":                  `line 3: the cell under "email" has a formula`,
		"<row>" + text("email") + formula + "</row>" + texts("a@example.test", "b@example.test"): "line 1: the title of column 2 has a formula",
	} {
		_, err := read(book{sheets: []string{rows}}.String(), "")
		require.ErrorContains(t, err, cause)
	}
}

func TestADateFieldTakesADateInAnyFormat(t *testing.T) {
	rows, err := read(book{sheets: oneCell(`<c s="1"><v>46419</v></c>`), code: "[$-407]d. mmmm yyyy"}.String(), "")
	require.NoError(t, err)
	assert.Equal(t, "2027-02-01", rows[0].Values["start"])
}

var (
	ada = bulk.Signer{Email: "a@example.test"}
	bo  = bulk.Signer{Email: "b@example.test", Name: "Bo"}
)

func TestAHiddenColumnIsUsedOnlyIfAskedFor(t *testing.T) {
	file := book{
		sheets:  []string{texts("Email", "Name 2", "Email 2", "id", "Salary") + texts(ada.Email, bo.Name, bo.Email, "7", "100")},
		columns: `<col min="3" max="4" hidden="1"/><col min="5" max="5" width="0"/>`,
	}
	rows, notes := plan(t, file.String(), sheet.Options{})
	assert.Equal(t, []bulk.Row{{Line: 2, ID: "7", Signers: []bulk.Signer{ada}}}, rows)
	assert.Contains(t, notes, `Columns that are not used: "Name 2".`)
	assert.Contains(t, notes, `Hidden columns that are not used: "Email 2", "Salary".`)

	rows, notes = plan(t, file.String(), sheet.Options{Columns: []string{"email2={Email 2}"}, Message: "{Salary}"})
	assert.Equal(t, []bulk.Row{{Line: 2, ID: "7", Signers: []bulk.Signer{ada, bo}, Message: "100"}}, rows)
	assert.Empty(t, notes)

	s, err := sheet.Read(strings.NewReader(file.String()), sheet.Options{Resumed: true})
	require.NoError(t, err)
	require.NoError(t, s.UseTemplate(&signpace.Template{Labels: []string{"Salary"}}))
	for row, err := range s.Rows() {
		require.NoError(t, err)
		assert.Empty(t, row.Values)
		assert.Equal(t, &bulk.Row{Line: 2, ID: "7", Signers: []bulk.Signer{ada, bo}, Values: map[string]string{"Salary": "100"}}, row.Formerly)
	}

	file.columns = `<col min="1" max="1" hidden="true"/>`
	_, err = read(file.String(), "")
	assert.ErrorContains(t, err, "is hidden; unhide it, or pass --column 'email={Email}'")
}

func TestAValueUnderAMergedCellIsNotUsed(t *testing.T) {
	file := book{sheets: []string{texts("Email", "Team", "Email 2") + texts(ada.Email, "Sales", bo.Email)}, merged: "B2:C2"}
	rows, notes := plan(t, file.String(), sheet.Options{Resumed: true})
	assert.Equal(t, []bulk.Signer{ada}, rows[0].Signers)
	assert.Equal(t, []bulk.Signer{ada, {Email: bo.Email}}, rows[0].Formerly.Signers)
	assert.Contains(t, notes, "under merged cells are not used, on line 2.")

	file.merged = "B1:C1"
	rows, notes = plan(t, file.String(), sheet.Options{})
	assert.Equal(t, []bulk.Signer{ada}, rows[0].Signers)
	assert.Contains(t, notes, `Hidden columns that are not used: "Email 2".`)

	file = book{sheets: []string{texts("Email") + texts(ada.Email) + texts("") + texts(bo.Email)}, merged: "A3:A4"}
	rows, notes = plan(t, file.String(), sheet.Options{})
	assert.Len(t, rows, 1)
	assert.Contains(t, notes, "on line 4.")
}

func TestAResumedJobKnowsHowANumberWasRead(t *testing.T) {
	file := book{sheets: oneCell(`<c s="1"><v>0</v></c>`), code: `"Paid";"Refund";"None"`}.String()
	rows, _ := plan(t, file, sheet.Options{Message: "{start}", Resumed: true})
	assert.Equal(t, []string{"None", "Paid"}, []string{rows[0].Message, rows[0].Formerly.Message})
	rows, _ = plan(t, file, sheet.Options{Resumed: true})
	assert.Nil(t, rows[0].Formerly, "the cell is not used")
}

func TestThePlanNamesALineThatLacksASigner(t *testing.T) {
	const full, lone = "a@example.test,b@example.test\n", "c@example.test,\n"
	for rows, want := range map[string]string{
		full + lone + full:               "signer 2 is empty on line 3,",
		lone + full + lone:               "signer 2 is empty on lines 2, 4,",
		full + ",d@example.test\n":       "signer 1 is empty on line 3,",
		full + strings.Repeat(lone, 103): "101, 102 and 3 more,",
	} {
		_, notes := plan(t, "email,email2\n"+rows, sheet.Options{})
		assert.Contains(t, notes, want)
	}
	for _, rows := range []string{full + full, lone + lone} {
		_, notes := plan(t, "email,email2\n"+rows, sheet.Options{})
		assert.Empty(t, notes)
	}
}
