package sheet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

func TestPlaceholdersStandForCells(t *testing.T) {
	rows, err := readWith("Email\nNo,Work address,Given,Family,Email,Copies\n7,a@example.test,{No},B,home@example.test,\"x@example.test; y@example.test\"\n", sheet.Options{
		Columns: []string{"E-mail={work_address}", "name={Given} {FAMILY}", "id={no}"},
		Subject: "{{{No}}}", Message: "Dear {Given}", CC: []string{"{Copies}", "X@example.test"},
	})
	require.NoError(t, err)
	assert.Equal(t, []bulk.Row{{
		Line: 3, ID: "7", Signers: []bulk.Signer{{Email: "a@example.test", Name: "{No} B"}},
		Subject: "{7}", Message: "Dear {No}", CC: []string{"x@example.test", "y@example.test"},
	}}, rows)
}

func TestABadFlagNamesTheCause(t *testing.T) {
	for cause, o := range map[string]sheet.Options{
		`title "Nope"; the titles on line 2 are "email", "x"`: {Subject: "{Nope}"},
		"write {{ or }}":         {Message: "{x"},
		"must look like":         {Columns: []string{"email"}},
		"--column 'name={x}'":    {Columns: []string{"name=x"}},
		"twice":                  {Columns: []string{"name={x}", "Full name={x}"}},
		`line 3: --cc: "1"`:      {CC: []string{"{x}"}},
		"--sheet is for a workb": {Sheet: "S1"},
	} {
		_, err := readWith("Title\nemail,x\na@example.test,1\n", o)
		require.ErrorContains(t, err, cause)
	}
}

func TestFirstAndLastNamesMayAlsoBeLabels(t *testing.T) {
	s, err := sheet.Read(strings.NewReader("First Name,Last Name,Email\nAda, One,a@example.test\n"), sheet.Options{})
	require.NoError(t, err)
	require.NoError(t, s.UseTemplate(&signpace.Template{Labels: []string{"First name", "Last name"}}))
	var rows []bulk.Row
	for row, err := range s.Rows() {
		require.NoError(t, err)
		rows = append(rows, row)
	}
	assert.Equal(t, []bulk.Row{{
		Line: 2, Signers: []bulk.Signer{{Email: "a@example.test", Name: "Ada One"}}, Values: map[string]string{"First name": "Ada", "Last name": "One"},
		Formerly: &bulk.Row{Line: 2, Signers: []bulk.Signer{{Email: "a@example.test"}}, Values: map[string]string{"First name": "Ada", "Last name": " One"}},
	}}, rows)
}

func TestACellCannotLeadOutOfItsFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("letters", 0o700))
	for _, path := range []string{"secret.pdf", "letters/a.pdf", "{x}.pdf"} {
		require.NoError(t, os.WriteFile(path, []byte("%PDF-"), 0o600))
	}
	open := func(pattern, cell string) error {
		rows, err := readWith("email,x\na@example.test,"+cell+"\n", sheet.Options{Files: []string{pattern}})
		if err != nil {
			return err
		}
		file, err := rows[0].Files[0].Open()
		if err != nil {
			return err
		}
		return file.Close()
	}
	require.NoError(t, open("letters/{x}.pdf", "a"))
	require.NoError(t, open("{x}", "letters/a.pdf"))
	absolute, err := filepath.Abs("secret.pdf")
	require.NoError(t, err)
	for _, c := range [][2]string{
		{"letters/{x}.pdf", "../secret"}, {"letters/{x}.pdf", `..\secret`}, {"letters/{x}.pdf", "C:a"}, {"letters/{x}.pdf", ""}, {"letters/{x}.pdf", "a\x00"},
		{"letters/{x}/secret.pdf", ".."}, {"letters/{x}{x}/secret.pdf", "."}, {"{x}", absolute}, {"{x}", "letters/../secret.pdf"},
	} {
		require.ErrorContains(t, open(c[0], c[1]), "line 2", c)
	}

	s, err := sheet.Read(strings.NewReader("email\na@example.test\n"), sheet.Options{Files: []string{"{x}.pdf"}})
	require.NoError(t, err)
	assert.Equal(t, "{x}.pdf", s.FixedFiles()[0].Name, "a file that exists is not a pattern")

	if os.Symlink("../secret.pdf", "letters/link.pdf") == nil { // Windows may not allow one
		assert.ErrorContains(t, open("letters/{x}.pdf", "link"), "letters/link.pdf: path escapes")
	}
}
