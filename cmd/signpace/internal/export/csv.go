package export

import (
	"encoding/csv"
	"io"
	"iter"
	"os"
	"regexp"
	"strings"
)

// byteOrderMark tells Excel that a file is UTF-8.
const byteOrderMark = "\ufeff"

// formulaSigns are the characters with which a formula can start.
const formulaSigns = "=+@＝＋－＠-"

var (
	// formulaStart also looks after a semicolon, a tab and a line break. A spreadsheet that expects another
	// delimiter than the comma starts a new cell there, even inside quotes.
	formulaStart   = regexp.MustCompile(`(^[\s\pZ]*|[;\t\n]"*)([` + formulaSigns + `])`)
	negativeNumber = regexp.MustCompile(`^-[0-9][0-9,.]*$`)
)

func writeCSV(w io.Writer, lines iter.Seq[[]string]) error {
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	for line := range lines {
		cells := make([]string, len(line))
		for i, text := range line {
			cells[i] = WithoutFormulas(printable(text))
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// WithoutFormulas puts an apostrophe wherever a spreadsheet could see the start of a formula.
func WithoutFormulas(text string) string {
	if !strings.ContainsAny(text, formulaSigns) || negativeNumber.MatchString(text) {
		return text
	}
	return formulaStart.ReplaceAllString(text, "$1'$2")
}

func csvHeader(path string) []string {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }() // nothing was written
	head, _ := io.ReadAll(io.LimitReader(file, 1<<10))
	first, _, _ := strings.Cut(strings.TrimPrefix(string(head), byteOrderMark), "\n")
	return strings.Split(first, ",")
}
