package mockserver

import "strings"

// trigramLength is the length, in bytes, of the pieces of text that a searchIndex lists.
const trigramLength = 3

// searchIndex narrows a text search down to a few envelopes. A client that searches before
// each send would otherwise make a test's time grow with the square of its sends.
// Code that changes the searched texts of a stored envelope must reset the index to its zero value.
type searchIndex struct {
	byTrigram map[string][]*envelope // oldest first
	indexed   int                    // how many of the account's envelopes are in byTrigram
}

// candidates returns the envelopes of all that may match the SQL pattern ILIKE '%query%',
// oldest first. The caller must still check each one. Between calls, all may only grow.
func (x *searchIndex) candidates(all []*envelope, query string) []*envelope {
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

func (x *searchIndex) add(e *envelope) {
	if x.byTrigram == nil {
		x.byTrigram = map[string][]*envelope{}
	}
	text := strings.ToLower(strings.Join(e.searchedTexts(), "\n"))
	for i := range len(text) - trigramLength + 1 {
		trigram := text[i : i+trigramLength]
		list := x.byTrigram[trigram]
		if len(list) == 0 || list[len(list)-1] != e {
			x.byTrigram[trigram] = append(list, e)
		}
	}
}

// searchedTexts returns the texts that a search looks in.
func (e *envelope) searchedTexts() []string {
	texts := []string{e.externalID, e.title}
	for _, r := range e.recipients {
		texts = append(texts, r.email, r.name)
	}
	return texts
}
