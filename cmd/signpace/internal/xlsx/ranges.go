package xlsx

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// Range is a block of cells. Its rows and columns count from 1, and include the last.
type Range struct{ Top, Left, Bottom, Right int }

// Column is what a sheet says about one of its columns.
type Column struct {
	Hidden bool

	hasNumbers bool
	// Conditional formatting can change the number format between these rows.
	reformattedFrom, reformattedTo int
}

// Reformatted reports whether conditional formatting may change how a number in that row is shown.
func (c Column) Reformatted(row int) bool {
	return c.hasNumbers && row >= c.reformattedFrom && row <= c.reformattedTo
}

// parseRange reads a reference such as "B2:C9".
func parseRange(ref string) (Range, error) {
	first, last, _ := strings.Cut(ref, ":")
	left, top, errFirst := excelize.CellNameToCoordinates(first)
	right, bottom, errLast := excelize.CellNameToCoordinates(cmp.Or(last, first))
	if err := cmp.Or(errFirst, errLast); err != nil {
		return Range{}, damaged(err)
	}
	return Range{top, left, bottom, right}, nil
}

func (s *Sheet) addMerged(ref string) error {
	merged, err := parseRange(ref)
	if err != nil {
		return err
	}
	if len(s.Merged) == excelize.TotalRows {
		return fmt.Errorf("the sheet has more than the limit of %d merged ranges", excelize.TotalRows)
	}
	s.Merged = append(s.Merged, merged)
	return nil
}

// addColumns takes a col element, which describes a run of columns.
func (s *Sheet) addColumns(start xml.StartElement) {
	if !isHidden(start, "width") {
		return
	}
	first, _ := strconv.Atoi(attribute(start, "min"))
	last, _ := strconv.Atoi(attribute(start, "max"))
	for column := max(first, 1); column <= min(last, MaxColumns); column++ {
		s.Columns[column-1].Hidden = true
	}
}

// isHidden takes a row or a column, and the name of the attribute with its height or width.
func isHidden(start xml.StartElement, size string) bool {
	hidden := attribute(start, "hidden")
	isZero := attribute(start, size) != "" && strings.Trim(attribute(start, size), "0.") == ""
	return hidden == "1" || hidden == "true" || isZero
}

// addConditionalFormatting consumes the element, and marks its columns if a rule can change a number format.
func (s *Sheet) addConditionalFormatting(r *partReader, start xml.StartElement) error {
	overrides := false
	err := r.children(func(rule xml.StartElement) error {
		style, err := strconv.Atoi(attribute(rule, "dxfId"))
		overrides = overrides || err == nil && s.book.formats.overridesFormat(style)
		return r.skip()
	})
	if err != nil || !overrides {
		return err
	}
	for ref := range strings.FieldsSeq(attribute(start, "sqref")) {
		area, err := parseRange(wholeColumns(ref))
		if err != nil {
			return err
		}
		for i := area.Left - 1; i < min(area.Right, MaxColumns); i++ {
			c := &s.Columns[i]
			c.reformattedFrom = min(cmp.Or(c.reformattedFrom, area.Top), area.Top)
			c.reformattedTo = max(c.reformattedTo, area.Bottom)
		}
	}
	return nil
}

// wholeColumns adds the row numbers to a reference such as "B:C".
func wholeColumns(ref string) string {
	ref = strings.ReplaceAll(ref, "$", "")
	if strings.ContainsAny(ref, "0123456789") {
		return ref
	}
	return strings.Replace(ref, ":", "1:", 1) + strconv.Itoa(excelize.TotalRows)
}
