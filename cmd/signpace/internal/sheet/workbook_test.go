package sheet_test

import (
	"archive/zip"
	"fmt"
	"html"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

// book is a workbook written by hand, so that a test can have what no library would write.
// Style 1 has the format code, style 2 is the region's short date, style 3 is "#,##0.00", and style 4
// has the region's currency. Of the conditional styles 0 and 1, only the second has a number format.
type book struct {
	sheets                []string // the rows of S1, S2 and so on
	shared, code, merged  string
	columns, rules        string // XML before and after the rows
	date1904, recalculate bool
}

func (b book) String() string {
	var sheets, links string
	parts := map[string]string{}
	for i, rows := range b.sheets {
		sheets += fmt.Sprintf(`<sheet name="S%d" r:id="r%[1]d"/>`, i+1)
		links += fmt.Sprintf(`<Relationship Id="r%d" Type="x/worksheet" Target="worksheets/sheet%[1]d.xml"/>`, i+1)
		rows = "<sheetData>" + rows + "</sheetData>"
		if b.merged != "" {
			rows += `<mergeCells count="1"><mergeCell ref="` + b.merged + `"/></mergeCells>`
		}
		parts[fmt.Sprintf("xl/worksheets/sheet%d.xml", i+1)] = "<worksheet><cols>" + b.columns + "</cols>" + rows + b.rules + "</worksheet>"
	}
	parts["_rels/.rels"] = `<Relationships><Relationship Type="x/officeDocument" Target="xl/workbook.xml"/></Relationships>`
	parts["xl/workbook.xml"] = fmt.Sprintf(`<workbook xmlns:r="r"><workbookPr date1904="%t"/><sheets>%s</sheets><calcPr fullCalcOnLoad="%t"/></workbook>`, b.date1904, sheets, b.recalculate)
	parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" + links +
		`<Relationship Type="x/styles" Target="styles.xml"/><Relationship Type="x/sharedStrings" Target="/xl/sharedStrings.xml"/></Relationships>`
	parts["xl/styles.xml"] = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="` + html.EscapeString(b.code) +
		`"/></numFmts><cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="14"/><xf numFmtId="4"/><xf numFmtId="44"/></cellXfs>` +
		`<dxfs><dxf><font/></dxf><dxf><numFmt numFmtId="9" formatCode="0%"/></dxf></dxfs></styleSheet>`
	parts["xl/sharedStrings.xml"] = "<sst>" + b.shared + "</sst>"
	return zipped(parts)
}

// zipped writes to memory, which can't fail.
func zipped(parts map[string]string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	for name, content := range parts {
		part, _ := w.CreateHeader(&zip.FileHeader{Name: name})
		_, _ = io.WriteString(part, content)
	}
	_ = w.Close()
	return file.String()
}

func text(cell string) string { return `<c t="inlineStr"><is><t>` + cell + `</t></is></c>` }

func texts(cells ...string) string {
	row := "<row>"
	for _, cell := range cells {
		row += text(cell)
	}
	return row + "</row>"
}

func oneCell(cell string) []string {
	return []string{texts("email", "start") + "<row>" + text("a@example.test") + cell + "</row>"}
}

func TestACellReadsAsItIsShown(t *testing.T) {
	for _, c := range []struct {
		cell, code, shown, day string
		date1904               bool
	}{
		{cell: `<c s="1"><v>7</v></c>`, code: "00000", shown: "00007"},
		{cell: `<c s="3"><v>1234.5</v></c>`, shown: "1,234.50"},
		{cell: `<c s="1"><v>0.125</v></c>`, code: "0.0%", shown: "12.5%"},
		{cell: `<c s="1"><v>3</v></c>`, code: `0" days"`, shown: "3 days"},
		{cell: `<c><v>1.23456789012345E+14</v></c>`, shown: "123456789012345"},
		{cell: `<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>`, shown: "0.3"},
		{cell: `<c t="str"><f>HYPERLINK("mailto:x","007")</f><v>007</v></c>`, shown: "007"},
		{cell: `<c s="1"><v>0</v></c>`, code: `"Paid";"Refund";"None"`, shown: "None"},
		{cell: `<c s="1" t="inlineStr"><is><t>7a</t></is></c>`, code: `"No. "@`, shown: "No. 7a"},
		{cell: `<c s="1"><v>7</v></c>`, code: "@", shown: "7"},
		{cell: `<c t="str"><f>""</f><v></v></c>`},
		{cell: `<c s="1" t="d"><v>13:05:00</v></c>`, code: "h:mm AM/PM", shown: "1:05 PM"},
		{cell: `<c t="b"><v>1</v></c>`, shown: "TRUE"},
		{cell: `<c t="s"><v>0</v></c>`, shown: "Rich\ttext"},
		{cell: `<c s="2"><v>46419</v></c>`, shown: "2027-02-01"},
		{cell: `<c s="1"><v>46419.75</v></c>`, code: "dd/mm/yyyy", shown: "01/02/2027", day: "2027-02-01"},
		{cell: `<c s="1"><v>44957</v></c>`, code: "d mmm yyyy", date1904: true, shown: "1 Feb 2027", day: "2027-02-01"},
		{cell: `<c s="1" t="d"><v>2027-02-01T00:00:00</v></c>`, code: "d mmm yyyy", shown: "1 Feb 2027", day: "2027-02-01"},
	} {
		file := book{sheets: oneCell(c.cell), code: c.code, date1904: c.date1904, shared: `<si><r><rPr><b/></rPr><t>Rich_x0009_</t></r><r><t>text</t></r><rPh><t>no</t></rPh></si>`}
		rows, err := readWith(file.String(), sheet.Options{Message: "{start}", Columns: []string{"start={start}"}})
		require.NoError(t, err, c.cell)
		assert.Equal(t, c.shown, rows[0].Message)
		if c.day == "" {
			c.day = c.shown
		}
		assert.Equal(t, c.day, rows[0].Values["start"], "in a date field")
	}
}

func TestRowsKeepTheirNumbersAndMergedCells(t *testing.T) {
	rows, err := read(book{merged: "B6:B7", sheets: []string{
		texts("Notes") + texts("Send these by email"),
		texts("Offers by email") + `<row r="5">` + text("Work email") + text("Team") + "</row>" + texts("a@example.test", "Sales") + texts("b@example.test"),
	}}.String(), "")
	require.NoError(t, err)
	require.Len(t, rows, 2)
	assert.Equal(t, []int{6, 7}, []int{rows[0].Line, rows[1].Line})
	assert.Equal(t, "Sales", rows[1].Values["team"])
}

func TestTheUserChoosesTheSheetAndTheHiddenRows(t *testing.T) {
	file := book{sheets: []string{oneCell("")[0], oneCell("")[0] + `<row hidden="1">` + text("b@example.test") + "</row>"}}.String()
	for name, cause := range map[string]string{"": `"S1", "S2" all have the columns`, "S3": `no sheet "S3", only "S1", "S2"`, "s2": "from row 3 on); pass --hidden-rows"} {
		_, err := readWith(file, sheet.Options{Sheet: name})
		require.ErrorContains(t, err, cause)
	}
	for choice, want := range map[string]int{"skip": 1, "send": 2} {
		rows, err := readWith(file, sheet.Options{Sheet: "S2", HiddenRows: choice})
		require.NoError(t, err)
		assert.Len(t, rows, want)
	}
}

func TestABadWorkbookNamesTheCause(t *testing.T) {
	var bomb strings.Builder
	w := zip.NewWriter(&bomb)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "xl/sharedStrings.xml", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	require.NoError(t, err)
	require.NoError(t, w.Close())
	good := book{sheets: oneCell("")}.String()
	for cause, file := range map[string]string{
		"more than the limit of 256 MiB": bomb.String(),
		".xls workbook":                  "\xd0\xcf\x11\xe0",
		"password":                       "\xd0\xcf\x11\xe0" + strings.Join(strings.Split("EncryptedPackage", ""), "\x00"),
		".ods":                           zipped(map[string]string{"mimetype": ""}),
		"cut short":                      good[:len(good)/2],
		"checksum":                       strings.Replace(good, "a@example", "b@example", 1),
		"syntax error":                   book{sheets: []string{oneCell("")[0] + "<row><c></row>" + texts("b@example.test")}}.String(),
		"limit of 1000 columns":          book{sheets: []string{texts("email") + `<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>`}}.String(),
		"limit of 1 MiB":                 book{sheets: oneCell(text(strings.Repeat("x", 2<<20)))}.String(),
		"holds the error #N/A":           book{sheets: oneCell(`<c t="e"><v>#N/A</v></c>`)}.String(),
		"no saved result":                book{sheets: oneCell(`<c><f>A1</f><v/></c>`)}.String(),
	} {
		_, err := read(file, "")
		require.ErrorContains(t, err, cause)
	}
}

func BenchmarkWorkbook(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var rows, shared strings.Builder
			for n := range count {
				fmt.Fprintf(&shared, "<si><t>signer%d@example.test</t></si><si><t>Signer %[1]d</t></si>", n)
				fmt.Fprintf(&rows, `<row><c t="s"><v>%d</v></c><c t="s"><v>%d</v></c><c s="3"><v>%[2]d.5</v></c><c s="2"><v>%d</v></c></row>`, 2*n, 2*n+1, 46000+n%365)
			}
			file := book{sheets: []string{texts("email", "name", "salary", "start") + rows.String()}, shared: shared.String()}.String()
			b.ReportAllocs()
			for b.Loop() {
				got, err := read(file, "")
				require.NoError(b, err)
				require.Len(b, got, count)
			}
		})
	}
}

func TestACharacterThatIsEscapedInTwoHalvesIsRead(t *testing.T) {
	file := book{sheets: []string{texts("email", "name") + texts("a@example.test", "_xD842__xDFB7_田_x005F_x0041_")}}.String()
	rows, err := readWith(file, sheet.Options{})
	require.NoError(t, err)
	assert.Equal(t, "𠮷田_x0041_", rows[0].Signers[0].Name)
}
