package limitheader

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Names are a vendor's own header names for one limit.
type Names struct {
	Name                    string
	Limit, Remaining, Reset string
	Window                  time.Duration
}

// field is the quantity that a header gives.
type field int

const (
	noField field = iota
	limitField
	remainingField
	usedField
	bareField    // no quantity word, as in X-RateLimit-Daily: the Limit, unless another header gives it
	unknownField // no quantity word, and words that may mean anything, as in X-RateLimit-Search
	resetField
	resetAfterField
	intervalField
	fillField
	labelField
	retryField
)

// header is a header's name, taken apart.
type header struct {
	key    string
	prefix string // the vendor's words, in the case that key has
	name   string // the limit's name
	field  field
	unit   time.Duration // of a time, if the name has one
	window time.Duration // from Names
}

// limitHeaders appends, sorted by key, the headers of h that are about limits.
func limitHeaders(h http.Header, custom []Names, headers []header) []header {
	for key := range h {
		hd := classify(key, custom)
		if hd.field == noField {
			continue
		}
		if len(headers) == mostFields {
			return nil
		}
		headers = append(headers, hd)
	}
	slices.SortFunc(headers, func(a, b header) int { return strings.Compare(a.key, b.key) })
	keepTellingPrefixes(headers)
	return headers
}

func classify(key string, custom []Names) header {
	for _, names := range custom {
		if f := names.field(key); f != noField {
			return header{key: key, name: names.Name, field: f, window: names.Window}
		}
	}
	switch strings.TrimPrefix(key, "X-") { // the usual ones, quickly
	case "Ratelimit-Limit":
		return header{key: key, field: limitField}
	case "Ratelimit-Remaining":
		return header{key: key, field: remainingField}
	case "Ratelimit-Reset":
		return header{key: key, field: resetField}
	case "Ratelimit-Policy":
		return header{}
	}
	if key == "Ratelimit" || len(key) > mostBytes { // readCombined reads the former
		return header{}
	}
	words := appendWords(make([]word, 0, 12), key)
	for i := 1; i < len(words); i++ {
		if words[i-1].role == retryRole && words[i].role == afterRole {
			return retryHeader(key, words[i+1:])
		}
	}
	for i := 1; i < len(words); i++ {
		first, second := words[i-1], words[i]
		switch {
		case first.limitable() && strings.EqualFold(second.text, "limit"): // Rate-Limit
			return limitHeader(key, words[:i], words[i+1:])
		case first.role == callsRole && second.role >= usedRole: // Requests-Remaining
			return limitHeader(key, words[:i], words[i:])
		case first.role == remainingRole && second.role == callsRole: // Remaining-Requests
			words[i-1], words[i] = second, first
			return limitHeader(key, words[:i], words[i:])
		}
	}
	return header{}
}

func (n Names) field(key string) field {
	switch {
	case strings.EqualFold(key, n.Limit):
		return limitField
	case strings.EqualFold(key, n.Remaining):
		return remainingField
	case strings.EqualFold(key, n.Reset):
		return resetField
	}
	return noField
}

// retryHeader reads the words that follow "Retry-After": a unit, a limit's name, or both.
func retryHeader(key string, tail []word) header {
	hd := header{key: key, field: retryField}
	for _, w := range tail {
		if w.role == unitRole {
			hd.unit = w.length
		} else if w.role != afterRole {
			hd.name = join(hd.name, w.text)
		}
	}
	return hd
}

// limitHeader reads a name such as X-Acme-Rate-Limit-Remaining-Minute. Its head ends
// with what is limited ("X", "Acme", "Rate"), and its tail has the quantity
// ("Remaining", "Minute").
func limitHeader(key string, head, tail []word) header {
	hd := header{key: key, prefix: prefixOf(key, head[len(head)-1])}
	for _, w := range head {
		if w.role == burstRole || w.role == periodRole || w.role == weightRole {
			hd.name = join(hd.name, w.text)
		}
	}
	quantity := unknown
	for _, w := range tail {
		if w.role >= labelRole {
			quantity = max(quantity, w.role)
		}
	}
	hd.field = fieldOf(quantity)
	isTime := quantity == resetRole || quantity == intervalRole
	for _, w := range tail {
		switch {
		case w.role == bytesRole:
			return header{}
		case w.role >= limitRole, w.role >= labelRole && w.role == quantity:
		case isTime && w.role == fillerRole && !strings.EqualFold(w.text, "per"):
		case quantity == fillRole && w.role == subjectRole: // Fill-Rate
		case isTime && w.role == unitRole:
			hd.unit = w.length
		case quantity == resetRole && w.role == afterRole:
			hd.field = resetAfterField
		default:
			hd.name = join(hd.name, w.text)
			if hd.field == bareField && !w.limitable() && !strings.EqualFold(w.text, "per") {
				hd.field = unknownField
			}
		}
	}
	return hd
}

func fieldOf(quantity role) field {
	switch quantity {
	case limitRole, totalRole:
		return limitField
	case remainingRole:
		return remainingField
	case usedRole, countRole:
		return usedField
	case resetRole:
		return resetField
	case intervalRole:
		return intervalField
	case fillRole:
		return fillField
	case labelRole:
		return labelField
	}
	return bareField
}

// prefixOf returns the part of key that comes before subject. It includes a subject
// such as "Api", which tells X-Api-Limit from X-Rate-Limit.
func prefixOf(key string, subject word) string {
	end := subject.start
	if (subject.role == subjectRole || subject.role == callsRole) && !strings.EqualFold(subject.text, "rate") {
		end += len(subject.text)
	}
	return strings.TrimSuffix(strings.TrimPrefix(key[:end], "X-"), "-")
}

// keepTellingPrefixes puts a prefix into a limit's name where nothing else tells two
// limits apart: where both give the same count under the same name.
func keepTellingPrefixes(headers []header) {
	var telling []header
	for _, a := range headers {
		isRival := func(b header) bool { return b.name == a.name && b.field == a.field && b.prefix != a.prefix }
		if a.prefix != "" && a.field <= bareField && slices.ContainsFunc(headers, isRival) {
			telling = append(telling, a)
		}
	}
	for i, a := range headers {
		if slices.ContainsFunc(telling, func(b header) bool { return b.name == a.name && b.prefix == a.prefix }) {
			headers[i].name = join(strings.ToLower(a.prefix), a.name)
		}
	}
}

// join adds a word to a limit's name.
func join(name, text string) string {
	if name == "" || text == "" {
		return name + strings.ToLower(text)
	}
	return name + "-" + strings.ToLower(text)
}
