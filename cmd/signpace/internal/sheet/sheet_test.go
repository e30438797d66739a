package sheet_test

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

func read(text, encoding string) ([]bulk.Row, error) {
	return readWith(text, sheet.Options{Encoding: encoding})
}

// readWith reads for a template that has a field for each column that is left.
func readWith(text string, o sheet.Options) (rows []bulk.Row, err error) {
	s, err := sheet.Read(strings.NewReader(text), o)
	if err != nil {
		return nil, err
	}
	template := &signpace.Template{Labels: s.MappedLabels(), Fields: []signpace.TemplateField{{Label: "start", Type: signpace.FieldDate}}}
	for _, title := range s.Unused() {
		template.Labels = append(template.Labels, strings.ToLower(title))
	}
	if err := s.UseTemplate(template); err != nil {
		return nil, err
	}
	for row, err := range s.Rows() {
		if err != nil {
			return nil, err
		}
		row.Formerly = nil
		rows = append(rows, row)
	}
	return rows, nil
}

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	const clean = "email,name,salary\na@example.test,Café 署名,\"1234,50\"\nb@example.test,007,0\n"
	const semicolons = "email;name;salary\r\na@example.test;Café 署名;1234,50\r\nb@example.test;007;0\r\n"
	tabs := strings.ReplaceAll(semicolons, ";", "\t")
	for name, text := range map[string]string{
		"clean":             clean,
		"no last newline":   strings.TrimSpace(clean),
		"byte order mark":   "\xEF\xBB\xBF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"and quoted titles": "\xEF\xBB\xBF" + strings.Replace(clean, "email,name", `"email","name"`, 1),
		"semicolons":        semicolons,
		"sep line":          "sep=;\r\n" + semicolons,
		"other sep":         "sep=|\n" + strings.ReplaceAll(semicolons, ";", "|"),
		"carriage returns":  strings.ReplaceAll(clean, "\n", "\r"),
		"doubled returns":   strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"padded cells":      strings.Replace(clean, ",007,0", ", 007 , 0 ", 1),
		"recipient":         "Email list\n" + strings.Replace(clean, "email,name", "Recipient Email,Recipient Name", 1),
		"tabs":              tabs,
		"UTF-16LE":          utf16(t, unicode.LittleEndian, unicode.UseBOM, tabs),
		"UTF-16BE":          utf16(t, unicode.BigEndian, unicode.UseBOM, clean),
		"title":             "Offers, by \"email\", 5\" wide;;\n\n;;\n" + semicolons,
		"empty rows":        strings.ReplaceAll(clean, "\n", "\n,,\n \n\n"),
		"empty columns":     strings.ReplaceAll(clean, "\n", ",,\n"),
		"titles":            strings.Replace(clean, "email,name,salary", "E-Mail, Full Name ,SALARY ", 1),
		"more titles":       strings.Replace(clean, "email,name", "Email address,signer_1_name", 1),
		"spaces":            strings.Replace(clean, "a@example.test", " a@example.test\u00a0", 1),
	} {
		rows, err := read(text, "")
		require.NoError(t, err, name)
		for i := range rows {
			rows[i].Line = 0
		}
		assert.Equal(t, []bulk.Row{
			{Signers: []bulk.Signer{{Email: "a@example.test", Name: "Café 署名"}}, Values: map[string]string{"salary": "1234,50"}},
			{Signers: []bulk.Signer{{Email: "b@example.test", Name: "007"}}, Values: map[string]string{"salary": "0"}},
		}, rows, name)
	}
}

func TestNumberedColumnsAndLines(t *testing.T) {
	rows, err := read("Title\n\nID,email2,Slot 2,email,name 2\n\n 7 ,b@example.test,owner,a@example.test,B\n8,,,c@example.test\n", "")
	require.NoError(t, err)
	assert.Equal(t, []bulk.Row{
		{Line: 5, ID: "7", Signers: []bulk.Signer{{Email: "a@example.test"}, {Email: "b@example.test", Name: "B", Slot: "owner"}}},
		{Line: 6, ID: "8", Signers: []bulk.Signer{{Email: "c@example.test"}}},
	}, rows)
}

