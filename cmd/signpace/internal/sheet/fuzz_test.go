package sheet_test

import (
	"encoding/csv"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

func FuzzAnyFile(f *testing.F) {
	for _, text := range []string{
		"id,email,name,salary\n1,a@example.test,\"A, B\",007\n",
		"sep=|\r\nTitle\r\nE-Mail|email2|slot 2\r\na|b|c|\r\n\"\r\n",
		"\xff\xfee\x00m\x00a\x00i\x00l\x00\n\x00a\x00",
		"First Name,Last Name,Work Email\rA,B,c\r",
		"999email999;name\n;x\n",
		"sep=\t\n\n\nemail\n\"\n",
		"signer;type;label;page;x;y;width;height;options;value\n1;checkbox;Kit;1;10,5;20%;30;5;A|B;{name}\n2;signature;;1;9;80;30;5;;\n",
		"type,anchor,value\ndate,Start:,2027-02-01\ntext,Dear,\"{{{name}}}\"\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkRows(t, text)
		checkFields(t, text)
	})
}

func checkFields(t *testing.T, file string) {
	t.Helper()
	table, err := sheet.ReadFields(strings.NewReader(file), "")
	if err != nil {
		return
	}
	require.NotEmpty(t, table.List())
	for _, f := range table.List() {
		require.Positive(t, f.Signer)
		require.NotEqual(t, f.Anchor != "", f.Page > 0, "a field has an anchor or a page")
		require.True(t, f.X >= 0 && f.Y >= 0 && f.X+f.Width <= 100 && f.Y+f.Height <= 100, "a field is on the page")
		require.True(t, f.ReadOnly || f.Value+f.ValueFrom == "", "a value is read-only")
	}
	if rows, err := readWith("email,name,email2\na@example.test,A,b@example.test\n", sheet.Options{Fields: table}); err == nil {
		for _, f := range table.List() {
			require.True(t, utf8.ValidString(f.ValueFor(rows[0])))
		}
	}
}

func checkRows(t *testing.T, file string) {
	t.Helper()
	s, err := sheet.Read(strings.NewReader(file), sheet.Options{HiddenRows: "send"})
	if err != nil {
		return
	}
	line := 1
	for row, err := range s.Rows() {
		require.Greater(t, row.Line, line, "lines count up from the header's")
		if line = row.Line; err != nil {
			continue
		}
		require.NotEmpty(t, row.Signers)
		for _, signer := range row.Signers {
			require.NotEmpty(t, signer.Email)
			require.True(t, utf8.ValidString(signer.Email+signer.Name))
		}
	}
	require.Greater(t, line, 1, "a file that was taken has a row")
}

// A change to a zip's bytes only fails its checksum, so this changes the XML inside.
func FuzzAnyWorkbook(f *testing.F) {
	f.Add(`<row r="3"><c r="A3" t="s"><v>0</v></c><c s="1"><v>46419.5</v></c></row><row hidden="1"><c t="e"><f>x</f><v>#N/A</v></c></row>`, `<si><r><t>a_x000D_</t></r></si>`, `d mmm yyyy;[Red]-0.0%`, "B3:B4")
	f.Add(`<row><c><v>1</v></c><c s="1" t="d"><v>2027-02-01</v></c></row>`, "", `[$€-407] #,##0.00`, "A1:C9")
	f.Fuzz(func(t *testing.T, rows, shared, code, merged string) {
		checkRows(t, book{sheets: []string{texts("email", "name") + rows}, shared: shared, code: code, merged: merged}.String())
	})
}

func FuzzPlaceholders(f *testing.F) {
	f.Add("letters/{x}.pdf", "7")
	f.Add("{x}", "../a")
	f.Add("{{{X}}}/{x}{x}", ".")
	f.Add("{x", "{email}")
	f.Fuzz(func(t *testing.T, text, cell string) {
		file := "email,x\na@example.test,\"" + strings.ReplaceAll(cell, `"`, `""`) + "\"\n"
		escaped := strings.NewReplacer("{", "{{", "}", "}}").Replace(text)
		rows, err := readWith(file, sheet.Options{Message: "<" + escaped + "{x}>"})
		if err != nil {
			require.ErrorContains(t, err, "line ")
			return
		}
		require.Equal(t, "<"+text+strings.TrimSpace(strings.ReplaceAll(cell, "\r\n", "\n"))+">", rows[0].Message)

		if rows, err := readWith(file, sheet.Options{Subject: text, Files: []string{"letters/{x}" + escaped}}); err == nil {
			require.NotContains(t, rows[0].Subject, "\n")
			require.True(t, filepath.IsLocal(strings.TrimSpace(cell)+text))
			require.NotContains(t, cell, "/")
		}
	})
}

func FuzzACellIsKeptOrRefused(f *testing.F) {
	for n, cell := range []string{"007", " 1234,50 ", "a\"b;c\td", "署名\nline", "email", "a\r\nb"} {
		f.Add(cell, uint8(n))
	}
	f.Fuzz(func(t *testing.T, cell string, delimiter uint8) {
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = []rune(",;\t")[delimiter%3]
		require.NoError(t, w.WriteAll([][]string{{"email", "name", "note"}, {"a@example.test", cell, cell}, {"b@example.test", "", ""}}))
		rows, err := read(file.String(), "")
		if err != nil {
			require.ErrorContains(t, err, "line ")
			return
		}
		want := strings.TrimSpace(strings.ReplaceAll(cell, "\r\n", "\n")) // as CSV is read
		require.Len(t, rows, 2)
		require.Equal(t, []string{want, want}, []string{rows[0].Signers[0].Name, rows[0].Values["note"]})
	})
}
