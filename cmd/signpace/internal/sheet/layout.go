package sheet

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/signpace/signpace"
)

// layout says how the cells of a line make a row.
type layout struct {
	*mapping
	header *header

	signers        []int // their numbers, in order
	lastWithFields int   // the highest signer in the fields table
	nameGuessed    bool
	advice         string
	used           map[int]bool
	// plain has the sheet's own columns for each role, whatever --column says.
	plain map[role]int
	// titled has the column of each template field that is filled by its title, or of each title in a fields table.
	titled map[string]int
}

func newLayout(h *header, m *mapping) (*layout, error) {
	if len(h.columns) > MaxColumns {
		return nil, fmt.Errorf("line %d has more than the limit of %d columns", h.line, MaxColumns)
	}
	l := &layout{mapping: m, header: h, used: map[int]bool{}, plain: map[role]int{}, titled: map[string]int{}}
	if m.ofFields {
		return l, l.useFieldTitles()
	}
	if err := l.bindFields(); err != nil {
		return nil, err
	}
	patterns := slices.Concat(m.files, m.cc, []pattern{m.subject, m.message}, slices.Collect(maps.Values(m.roles)))
	for _, field := range m.labels {
		patterns = append(patterns, field.value)
	}
	for _, p := range patterns {
		if err := h.bind(p); err != nil {
			return nil, err
		}
		l.use(p)
	}
	if err := l.ignoreHidden(); err != nil {
		return nil, err
	}
	if err := l.addPlainColumns(); err != nil {
		return nil, err
	}
	if err := l.addGuesses(); err != nil {
		return nil, err
	}
	if err := l.listSigners(); err != nil {
		return nil, err
	}
	return l, l.checkFieldSigners()
}

func (l *layout) use(p pattern) {
	for _, piece := range p {
		if piece.placeholder {
			l.used[piece.column] = true
		}
	}
}

// ignoreHidden keeps hidden columns from being used by their titles, and with a signer's hidden
// address it ignores the name and the slot. A hidden id still counts: no signer sees it, and
// hiding it must not change which rows the journal knows.
func (l *layout) ignoreHidden() error {
	columns := l.header.columns
	gone := map[int]bool{} // the signers whose only address is hidden
	for _, c := range columns {
		if c.kind == email && c.hidden && len(l.roles[c.role]) == 0 {
			gone[c.signer] = !slices.ContainsFunc(columns, func(twin column) bool { return twin.role == c.role && !twin.hidden })
		}
	}
	// The first signer is never left out silently.
	mayBeFirst := func(c column) bool { return c.signer <= 1 && emailLike(c) }
	hidden := l.header.where(func(c column) bool { return mayBeFirst(c) && c.hidden })
	allHidden := len(hidden) > 0 && len(hidden) == len(l.header.where(mayBeFirst))
	if _, mapped := l.roles[role{email, 1}]; !mapped && (gone[1] || allHidden) {
		return fmt.Errorf("the column with the signer's address is hidden; unhide it, or pass %s", l.header.choices("email", l.header.where(mayBeFirst)))
	}
	for i, c := range columns {
		if c.hidden && c.kind != id && c.kind != untitled || gone[c.signer] {
			columns[i] = column{role: role{kind: ignored}, title: c.title, hidden: c.hidden}
		}
	}
	return nil
}

// addPlainColumns gives each role that --column leaves open to the column with its title.
func (l *layout) addPlainColumns() error {
	mapped := maps.Clone(l.roles)
	addresses := map[int]bool{} // 'email={Email 2}' must not make that column a second signer too
	for r, p := range mapped {
		for _, piece := range p {
			if r.kind == email && piece.placeholder {
				addresses[piece.column] = true
			}
		}
	}
	for i, c := range l.header.columns {
		if c.kind == other || c.kind == untitled || c.kind == ignored {
			continue
		}
		if c.signer > MaxSigners {
			return c.pastSigners()
		}
		first, taken := l.plain[c.role]
		l.plain[c.role] = i
		if _, ok := mapped[c.role]; ok || c.kind == email && addresses[i] {
			continue
		}
		if taken && l.header.columns[first].folded != c.folded {
			return fmt.Errorf("%w, or pass %s", l.header.sameColumns(first, i), l.header.choices(c.folded, []int{first, i}))
		} else if taken {
			return l.header.sameColumns(first, i)
		}
		l.roles[c.role] = l.header.cell(i)
	}
	// With --column, the sheet is an export whose "Name 2" need not be a signer's.
	maps.DeleteFunc(l.roles, func(r role, _ pattern) bool {
		_, isMapped := mapped[r]
		return l.explicit && !isMapped && r.signer > 1 && len(l.roles[role{email, r.signer}]) == 0
	})
	return nil
}

