package sheet

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Options are the command's flags that say how to read a sheet. Errors name them as flags.
type Options struct {
	Encoding   string // of CSV; UTF-8 by default
	Sheet      string // of a workbook; by default the only one that has the columns
	HiddenRows string // "skip" or "send"; by default a sheet with hidden rows is refused
	// Resumed says that the job has a journal. A workbook's rows then have their former readings too.
	Resumed bool

	// In these, {title} stands for a cell.
	Columns          []string // each as in "email={Work address}"
	Files, CC        []string
	Subject, Message string
	Fields           *Fields // or nil
}

// mapping is the options' patterns, before they are bound to a header.
type mapping struct {
	roles            map[role]pattern // an empty pattern turns off the sheet's own column
	labels           []labelled
	files, cc        []pattern
	subject, message pattern

	fields   []fieldLine // of the table whose values the sheet fills
	ofFields bool        // the file is itself a fields table
	explicit bool        // there is a --column
	asked    []string    // the titles in all of the patterns
}

// labelled gives the value of one of a template's fields.
type labelled struct {
	label string
	value pattern
	date  bool
}

func newMapping(o Options) (*mapping, error) {
	if o.HiddenRows != "" && o.HiddenRows != "skip" && o.HiddenRows != "send" {
		return nil, fmt.Errorf("--hidden-rows is %q, and must be skip or send", o.HiddenRows)
	}
	m := &mapping{roles: map[role]pattern{}, explicit: len(o.Columns) > 0}
	var problems []error
	parse := func(flag, text string) pattern {
		p, err := parsePattern(text)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s %q: %w", flag, text, err))
		}
		m.asked = append(m.asked, p.titles()...)
		return p
	}
	seen := map[column]bool{}
	for _, text := range o.Columns {
		target, value, ok := strings.Cut(text, "=")
		c := newColumn(target)
		switch {
		case !ok || c.kind == untitled:
			return nil, fmt.Errorf("--column %q must look like 'email={Work address}'", text)
		case seen[c.meaning()]:
			return nil, fmt.Errorf("--column gives %q twice", c.title)
		case c.signer > MaxSigners:
			return nil, c.pastSigners()
		}
		seen[c.meaning()] = true
		p := parse("--column", value)
		switch {
		case c.kind == other:
			m.labels = append(m.labels, labelled{label: c.title, value: p})
		case len(p) > 0 && len(p.titles()) == 0 && c.kind != slot && c.signer <= 1:
			// Forgotten braces would give everyone the same name.
			return nil, fmt.Errorf("--column %q is the same for every row; put the column's title in braces: %s", text, columnFlag(c.title, value))
		default:
			m.roles[c.role] = p
		}
	}
	for _, path := range o.Files {
		if _, err := os.Stat(path); err == nil {
			m.files = append(m.files, pattern{{text: path}})
		} else {
			m.files = append(m.files, parse("--file", path))
		}
	}
	for _, text := range o.CC {
		m.cc = append(m.cc, parse("--cc", text))
	}
	m.subject, m.message = parse("--subject", o.Subject), parse("--message", o.Message)
	if o.Fields != nil {
		for _, f := range o.Fields.lines {
			f.value = slices.Clone(f.value) // binding changes it
			m.fields = append(m.fields, f)
		}
	}
	return m, errors.Join(problems...)
}

func (m *mapping) mapsEmail() bool { return len(m.roles[role{email, 1}]) > 0 }

// columnFlag writes the flag that maps a column, ready to paste into a shell.
func columnFlag(target, title string) string {
	return "--column '" + strings.ReplaceAll(target+"={"+title+"}", "'", `'\''`) + "'"
}
