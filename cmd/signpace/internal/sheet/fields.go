package sheet

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
)

// MaxFields is the most lines that a fields table may have.
const MaxFields = 1000

// Fields is a table that places fields on a document, one on each line.
type Fields struct{ lines []fieldLine }

// fieldLine is a field as the table gives it.
type fieldLine struct {
	bulk.Field
	value pattern // nil unless it has placeholders
	date  bool    // the value must be a day
}

func fieldTitles() []string {
	return []string{"signer", "type", "label", "page", "x", "y", "width", "height", "anchor", "options", "value"}
}

func fieldTypes() []signpace.FieldType {
	return []signpace.FieldType{
		signpace.FieldSignature, signpace.FieldInitials, signpace.FieldName, signpace.FieldDate, signpace.FieldText,
		signpace.FieldNumber, signpace.FieldCheckbox, signpace.FieldRadio, signpace.FieldDropdown,
	}
}

// Problems are the lines of a fields table that can't be read.
type Problems []*Problem

func (all Problems) Error() string {
	var lines []string
	for _, p := range all {
		lines = append(lines, p.Error())
	}
	return strings.Join(lines, "\n")
}

// ReadFields reads a fields table from CSV or a workbook. If lines are wrong, the error is [Problems].
func ReadFields(r io.Reader, encoding string) (*Fields, error) {
	t, err := readTable(r, Options{Encoding: encoding}, &mapping{ofFields: true})
	if err != nil {
		return nil, err
	}
	if len(t.records) > MaxFields {
		return nil, fmt.Errorf("the table has more than the limit of %d fields", MaxFields)
	}
	fields := &Fields{}
	var problems Problems
	for _, rec := range t.records {
		l := &line{layout: t.layout, record: rec, cells: rec.split(), problem: rec.extras().problem}
		l.checkCells()
		f := l.field()
		if twin := slices.IndexFunc(fields.lines, f.samePlace); twin >= 0 {
			l.complain("line %d has a field in the same place", fields.lines[twin].Line)
		}
		if l.problem != "" {
			problems = append(problems, &Problem{rec.line, l.problem})
			continue
		}
		fields.lines = append(fields.lines, f)
	}
	if problems != nil {
		return nil, problems
	}
	return fields, nil
}

// List returns the fields for a job. Those with placeholders take their values from the rows of a
// [Sheet] that was read with this table.
func (f *Fields) List() []bulk.Field {
	var all []bulk.Field
	for _, l := range f.lines {
		all = append(all, l.Field)
	}
	return all
}

func (f fieldLine) samePlace(other fieldLine) bool {
	return f.Anchor == other.Anchor && f.Page == other.Page && f.X == other.X && f.Y == other.Y
}

// fitsFields reports whether the line is the header of a fields table, which must say where fields go.
func (h *header) fitsFields() bool {
	has := func(title string) bool { return len(h.find(title)) > 0 }
	known := slices.DeleteFunc(fieldTitles(), func(title string) bool { return !has(title) })
	return has("anchor") || len(known) >= 3 && (has("page") || has("x"))
}

func errNoFieldsHeader() error {
	return fmt.Errorf(`no line has the titles of a fields table, which needs "page", "x", "y", "width" and "height", or "anchor"; its titles may be %s`, list(fieldTitles()))
}

// noteTitle matches the title of a column that is only for people to read.
var noteTitle = regexp.MustCompile(`^(note|comment|remark|description)s?$`)

// useFieldTitles refuses a column that would not be read, since it may be a mistyped title.
func (l *layout) useFieldTitles() error {
	for i, c := range l.header.columns {
		first, taken := l.titled[c.folded]
		switch {
		case c.kind == untitled, noteTitle.MatchString(c.folded):
			continue
		case !slices.Contains(fieldTitles(), c.folded):
			return fmt.Errorf("line %d: the column %.80q is not one of %s; rename or remove it", l.header.line, c.title, list(fieldTitles()))
		case taken:
			return fmt.Errorf("line %d: %w", l.header.line, l.header.sameColumns(first, i))
		case c.hidden:
			return fmt.Errorf("line %d: the column %q is hidden; unhide or remove it", l.header.line, c.title)
		}
		l.titled[c.folded] = i
	}
	return nil
}