func (l *layout) addGuesses() error {
	firstEmail, firstName := role{email, 1}, role{name, 1}
	_, hasFirst := l.roles[firstEmail]
	hasPlain := slices.ContainsFunc(l.header.columns, func(c column) bool { return c.kind == email })
	if !hasFirst && !hasPlain {
		guess, err := l.header.guessEmail(l.used)
		if err != nil {
			return err
		}
		l.roles[firstEmail] = guess
	}
	if _, ok := l.roles[firstName]; !ok && len(l.roles[firstEmail]) > 0 {
		l.roles[firstName], l.advice = l.header.guessName(l.roles[firstEmail])
		l.nameGuessed = true
	}
	return nil
}

func (l *layout) listSigners() error {
	for r, p := range l.roles {
		l.use(p)
		switch {
		case len(p) == 0:
		case r.kind == email:
			l.signers = append(l.signers, r.signer)
		case r.signer > 0 && len(l.roles[role{email, r.signer}]) == 0:
			return fmt.Errorf("the %s of signer %d has no email column beside it, such as \"email%d\"", r.kind, r.signer, r.signer)
		}
	}
	if len(l.signers) == 0 {
		return errors.New("no column is left for the signer's address; pass " + columnFlag("email", "its title"))
	}
	slices.Sort(l.signers)
	return nil
}

// unused returns the titles of the visible columns that nothing reads.
func (l *layout) unused() []string { return l.unusedTitles(false) }

func (l *layout) unusedHidden() []string { return l.unusedTitles(true) }

func (l *layout) unusedTitles(hidden bool) []string {
	var titles []string
	for i, c := range l.header.columns {
		if c.kind != untitled && !l.used[i] && c.hidden == hidden {
			titles = append(titles, c.title)
		}
	}
	return titles
}

// useTemplate fills each field from its --column, or else from the column with its label as the title.
func (l *layout) useTemplate(template *signpace.Template) error {
	labelFor := func(title string) (string, bool) {
		i := slices.IndexFunc(template.Labels, func(label string) bool { return fold(label) == fold(title) })
		if i < 0 {
			return "", false
		}
		return template.Labels[i], true
	}
	mapped := map[string]bool{}
	for i, field := range l.labels {
		label, ok := labelFor(field.label)
		if !ok {
			return fmt.Errorf("--column: %q is not email, name, id, slot or one of the template's fields %q", field.label, template.Labels)
		}
		l.labels[i].label, mapped[label] = label, true
	}
	for i, c := range l.header.columns {
		label, ok := labelFor(c.title)
		first, taken := l.titled[label]
		switch {
		case c.kind != other, ok && mapped[label]:
		case ok && taken:
			return l.header.sameColumns(first, i)
		case ok:
			l.titled[label], l.used[i] = i, true
			l.labels = append(l.labels, labelled{label: label, value: l.header.cell(i)})
		case !l.used[i] && !l.explicit: // it may be a mistyped label
			return fmt.Errorf("column %q is not one of the template's fields %q; rename or remove it, or pass a --column, such as %s, to leave such columns out",
				c.title, template.Labels, columnFlag("email", l.roles[role{email, l.signers[0]}][0].text))
		}
	}
	for i, field := range l.labels {
		l.labels[i].date = slices.ContainsFunc(template.Fields, func(f signpace.TemplateField) bool {
			return f.Label == field.label && f.Type == signpace.FieldDate
		})
	}
	return nil
}
