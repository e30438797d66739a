package documenso

import (
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// trigramLength is the length, in bytes, of the pieces of text that a searchIndex lists.
const trigramLength = 3

// searchIndex narrows a text search down to a few envelopes. A client that searches before
// each send would otherwise make a test's time grow with the square of its sends.
// Code that changes the searched texts of a stored envelope must reset the index to its zero value.
type searchIndex struct {
	byTrigram map[string][]*mockserver.Envelope // oldest first
	indexed   int                               // how many of the account's envelopes are in byTrigram
}

// candidates returns the envelopes of all that may match the SQL pattern ILIKE '%query%',
// oldest first. The caller must still check each one. Between calls, all may only grow.
func (x *searchIndex) candidates(all []*mockserver.Envelope, query string) []*mockserver.Envelope {
	literals := strings.FieldsFunc(strings.ToLower(strings.TrimSpace(query)), func(c rune) bool { return strings.ContainsRune(`%_\`, c) })
	if len(literals) == 0 {
		return all
	}
	for _, e := range all[x.indexed:] {
		x.add(e)
	}
	x.indexed = len(all)

	// A match contains every trigram of the query, so the shortest list holds all the matches.
	shortest := all
	for _, literal := range literals {
		for i := range len(literal) - trigramLength + 1 {
			list := x.byTrigram[literal[i:i+trigramLength]]
			if len(list) < len(shortest) {
				shortest = list
			}
		}
	}
	return shortest
}

func (x *searchIndex) add(e *mockserver.Envelope) {
	if x.byTrigram == nil {
		x.byTrigram = map[string][]*mockserver.Envelope{}
	}
	text := strings.ToLower(strings.Join(e.SearchedTexts(), "\n"))
	for i := range len(text) - trigramLength + 1 {
		trigram := text[i : i+trigramLength]
		list := x.byTrigram[trigram]
		if len(list) == 0 || list[len(list)-1] != e {
			x.byTrigram[trigram] = append(list, e)
		}
	}
}
