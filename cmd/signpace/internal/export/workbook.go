package export

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
)

const (
	sheetName   = "Sheet1" // the one that a new workbook has
	textFormat  = 49       // "@", with which a cell stays text even when someone edits it
	columnWidth = 20
)

func writeWorkbook(w io.Writer, lines iter.Seq[[]string]) (err error) {
	book := excelize.NewFile()
	defer func() { err = errors.Join(err, book.Close()) }()
	style, styleErr := book.NewStyle(&excelize.Style{NumFmt: textFormat})
	sheet, sheetErr := book.NewStreamWriter(sheetName)
	if err := errors.Join(styleErr, sheetErr); err != nil {
		return err
	}
	if err := sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}

	row := 0
	for line := range lines {
		row++
		if row == 1 {
			if err := sheet.SetColWidth(1, len(line), columnWidth); err != nil {
				return err
			}
		}
		cells := make([]any, len(line))
		for i, text := range line {
			text = printable(text)
			if len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars {
				return fmt.Errorf("row %d has a value longer than the %d characters that a workbook's cell holds; export as CSV", row, excelize.TotalCellChars)
			}
			if text != "" {
				cells[i] = textCell(text, style)
			}
		}
		if err := sheet.SetRow(fmt.Sprint("A", row), cells); err != nil {
			return err
		}
	}
	if err := sheet.Flush(); err != nil {
		return err
	}
	return book.Write(w)
}

// textCell returns a cell that shows exactly text.
//
// In a workbook, _x0041_ is an escape for "A". excelize garbles such text if two escapes overlap, and
// drops _xD800_. So text that has "_x" is stored as several runs, which a spreadsheet shows as one text.
// The runs are cut between the two characters, so that none of them holds an escape.
func textCell(text string, style int) excelize.Cell {
	if !strings.Contains(text, "_x") {
		return excelize.Cell{StyleID: style, Value: text}
	}
	var runs []excelize.RichTextRun
	for at := strings.Index(text, "_x"); at >= 0; at = strings.Index(text, "_x") {
		runs = append(runs, excelize.RichTextRun{Text: text[:at+1]})
		text = text[at+1:]
	}
	return excelize.Cell{StyleID: style, Value: append(runs, excelize.RichTextRun{Text: text})}
}

// workbookHeader returns nil for a workbook with several sheets, since the others hold someone's work.
func workbookHeader(path string) []string {
	book, err := excelize.OpenFile(path)
	if err != nil {
		return nil
	}
	defer func() { _ = book.Close() }() // nothing was written
	sheets := book.GetSheetList()
	if len(sheets) != 1 {
		return nil
	}
	rows, err := book.Rows(sheets[0])
	if err != nil {
		return nil
	}
	defer func() { _ = rows.Close() }()
	rows.Next()
	header, _ := rows.Columns() // nil on an error
	return header
}
