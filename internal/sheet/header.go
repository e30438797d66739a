package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// headerWithin is how many lines may come before the header: a title, notes, blanks.
const headerWithin = 100

var (
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([^\r\n"])`)
	signerColumn  = regexp.MustCompile(`^(?:signer)?(\d{0,3})(?:full)?(email|name|slot)(?:address)?(\d{0,3})$`)
)

type column struct {
	title  string
	kind   string // "id", "email", "name", "slot", "value", or empty for a column with no title
	signer int    // from 1
}

// Fold returns the form under which two spellings of a title are the same.
func Fold(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("-_.", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, title)
}

func newColumn(title string) column {
	c := column{title: strings.TrimSpace(title), kind: "value"}
	folded := Fold(title)
	if m := signerColumn.FindStringSubmatch(folded); m != nil {
		number, _ := strconv.Atoi(m[1] + m[3]) // none is the first
		c.kind, c.signer = m[2], max(number, 1)
	} else if folded == "id" || folded == "" {
		c.kind = folded
	}
	return c
}

// findHeader takes the first line with an email column, and the delimiter that splits
// it into the most cells.
func (s *Sheet) findHeader(text []byte) error {
	delimiters := []rune{',', ';', '\t'}
	if m := separatorLine.FindSubmatch(text); m != nil {
		delimiters = []rune(string(m[1]))
	}
	for rest := text; len(rest) > 0 && s.linesAbove < headerWithin; s.linesAbove++ {
		for _, delimiter := range delimiters {
			titles, _ := newReader(rest[:min(len(rest), maxHeaderBytes)], delimiter).Read() // a title need not be CSV
			if len(titles) > len(s.columns) && slices.ContainsFunc(titles, func(t string) bool { return newColumn(t).kind == "email" }) {
				s.text, s.delimiter, s.columns = rest, delimiter, nil
				for _, title := range titles {
					s.columns = append(s.columns, newColumn(title))
				}
			}
		}
		if s.columns != nil {
			return s.checkHeader()
		}
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty")
	}
	return errors.New(`there is no "email" column: the file needs a header such as "email,name", with commas, semicolons or tabs between the columns and a line break after it`)
}

func (s *Sheet) checkHeader() error {
	seen := map[column]string{}
	for _, c := range s.columns {
		same := column{kind: c.kind, signer: c.signer}
		if c.kind == "value" {
			same.title = Fold(c.title)
		}
		if first, taken := seen[same]; taken && c.kind != "" {
			return fmt.Errorf("columns %q and %q mean the same; remove or rename one", first, c.title)
		}
		seen[same], s.signers = c.title, max(s.signers, c.signer)
	}
	for _, c := range s.columns {
		if _, ok := seen[column{kind: "email", signer: c.signer}]; c.signer > 0 && !ok {
			return fmt.Errorf("column %q has no email column beside it, such as \"email%d\"", c.title, c.signer)
		}
	}
	return nil
}
