package dropboxsign

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"github.com/signpace/signpace/internal/mockserver"
)

// searchTerm is one condition of a search. field is empty for text to find anywhere.
type searchTerm struct {
	field, text string // text is in lower case
	word        bool   // the text is bare letters and digits, and must be a whole word
}

var (
	termPattern   = regexp.MustCompile(`^(?:(\w+):)?(?:"((?:[^"\\]|\\.)*)"|([^\s":*]+))(?: AND |$)`)
	escapePattern = regexp.MustCompile(`\\(.)`)
)

// parseQuery reads the part of the vendor's search syntax that the mock has: words, quoted text
// and three fields, joined by AND.
func parseQuery(query string) (terms []searchTerm, valid bool) {
	for query != "" {
		match := termPattern.FindStringSubmatch(query)
		if match == nil || !slices.Contains([]string{"", "from", "complete", "declined"}, match[1]) {
			return nil, false
		}
		text := strings.ToLower(escapePattern.ReplaceAllString(match[2], "$1") + match[3])
		query = query[len(match[0]):]
		if match[1] == "from" && text == "me" { // the mock's accounts receive no requests
			continue
		}
		terms = append(terms, searchTerm{match[1], text, match[1] == "" && match[3] != "" && !strings.ContainsFunc(text, isSeparator)})
	}
	return terms, true
}

func isSeparator(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }

func (sr *signatureRequest) searchedText() string {
	texts := []string{sr.Title, sr.Subject, sr.Message}
	for _, value := range sr.metadata {
		texts = append(texts, fmt.Sprint(value))
	}
	for _, r := range sr.Recipients {
		texts = append(texts, r.Email, r.Name)
	}
	for _, f := range sr.Files {
		texts = append(texts, f.Name)
	}
	return strings.ToLower(strings.Join(texts, "\n"))
}

// index adds sr to the search index under each of its words. Without the index, a test that searches
// before every send would take quadratic time.
func (d *mock) index(sr *signatureRequest) {
	for word := range strings.FieldsFuncSeq(sr.searchedText(), isSeparator) {
		list := d.byWord[word]
		at, found := slices.BinarySearchFunc(list, sr.Number, func(other *signatureRequest, number int) int { return other.Number - number })
		if !found {
			d.byWord[word] = slices.Insert(list, at, sr)
		}
	}
}

func (t searchTerm) matches(sr *signatureRequest) bool {
	switch t.field {
	case "complete":
		return t.text == strconv.FormatBool(sr.State == mockserver.Signed)
	case "declined":
		return t.text == strconv.FormatBool(sr.State == mockserver.Declined)
	case "from":
		return t.text == senderAddress
	}
	return strings.Contains(sr.searchedText(), t.text)
}

func (d *mock) isListed(sr *signatureRequest) bool {
	return sr.Deleted.IsZero() || d.listsCancelled && sr.State == mockserver.Cancelled
}

func (d *mock) list(r *mockserver.Request) *mockserver.Reply {
	query := r.Query.Get("query")
	terms, valid := parseQuery(query)
	if !valid {
		return d.badRequest(r, "Invalid query")
	}
	matches := d.listed
	for _, t := range terms {
		if t.word {
			matches = d.byWord[t.text]
		}
	}
	if query != "" || d.listLags {
		lag := max(d.searchLag, d.Config.SearchLag)
		matches = matches[:sort.Search(len(matches), func(i int) bool { return r.Now.Sub(matches[i].Created) < lag })]
	}
	if terms != nil {
		matches = slices.DeleteFunc(slices.Clone(matches), func(sr *signatureRequest) bool {
			return !d.isListed(sr) || slices.ContainsFunc(terms, func(t searchTerm) bool { return !t.matches(sr) })
		})
	}
	return pageOf(d, r, "signature_requests", matches, d.describe)
}

// pageOf answers with one page, newest first.
func pageOf[T, Form any](d *mock, r *mockserver.Request, name string, oldestFirst []T, describe func(T) Form) *mockserver.Reply {
	number, _ := strconv.Atoi(cmp.Or(r.Query.Get("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(r.Query.Get("page_size"), "20"))
	if number < 1 || size < 1 || size > 100 {
		return d.badRequest(r, "Invalid page or page_size")
	}
	total := len(oldestFirst)
	pages := (total + size - 1) / size
	if number > max(pages, 1) && d.refusesPastEnd {
		return d.badRequest(r, "Invalid page")
	}
	end := max(total-min(number-1, pages)*size, 0)
	items := []Form{}
	for _, item := range slices.Backward(oldestFirst[max(end-size, 0):end]) {
		items = append(items, describe(item))
	}
	return mockserver.OK(mockserver.Object{name: items, "list_info": mockserver.Object{"page": number, "num_pages": pages, "num_results": total, "page_size": size}})
}
