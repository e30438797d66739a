package limitheader

import (
	"strings"
	"time"
)

// role is what a word means in a header's name.
type role int

const (
	unknown role = iota

	// What is limited.
	subjectRole // followed by "limit", it makes the header a rate limit's
	callsRole   // the same, and also beside a word such as "remaining"
	burstRole
	periodRole
	weightRole
	bytesRole

	// Words that qualify a quantity.
	unitRole
	fillerRole
	afterRole
	retryRole

	// Quantities, weakest first. The strongest in a name wins, so "Limit-Remaining" is a
	// Remaining. One weaker than limitRole is part of the limit's name when it loses.
	labelRole
	intervalRole
	fillRole
	countRole
	totalRole
	limitRole
	usedRole
	resetRole
	remainingRole
)

const day = 24 * time.Hour

// meaning looks a word up, in any case. A period or a unit also has a length.
func meaning(text string) (role, time.Duration) {
	var buf [len("milliseconds")]byte // the longest word below
	if len(text) > len(buf) {
		return unknown, 0
	}
	for i := range len(text) {
		buf[i] = text[i] | ('a' - 'A')
	}
	switch string(buf[:len(text)]) {
	case "rate", "api", "call", "request":
		return subjectRole, 0
	case "calls", "requests":
		return callsRole, 0
	case "burst":
		return burstRole, 0
	case "sec", "second", "secondly":
		return periodRole, time.Second
	case "min", "minute", "minutely":
		return periodRole, time.Minute
	case "hour", "hourly":
		return periodRole, time.Hour
	case "day", "daily":
		return periodRole, day
	case "week", "weekly":
		return periodRole, 7 * day
	case "month", "monthly":
		return periodRole, 31 * day
	case "token", "tokens", "point", "points", "cost", "credit", "credits", "unit", "units", "complexity":
		return weightRole, 0
	case "bytes":
		return bytesRole, 0
	case "ms", "msec", "millis", "milliseconds":
		return unitRole, time.Millisecond
	case "s", "secs", "seconds":
		return unitRole, time.Second
	case "mins", "minutes":
		return unitRole, time.Minute
	case "hours":
		return unitRole, time.Hour
	case "time", "timestamp", "at", "per":
		return fillerRole, 0
	case "after", "in":
		return afterRole, 0
	case "retry":
		return retryRole, 0
	case "resource", "bucket", "name":
		return labelRole, 0
	case "interval", "window", "period", "duration":
		return intervalRole, 0
	case "fill", "fillrate", "refill", "refillrate":
		return fillRole, 0
	case "count", "usage":
		return countRole, 0
	case "total", "quota":
		return totalRole, 0
	case "limit", "max":
		return limitRole, 0
	case "used", "observed":
		return usedRole, 0
	case "reset", "resettime":
		return resetRole, 0
	case "remaining", "left":
		return remainingRole, 0
	}
	return unknown, 0
}

// word is one word of a header's name.
type word struct {
	text   string
	start  int // offset in the header's name
	role   role
	length time.Duration
}

func newWord(text string, start int) word {
	role, length := meaning(text)
	return word{text: text, start: start, role: role, length: length}
}

// limitable reports whether w followed by "limit" speaks of a rate limit.
func (w word) limitable() bool {
	return w.role == subjectRole || w.role == callsRole || w.role == burstRole || w.role == periodRole
}

// appendWords splits key at its hyphens and inside compounds such as "AppMinLimit".
func appendWords(words []word, key string) []word {
	start := 0
	for text := range strings.SplitSeq(key, "-") {
		words = appendCompound(words, text, start)
		start += len(text) + 1
	}
	return words
}

// appendCompound finds the parts of text by their spelling, since net/http has
// dropped the capitals.
func appendCompound(words []word, text string, start int) []word {
	end := len(text) - len("limit")
	if end > 0 && strings.EqualFold(text[end:], "limit") {
		for i := range end {
			subject := newWord(text[i:end], start+i)
			// One or two letters are no prefix: "AdminLimit" is not about minutes.
			if subject.limitable() && (i == 0 || i > 2) {
				return append(words, subject, newWord(text[end:], start+end))
			}
		}
	}
	return append(words, newWord(text, start))
}

// windowOf returns the window that a limit's name implies, or zero.
func windowOf(name string) time.Duration {
	for text := range strings.SplitSeq(name, "-") {
		if role, length := meaning(text); role == periodRole {
			return length
		}
		if text != "" && isDigits(text) && !strings.Contains(name, "-per-") {
			return 0 // "15-min" is not a minute
		}
	}
	return 0
}

// isWeighted reports whether a limit's name says that it counts something other than calls.
func isWeighted(name string) bool {
	name, _, _ = strings.Cut(name, "#") // a joined value's position
	for text := range strings.SplitSeq(name, "-") {
		if role, _ := meaning(text); role == weightRole {
			return true
		}
	}
	return false
}
