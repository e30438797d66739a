package export_test

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/signpace/signpace/cmd/signpace/internal/export"
)

func TestTypedTextStaysText(t *testing.T) {
	for _, c := range []struct{ typed, inCSV, inWorkbook string }{
		{"=1+1", "'=1+1", "=1+1"},
		{" @SUM(A1)", " '@SUM(A1)", " @SUM(A1)"},
		{"+41 79", "'+41 79", "+41 79"},
		{"-1,200.50", "-1,200.50", "-1,200.50"},
		{"-1+2", "'-1+2", "-1+2"},
		{"a;=1+1", "a;'=1+1", "a;=1+1"},
		{"one\r\n=two", "one\n'=two", "one\n=two"},
		{"00712345678901234567890", "00712345678901234567890", "00712345678901234567890"},
		{"Zoë 山田 <&> \"😀\"", "Zoë 山田 <&> \"😀\"", "Zoë 山田 <&> \"😀\""},
		{"\x00\x1b[2J\uffff", `\u0000\u001b[2J\uffff`, `\u0000\u001b[2J\uffff`},
	} {
		lines := slices.Values([][]string{{"title", c.typed}})
		var file bytes.Buffer
		require.NoError(t, export.Write(&file, "out.csv", lines))
		text, marked := strings.CutPrefix(file.String(), "\ufeff")
		assert.True(t, marked)
		cells, err := csv.NewReader(strings.NewReader(text)).Read()
		require.NoError(t, err)
		assert.Equal(t, c.inCSV, cells[1])

		file.Reset()
		require.NoError(t, export.Write(&file, "OUT.XLSX", lines))
		book, err := excelize.OpenReader(&file)
		require.NoError(t, err)
		value, _ := book.GetCellValue("Sheet1", "B1")
		kind, _ := book.GetCellType("Sheet1", "B1")
		assert.Equal(t, c.inWorkbook, value)
		assert.Equal(t, excelize.CellTypeInlineString, kind)
	}
}

func TestTextThatLooksLikeAWorkbooksEscapeStaysAsTyped(t *testing.T) {
	typed := []string{"a_x0041_b", "_x0041_x0042_", "_x005F_x0041_x0042_", "a_xD800_b", "_x000D_", " <_x0041_ \n& _x0042_ ", "_x9_", "_x", "_"}
	parts := []string{"", "_", "x", "_x", "0041", "005F", "D83D", "x0041_"}
	for _, a := range parts {
		for _, b := range parts {
			for _, c := range parts {
				typed = append(typed, "_x"+a+b+c+"_")
			}
		}
	}
	var file bytes.Buffer
	require.NoError(t, export.Write(&file, "out.xlsx", slices.Values([][]string{typed})))
	assert.Equal(t, typed, readByTheStandard(t, file.Bytes()))
}

// readByTheStandard reads a workbook's cells without excelize, which would undo its own mistakes.
// ECMA-376 says that in a text (ST_Xstring), each _xHHHH_ stands for the character with that code.
func readByTheStandard(t *testing.T, workbook []byte) (cells []string) {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(workbook), int64(len(workbook)))
	require.NoError(t, err)
	part, err := fs.ReadFile(archive, "xl/worksheets/sheet1.xml")
	require.NoError(t, err)
	var sheet struct {
		Cells []struct {
			Plain []string `xml:"t"`
			Runs  []string `xml:"r>t"`
		} `xml:"sheetData>row>c>is"`
	}
	require.NoError(t, xml.Unmarshal(part, &sheet))

	escape := regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)
	for _, cell := range sheet.Cells {
		var shown strings.Builder
		for _, text := range slices.Concat(cell.Plain, cell.Runs) {
			shown.WriteString(escape.ReplaceAllStringFunc(text, func(match string) string {
				code, _ := strconv.ParseInt(match[2:6], 16, 32)
				return string(rune(code))
			}))
		}
		cells = append(cells, shown.String())
	}
	return cells
}

func TestAValueTooLongForAWorkbookIsNotCut(t *testing.T) {
	err := export.Write(new(bytes.Buffer), "out.xlsx", slices.Values([][]string{{strings.Repeat("x", 32768)}}))
	assert.ErrorContains(t, err, "export as CSV")
}

func TestAFailedSaveKeepsTheEarlierFileAndLeavesNothingElse(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "out.xlsx")
	require.NoError(t, export.Save(path, slices.Values([][]string{{"earlier"}})))
	require.NoError(t, os.WriteFile(filepath.Join(folder, ".out.xlsx.signpace-partial-1"), nil, 0o600)) // as a killed run leaves it
	require.Error(t, export.Save(path, slices.Values([][]string{{strings.Repeat("x", 32768)}})))
	assert.True(t, export.StartsWith(path, []string{"earlier"}))
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func BenchmarkSave100000Rows(b *testing.B) {
	for _, name := range []string{"out.csv", "out.xlsx"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, export.Save(filepath.Join(b.TempDir(), name), func(yield func([]string) bool) {
					for n := range 100_000 {
						if !yield(slices.Repeat([]string{fmt.Sprintf("signer%d@example.com", n)}, 12)) {
							return
						}
					}
				}))
			}
		})
	}
}
