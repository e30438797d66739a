// Package plaintext keeps other people's text from acting as commands.
package plaintext

import (
	"strconv"
	"strings"
	"unicode"
)

// Line escapes the characters with which text could move a terminal's cursor,
// change its colours, reverse what follows or forge a line of a log.
func Line(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