// isFieldRow reports whether a line of text, split into cells, looks like a line of a fields table.
func (l *layout) isFieldRow(cells []string) bool {
	if column, ok := l.titled["type"]; ok {
		return len(cells) > 1 && slices.Contains(fieldTypes(), signpace.FieldType(fold(cellAt(cells, column))))
	}
	return len(cells) > 1 && len(cells) >= len(l.titled)
}

// under returns the cell under one of a fields table's titles, which is empty if the table lacks it.
func (l *line) under(title string) string {
	column, ok := l.titled[title]
	if !ok {
		return ""
	}
	return l.cell(column)
}

func (l *line) field() fieldLine {
	f := fieldLine{Field: bulk.Field{Signer: 1, Line: l.line}}
	if _, ok := l.titled["signer"]; ok {
		f.Signer = l.ordinal("signer")
	}
	f.Type, f.Label, f.Options = l.fieldType(), l.under("label"), splitChoices(l.under("options"))
	if len(f.Options) == 1 && strings.Contains(f.Options[0], ",") {
		l.complain("the options are %.80q; put | between them, as in Basic|Plus", f.Options[0])
	}
	l.place(&f.Field.Field)
	l.prefill(&f)
	switch {
	case f.Type.TakesValue():
	case f.ReadOnly || f.Options != nil:
		l.complain("a %s field takes no value or options", f.Type)
	default:
		f.Label = "" // a note for whoever reads the table, since a vendor takes none for such a field
	}
	return f
}

func (l *line) fieldType() signpace.FieldType {
	text := l.under("type")
	given := signpace.FieldType(fold(text))
	switch {
	case slices.Contains(fieldTypes(), given):
		return given
	case text != "":
		l.complain("the type %.80q is not one of %q", text, fieldTypes())
	case l.under("value") != "":
		return signpace.FieldText
	case l.under("label") != "" || l.under("options") != "":
		l.complain("the type is empty; give one of %q", fieldTypes())
	}
	return signpace.FieldSignature
}

func (l *line) place(f *signpace.Field) {
	f.Anchor = l.under("anchor")
	hasPosition := l.under("page")+l.under("x")+l.under("y") != ""
	switch {
	case f.Anchor != "" && hasPosition:
		l.complain("give an anchor, or a page with x and y, but not both")
	case f.Anchor == "" && !hasPosition:
		l.complain("give an anchor, or a page with x, y, width and height")
	case hasPosition:
		f.Page, f.X, f.Y = l.ordinal("page"), l.percent("x"), l.percent("y")
	}
	if !hasPosition && l.under("width")+l.under("height") == "" {
		return
	}
	f.Width, f.Height = l.percent("width"), l.percent("height")
	switch {
	case f.Width == 0 || f.Height == 0, f.Width <= 1 && f.Height <= 1:
		l.complain("a field of %g%% by %g%% of the page is too small to see; write 30 or 30%% for three tenths of the page", f.Width, f.Height)
	case f.X+f.Width > 100, f.Y+f.Height > 100:
		l.complain("the field runs off the page: x plus width, and y plus height, must be at most 100")
	}
}

// decimal matches a number with a decimal point or comma. No number in the table has thousands.
var decimal = regexp.MustCompile(`^(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?$`)

func parseDecimal(text string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, err == nil && decimal.MatchString(text)
}

func (l *line) percent(title string) float64 {
	text := l.under(title)
	value, ok := parseDecimal(strings.TrimSpace(strings.TrimSuffix(text, "%")))
	if !ok || value > 100 {
		l.complain("%s is %.80q, and must be a percentage of the page from 0 to 100", title, text)
	}
	return value
}

var ordinal = regexp.MustCompile(`^0*([1-9]\d{0,5})([.,]0{1,2})?$`)

func (l *line) ordinal(title string) int {
	text := l.under(title)
	match := ordinal.FindStringSubmatch(text)
	if match == nil {
		l.complain("%s is %.80q, and must be a whole number from 1", title, text)
		return 0
	}
	number, _ := strconv.Atoi(match[1]) // it has at most six digits
	return number
}

// splitChoices splits a cell at its line breaks, or else at |, or else at semicolons.
func splitChoices(cell string) []string {
	divider := ";"
	if strings.Contains(cell, "\n") {
		divider = "\n"
	} else if strings.Contains(cell, "|") {
		divider = "|"
	}
	var choices []string
	for choice := range strings.SplitSeq(cell, divider) {
		if !blank(choice) {
			choices = append(choices, strings.TrimSpace(choice))
		}
	}
	return choices
}
