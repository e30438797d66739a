package limitheader

import (
	"iter"
	"strconv"
	"strings"
	"time"
)

// values yields each value of a header that may be repeated, comma-joined or both.
func values(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for line != "" {
				var value string
				if value, line = nextValue(line); !yield(value) {
					return
				}
			}
		}
	}
}

// nextValue cuts at the first comma, unless it follows an HTTP date's weekday.
func nextValue(line string) (value, rest string) {
	value, rest, _ = strings.Cut(line, ",")
	if word := strings.TrimSpace(value); rest != "" && isWeekday(word) {
		date, after, _ := strings.Cut(rest, ",")
		return word + "," + strings.TrimRight(date, " \t"), after
	}
	return strings.TrimSpace(value), rest
}

func isWeekday(word string) bool {
	_, shortErr := time.Parse("Mon", word)
	_, longErr := time.Parse("Monday", word)
	return shortErr == nil || longErr == nil
}

func firstCount(lines []string) int {
	for value := range values(lines) {
		bare, _, _ := strings.Cut(value, ";")
		return count(bare)
	}
	return Absent
}

// count reads a whole number. It drops a fraction, as in "598.0".
func count(s string) int {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(s, "+"), ".")
	if whole == "" || !isDigits(whole) || !isDigits(fraction) {
		return Absent
	}
	n, err := strconv.Atoi(whole)
	if err != nil {
		return Absent
	}
	return clampCount(int64(n))
}

// isDigits reports whether s has nothing but digits.
func isDigits(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

// label makes s fit for an Observation's Label: short, and valid text.
func label(s string) string {
	return strings.ToValidUTF8(s[:min(len(s), mostLabel)], "")
}

// clampCount keeps sums of counts within an int on every platform.
func clampCount(n int64) int {
	if n < 0 {
		return Absent
	}
	return int(min(n, 1<<30))
}

// bounded returns a field's lines, unless it is too long.
func bounded(key string, lines []string) []string {
	size := len(key)
	for _, line := range lines {
		size += len(line) + 1
	}
	if size > mostBytes {
		return nil
	}
	return lines
}