func TestALegacyEncodingIsRefusedUntilItIsNamed(t *testing.T) {
	const legacy = "email;name;salary\r\nb@example.test;Caf\xE9 Test;1234,50\r\n"
	for text, line := range map[string]string{
		legacy: "line 2", "sep=;\r\n" + legacy: "line 3", "\xEF\xBB\xBF" + legacy: "line 2",
		utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, "email\na@example.test\n"): "line 1",
	} {
		_, err := read(text, "")
		require.ErrorContains(t, err, line)
		require.ErrorContains(t, err, "--encoding")
	}
	rows, err := read(legacy, "windows-1252")
	require.NoError(t, err)
	assert.Equal(t, []string{"Café Test", "1234,50"}, []string{rows[0].Signers[0].Name, rows[0].Values["salary"]})
	_, err = read(legacy, "klingon")
	assert.ErrorContains(t, err, "is not known")
}

func TestProblemsNameTheirCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                      "empty",
		"PK\x03\x04...":                         ".xlsx",
		"name,phone\nA,1\n":                     `no "email" column`,
		"email,name\n\n":                        "no rows",
		"Work email,Home email\na,b\n":          "--column 'email={Work email}' or --column 'email={Home email}'",
		"Name,Manager's email\na,b\n":           `--column 'email={Manager'\''s email}'`,
		"email,999email999\na,b\n":              "past the limit of 999 signers",
		"email\n" + strings.Repeat(",", 20<<20): "line 2 is over the limit of 1 MiB",
		"email\n" + strings.Repeat("\"\n\",", 1<<20):                             "line 2 is over the limit of 1 MiB",
		"email\n" + strings.Repeat("x,", 1001):                                   "limit of 1000 columns",
		"email,note\na@example.test,\"x\nb@example.test,y\nc@example.test,z\"\n": `line 2: the cell under "note" runs on`,
		"email,note\na@example.test,\"x\nb@example.test\nc@example.test\"\n":     `line 2: the cell under "note" runs on`,
		"email\n\"a@example.test\nb@example.test\"\n":                            `line 2: the cell under "email" runs on`,
		"email,\"note\na@example.test\"\nb@example.test\n":                       "line 1: a title runs on",
		"note,email\n\"x,a@example.test\ny\",b@example.test\n":                   `line 2: the cell under "note" runs on`,
		"email,\"note\na@example.test,x\"\nb@example.test,y\n":                   "line 1: a title runs on",
		"email,E-mail\na,b\n":                                                    "mean the same",
		"email,name2\na,b\n":                                                     "no email column beside it",
		"email,name\n,A\n":                                                       "line 2: signer 1 has a name but no email",
		"id,email\n1,\n":                                                         "line 2: the email is empty",
		"id,email\n,a@example.test\n":                                            "line 2: the id is empty",
		"email,name\na@example.test,Doe, J\n":                                    "line 2: cell 3 has no column title",
		"email,name\na@example.test,\"A\n":                                       "line 2: extraneous or missing",
		"email,name\na@example.test,\"A\nb@example.test,B\"\n":                   "line 2: the name runs on",
		"email\n" + strings.Repeat("x", sheet.MaxCell+1):                         "over the limit of 32 KiB",
		"email\n" + strings.Repeat("x\n", sheet.MaxRows+1):                       "more than 500000 rows",
	} {
		_, err := read(text, "")
		require.ErrorContains(t, err, cause)
	}
	_, err := sheet.Read(io.MultiReader(strings.NewReader("email\n"), rand.NewChaCha8([32]byte{})), sheet.Options{})
	assert.ErrorContains(t, err, "over the limit of 128 MiB")
}
