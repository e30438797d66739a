package sheet

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/signpace/signpace/cmd/signpace/internal/xlsx"
)

// headerWithin is how many lines may come before the header: a title, notes, blanks.
const headerWithin = 100

// kind is what a column holds.
type kind string

const (
	untitled kind = ""
	id       kind = "id"
	email    kind = "email"
	name     kind = "name"
	slot     kind = "slot"
	other    kind = "other"
	ignored  kind = "ignored" // hidden, so only a flag can use it
)

type role struct {
	kind   kind
	signer int // from 1, or zero if the column is not about a signer
}

type column struct {
	role
	title, folded string
	hidden        bool
}

// signerColumn decides who signs in sheets that jobs have begun with, so it must never match more
// or less. Looser titles belong in guess.go.
var signerColumn = regexp.MustCompile(`^(?:signer)?(\d{0,3})(?:full)?(email|name|slot)(?:address)?(\d{0,3})$`)

// fold returns the form under which two spellings of a title are the same.
func fold(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("-_.", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, title)
}

func newColumn(title string) column {
	c := column{role: role{kind: other}, title: strings.TrimSpace(title), folded: fold(title)}
	if m := signerColumn.FindStringSubmatch(c.folded); m != nil {
		number, _ := strconv.Atoi(m[1] + m[3]) // none is the first
		c.role = role{kind(m[2]), max(number, 1)}
	} else if c.folded == "id" || c.folded == "" {
		c.kind = kind(c.folded)
	}
	return c
}

// meaning is equal for two columns that mean the same.
func (c column) meaning() column {
	if c.kind == other {
		return column{folded: c.folded}
	}
	return column{role: c.role}
}

func (c column) pastSigners() error {
	return fmt.Errorf("column %q is for signer %d, past the limit of %d signers", c.title, c.signer, MaxSigners)
}

// header is a line that may hold the columns' titles.
type header struct {
	line    int
	columns []column

	styles []xlsx.Column // in a workbook

	// These are for CSV.
	delimiter rune
	width     int // the cells, counting empty ones at the end
	offset    int
}

func newHeader(line int, titles []string) *header {
	h := &header{line: line, width: len(titles)}
	titles = trimEnd(titles)
	for _, title := range titles[:min(len(titles), MaxColumns+1)] {
		h.columns = append(h.columns, newColumn(title))
	}
	return h
}

func (h *header) titles() []string {
	var titles []string
	for _, c := range h.columns {
		if c.kind != untitled {
			titles = append(titles, c.title)
		}
	}
	return titles
}

func (h *header) where(match func(column) bool) []int {
	var found []int
	for i, c := range h.columns {
		if match(c) {
			found = append(found, i)
		}
	}
	return found
}

// find returns the columns with a title, or else those that mean the same, as "Full name" does for "name".
func (h *header) find(title string) []int {
	wanted := newColumn(title)
	if found := h.where(func(c column) bool { return c.folded == wanted.folded }); len(found) > 0 {
		return found
	}
	return h.where(func(c column) bool { return c.meaning() == wanted.meaning() })
}

func (h *header) missing(titles []string) []string {
	var missing []string
	for _, title := range titles {
		if len(h.find(title)) == 0 && !slices.Contains(missing, title) {
			missing = append(missing, title)
		}
	}
	return missing
}

func (h *header) sameColumns(a, b int) error {
	return fmt.Errorf("columns %q and %q mean the same; remove or rename one", h.columns[a].title, h.columns[b].title)
}

// bind points a pattern's placeholders at their columns, which must exist.
func (h *header) bind(p pattern) error {
	for i := range p {
		if !p[i].placeholder {
			continue
		}
		found := h.find(p[i].text)
		if len(found) > 1 {
			return h.sameColumns(found[0], found[1])
		}
		p[i].column = found[0]
	}
	return nil
}

// cell returns the pattern for one column.
func (h *header) cell(index int) pattern {
	return pattern{{text: h.columns[index].title, placeholder: true, column: index}}
}

// fits reports whether the line has all that the mapping needs, with nothing to guess.
func (h *header) fits(m *mapping) bool {
	if m.ofFields {
		return h.fitsFields()
	}
	hasEmail := m.mapsEmail() || slices.ContainsFunc(h.columns, func(c column) bool { return c.kind == email })
	return hasEmail && len(h.missing(m.asked)) == 0
}

// likeness ranks a line as a header: by the titles that are asked for, and then by its size.
func (h *header) likeness(m *mapping) []int {
	titles := h.titles()
	isTitles, hasEmail := 1, 0
	if slices.ContainsFunc(titles, func(title string) bool { return strings.Contains(title, "@") }) {
		isTitles = 0
	} else if slices.ContainsFunc(h.columns, emailLike) {
		hasEmail = 1
	}
	return []int{-len(h.missing(m.asked)), isTitles, hasEmail, len(titles)}
}

// findHeader takes the first line that fits, in its widest reading. Failing that, it takes the
// line that looks most like a header, if that has the titles and a column that may be the email.
func findHeader(lines []*header, m *mapping) (*header, error) {
	var best *header
	for _, h := range lines {
		if (best == nil || h.line == best.line && h.width > best.width) && h.fits(m) {
			best = h
		}
	}
	if best != nil {
		return best, nil
	}
	if m.ofFields {
		return nil, errNoFieldsHeader()
	}
	var highest []int
	for _, h := range lines {
		if likeness := h.likeness(m); len(h.columns) > 0 && slices.Compare(likeness, highest) > 0 {
			best, highest = h, likeness
		}
	}
	if best == nil {
		return nil, errors.New("there is no header, since every line is empty")
	}
	if missing := best.missing(m.asked); len(missing) > 0 {
		return nil, fmt.Errorf("no column has the title %s; the titles on line %d are %s", list(missing), best.line, list(best.titles()))
	}
	if !slices.ContainsFunc(best.columns, emailLike) {
		if len(m.labels) > 0 { // one of them may be a mistyped "email"
			return nil, fmt.Errorf(`there is no "email" column on line %d, and --column gives %q but not "email"; add %s`,
				best.line, m.labels[0].label, columnFlag("email", "its title"))
		}
		return nil, fmt.Errorf(`there is no "email" column among the titles %s on line %d; add a header such as "email,name", or name the column with %s`,
			list(best.titles()), best.line, columnFlag("email", "its title"))
	}
	return best, nil
}

// list quotes titles for a message, and keeps a file with no real header from flooding the terminal.
func list(titles []string) string {
	const most = 60
	var quoted []string
	for _, title := range titles[:min(len(titles), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", title))
	}
	if len(titles) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(titles)-most))
	}
	return strings.Join(quoted, ", ")
}
