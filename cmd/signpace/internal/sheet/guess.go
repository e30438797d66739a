package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file finds the signer in a sheet whose titles are not plainly "email" and "name".

// person matches the words that exports use for the one who signs. "Manager" is not among them.
const person = `(?:recipient|signer|signatory|employee|candidate|participant|staff|contact)`

var (
	ownEmail  = regexp.MustCompile(`^(?:` + person + `|customer|client|user)?(?:work|business|primary|personal)?e?mail(?:address)?$`)
	wholeName = regexp.MustCompile(`^` + person + `(?:full)?name$`)
	firstName = regexp.MustCompile(`^` + person + `?(?:first|given|fore)names?$`)
	lastName  = regexp.MustCompile(`^` + person + `?(?:last|family|sur)name$`)
)

func emailLike(c column) bool {
	return !strings.Contains(c.folded, "@") && (strings.Contains(c.folded, "email") || isOwnEmail(c))
}

// guessEmail takes the only column that may hold addresses, if it is plainly the signer's own.
func (h *header) guessEmail(used map[int]bool) (pattern, error) {
	found := h.where(emailLike)
	if spare := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return used[i] && !isOwnEmail(h.columns[i]) }); len(spare) > 0 {
		found = spare // "Manager email" is no rival once --cc has it
	}
	if len(found) == 1 && isOwnEmail(h.columns[found[0]]) {
		return h.cell(found[0]), nil
	}
	return nil, fmt.Errorf("it is unclear which column has the signer's address; pass %s", h.choices("email", found))
}

func (h *header) choices(target string, columns []int) string {
	var flags []string
	for _, i := range columns[:min(len(columns), 10)] {
		flags = append(flags, columnFlag(target, h.columns[i].title))
	}
	return strings.Join(flags, " or ")
}

// guessName finds the first signer's name. A name is optional, so where it is
// unclear there is advice for the user, and no error.
func (h *header) guessName(address pattern) (guess pattern, advice string) {
	matching := func(title *regexp.Regexp) []int {
		return h.where(func(c column) bool { return title.MatchString(c.folded) })
	}
	if titles := address.titles(); len(titles) == 1 { // "Client email" goes with "Client name"
		owner, _, _ := strings.Cut(fold(titles[0]), "email")
		if found := h.where(func(c column) bool { return c.kind == other && c.folded == owner+"name" }); len(found) == 1 {
			return h.cell(found[0]), ""
		}
	}
	whole, first, last := matching(wholeName), matching(firstName), matching(lastName)
	switch {
	case len(whole) == 0 && len(first) == 1 && len(last) == 1:
		return slices.Concat(h.cell(first[0]), pattern{{text: " "}}, h.cell(last[0])), ""
	case len(whole) == 1 && len(first)+len(last) == 0:
		return h.cell(whole[0]), ""
	}
	if found := h.where(func(c column) bool { return c.kind == other && strings.HasSuffix(c.folded, "name") }); len(found) > 0 {
		return nil, fmt.Sprintf("It is unclear which column has the signer's name, so none is sent. To send one, pass %s.", h.choices("name", found))
	}
	return nil, ""
}

func isOwnEmail(c column) bool { return ownEmail.MatchString(c.folded) }
