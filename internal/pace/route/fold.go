package route

import (
	"slices"
	"strings"
	"unicode"
)

const (
	// longestWord is the longest run of letters that is taken for a word and not an id.
	longestWord = 15
	// mostBytes bounds a route and an id, which the ledger keeps.
	mostBytes = 160
)

// Fold returns a request's route: its method and its path, with "{id}" for each segment that
// looks like an id. It also returns the first such segment.
func Fold(method, path string) (route, firstID string) {
	folded := append(append(make([]byte, 0, 128), method...), ' ')
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if looksLikeID(segment) {
			if firstID == "" {
				firstID = segment
			}
			segment = "{id}"
		}
		folded = append(append(folded, '/'), segment...)
	}
	return string(folded[:min(len(folded), mostBytes)]), firstID[:min(len(firstID), mostBytes)]
}

// looksLikeID is true for a segment with a digit (unless it is a version such as v2), an
// escaped character, an @, or a very long word.
func looksLikeID(segment string) bool {
	if len(segment) > 1 && len(segment) < 10 && segment[0] == 'v' && unicode.IsDigit(rune(segment[1])) {
		return false
	}
	letters := 0
	for _, c := range segment {
		letters++
		if !unicode.IsLetter(c) {
			letters = 0
		}
		if unicode.IsDigit(c) || c == '%' || c == '@' || letters > longestWord {
			return true
		}
	}
	return false
}

// FoldIDs also folds the segments of route that are known to be ids, whatever they look like.
func FoldIDs(route string, ids []string) string {
	if !slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(route, id) }) {
		return route
	}
	segments := strings.Split(route, "/")
	for i, segment := range segments[1:] {
		if slices.Contains(ids, segment) {
			segments[i+1] = "{id}"
		}
	}
	return strings.Join(segments, "/")
}
