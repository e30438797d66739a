package mockserver

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
)

// dropboxTerm is one condition of a search. field is empty for text to find anywhere.
type dropboxTerm struct {
	field, text string // text is in lower case
	word        bool   // the text is bare letters and digits, and must be a whole word
}

var (
	dropboxTermPattern = regexp.MustCompile(`^(?:(\w+):)?(?:"((?:[^"\\]|\\.)*)"|([^\s":*]+))(?: AND |$)`)
	dropboxEscape      = regexp.MustCompile(`\\(.)`)
)

// dropboxTerms reads the part of the vendor's search syntax that the mock has: words, quoted text
// and three fields, joined by AND.
func dropboxTerms(query string) (terms []dropboxTerm, valid bool) {
	for query != "" {
		match := dropboxTermPattern.FindStringSubmatch(query)
		if match == nil || !slices.Contains([]string{"", "from", "complete", "declined"}, match[1]) {
			return nil, false
		}
		text := strings.ToLower(dropboxEscape.ReplaceAllString(match[2], "$1") + match[3])
		query = query[len(match[0]):]
		if match[1] == "from" && text == "me" { // the mock's accounts receive no requests
			continue
		}
		terms = append(terms, dropboxTerm{match[1], text, match[1] == "" && match[3] != "" && !strings.ContainsFunc(text, dropboxSeparator)})
	}
	return terms, true
}

func dropboxSeparator(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }

func (sr *dropboxRequest) searchedText() string {
	texts := []string{sr.title, sr.subject, sr.message}
	for _, value := range sr.metadata {
		texts = append(texts, fmt.Sprint(value))
	}
	for _, r := range sr.recipients {
		texts = append(texts, r.email, r.name)
	}
	for _, f := range sr.files {
		texts = append(texts, f.name)
	}
	return strings.ToLower(strings.Join(texts, "\n"))
}

// index lists sr under each of its words, so that a search before every send does not make a
// test's time grow with the square of its sends.
func (d *dropbox) index(sr *dropboxRequest) {
	for word := range strings.FieldsFuncSeq(sr.searchedText(), dropboxSeparator) {
		list := d.byWord[word]
		at, found := slices.BinarySearchFunc(list, sr.number, func(other *dropboxRequest, number int) int { return other.number - number })
		if !found {
			d.byWord[word] = slices.Insert(list, at, sr)
		}
	}
}

func (t dropboxTerm) matches(sr *dropboxRequest) bool {
	switch t.field {
	case "complete":
		return t.text == strconv.FormatBool(sr.state == signed)
	case "declined":
		return t.text == strconv.FormatBool(sr.state == declined)
	case "from":
		return t.text == dropboxSender
	}
	return strings.Contains(sr.searchedText(), t.text)
}

func (d *dropbox) isListed(sr *dropboxRequest) bool {
	return sr.deleted.IsZero() || d.listsCancelled && sr.state == cancelled
}

func (d *dropbox) list(r *request) *reply {
	query := r.query.Get("query")
	terms, valid := dropboxTerms(query)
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
		lag := max(d.searchLag, d.cfg.SearchLag)
		matches = matches[:sort.Search(len(matches), func(i int) bool { return r.now.Sub(matches[i].created) < lag })]
	}
	if terms != nil {
		matches = slices.DeleteFunc(slices.Clone(matches), func(sr *dropboxRequest) bool {
			return !d.isListed(sr) || slices.ContainsFunc(terms, func(t dropboxTerm) bool { return !t.matches(sr) })
		})
	}
	return dropboxPage(d, r, "signature_requests", matches, d.describe)
}

// dropboxPage answers with one page, newest first.
func dropboxPage[T, Form any](d *dropbox, r *request, name string, oldestFirst []T, describe func(T) Form) *reply {
	number, _ := strconv.Atoi(cmp.Or(r.query.Get("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(r.query.Get("page_size"), "20"))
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
	return ok(object{name: items, "list_info": object{"page": number, "num_pages": pages, "num_results": total, "page_size": size}})
}
