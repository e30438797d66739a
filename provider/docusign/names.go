package docusign

import (
	"fmt"
	"regexp"
	"strings"
)

// maxLabel leaves room for a suffix within the 500 characters of a tab's label.
const maxLabel = 480

// nameSuffix matches what tabNames adds to a label. Envelopes and templates keep it for ever.
var nameSuffix = regexp.MustCompile(` ?\{signpace \d+\}$`)

// tabNames gives each tab of an envelope a name of its own, because Docusign copies a value between
// tabs that have the same kind and name.
type tabNames map[string]int

// next returns label itself the first time, and label with a numbered suffix after that.
func (used tabNames) next(list, label string) string {
	key := list + " " + strings.ToLower(label)
	used[key]++
	if used[key] == 1 && label != "" && !nameSuffix.MatchString(label) {
		return label
	}
	return strings.TrimSpace(fmt.Sprintf("%s {signpace %d}", label, used[key]))
}

// labelOf returns the label that a tab's name was made from.
func labelOf(name string) string { return nameSuffix.ReplaceAllString(name, "") }
