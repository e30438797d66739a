package sheet_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/sheet"
)

func FuzzAnyFile(f *testing.F) {
	for _, text := range []string{
		"id,email,name,salary\n1,a@example.test,\"A, B\",007\n",
		"sep=|\r\nTitle\r\nE-Mail|email2|slot 2\r\na|b|c|\r\n\"\r\n",
		"\xff\xfee\x00m\x00a\x00i\x00l\x00\n\x00a\x00",
		"999email999;name\n;x\n",
		"sep=\t\n\n\nemail\n\"\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := sheet.Read(strings.NewReader(text), "")
		if err != nil {
			return
		}
		line := 1
		for row, err := range s.Rows(nil) {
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
	})
}

func FuzzACellIsKeptExactlyOrRefused(f *testing.F) {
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
		want := strings.ReplaceAll(cell, "\r\n", "\n") // as CSV is read
		if strings.TrimSpace(cell) == "" {
			want = ""
		}
		require.Len(t, rows, 2)
		require.Equal(t, []string{want, want}, []string{rows[0].Signers[0].Name, rows[0].Values["note"]})
	})
}
