package dropboxsign

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// textTag captures a tag's type, whether it is required, its owner, and its name and id if it has them.
var textTag = regexp.MustCompile(`^\[([\w-]+)\|(\w+)\|(signer\d+|sender)(?:\|([^\]|]*))?(?:\|([^\]|]*))?(?:\|[^\]]*)?\s*\]$`)

// tagType returns the word that starts f's tag, or "" if no tag is known to make such a field.
func tagType(f signpace.Field, merged bool) string {
	switch {
	case f.Type == signpace.FieldCheckbox, f.Type == signpace.FieldRadio:
		return ""
	case merged:
		return "text-merge"
	}
	return map[signpace.FieldType]string{
		signpace.FieldSignature: "sig", signpace.FieldInitials: "initial", signpace.FieldDate: "date", signpace.FieldText: "text",
	}[f.Type]
}

// addTag makes sure that the tag says what the field does, since the vendor reads only the tag.
// It notes in entry what the vendor calls the field.
func (l *layout) addTag(f signpace.Field, entry *question, merged bool, name string) error {
	kind, need, owner := tagType(f, merged), "req", "signer"+strconv.Itoa(entry.Signer+1)
	if f.Optional {
		need = "noreq"
	}
	if f.ReadOnly {
		owner = "sender"
	}
	match := textTag.FindStringSubmatch(f.Anchor)
	switch {
	case l.template:
		return wire.Unsupported(name, "Dropbox Sign reads no text tags in a new template; give a position")
	case kind == "":
		return wire.Unsupported(name, fmt.Sprintf("Dropbox Sign is not known to have a text tag for this %s field; give a position", f.Type))
	case match == nil:
		return wire.Unsupported(name, fmt.Sprintf("Dropbox Sign finds only its text tags, such as [%s|%s|%s]", kind, need, owner))
	case f.Width != 0 || f.Height != 0:
		return wire.Unsupported(name, "a text tag's field has the size of the tag, so leave out Width and Height")
	}
	tagName, id := strings.TrimSpace(match[4]), strings.TrimSpace(match[5])
	switch {
	case match[1] != kind:
		return wire.Invalid(name, "the tag is for a %s field, and this field needs a %s tag", match[1], kind)
	case match[3] != owner:
		return wire.Invalid(name, "the tag is for %s, and must be for %s", match[3], owner)
	case f.Type.TakesValue() && !f.ReadOnly && match[2] != need:
		return wire.Invalid(name, "the tag says %s, and Optional is %t, which needs %s", match[2], f.Optional, need)
	case merged && (tagName == "" || id == ""), f.Label != "" && id == "":
		return wire.Invalid(name, "the tag needs a name and an id, by which its value is found: [%s|%s|%s|name|id]", kind, need, owner)
	case f.Type.TakesValue() && l.tagIDs[id], merged && l.mergeNames[tagName]:
		return wire.Invalid(name, "another field's tag has the same name or id, so their values could not be told apart")
	}
	l.tagged = true
	if id != "" {
		entry.IDs, l.tagIDs[id] = []string{id}, true
	}
	if merged {
		entry.MergeNames, l.mergeNames[tagName] = []string{tagName}, true
	}
	return nil
}
