package dropboxsign

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/provider/internal/wire"
)

// This file is the format of what signpace keeps in an envelope's metadata. Envelopes carry it
// for ever, so later releases must keep reading it, and must never change the names or the hash.
const (
	// markName holds the format's version, the content's fingerprint and any flags, joined by colons.
	markName = "signpace"
	// hashName holds a hash of the key. It has only letters and digits, so a search takes it as one word.
	hashName      = "signpace_hash"
	keyName       = "signpace_key"
	referenceName = "signpace_reference" // left out if there is none

	markVersion = "1"
	inAppFlag   = "in_app"

	// ownEntries is how many of the vendor's 10 entries are left for the caller. A form takes some of them.
	ownEntries = 6
)

// mark is what signpace knows about an envelope from its metadata. It is zero for one that
// another program sent.
type mark struct {
	version, fingerprint string
	key, reference       string
	inApp                bool
}

func hashOf(key string) string { return fingerprint.Digest("dropboxsign", key) }

func (m mark) entries() wire.Object {
	head := markVersion + ":" + m.fingerprint
	if m.inApp {
		head += ":" + inAppFlag
	}
	entries := wire.Object{markName: head, hashName: hashOf(m.key), keyName: m.key}
	wire.Set(entries, referenceName, m.reference)
	return entries
}

func readMark(metadata map[string]wire.Text) mark {
	parts := strings.Split(string(metadata[markName]), ":")
	m := mark{version: parts[0], key: string(metadata[keyName]), reference: string(metadata[referenceName])}
	if m.version == markVersion && len(parts) > 1 {
		m.fingerprint, m.inApp = parts[1], slices.Contains(parts[2:], inAppFlag)
	}
	return m
}

// callersMetadata returns a copy of the metadata in extra, which may be any kind of map or struct.
func callersMetadata(extra wire.Object) (wire.Object, error) {
	var given map[string]json.RawMessage
	text, err := json.Marshal(extra["metadata"])
	if err != nil || json.Unmarshal(text, &given) != nil {
		return nil, wire.Invalid("Extra", "metadata must be a JSON object")
	}
	if len(given) > ownEntries {
		return nil, wire.Invalid("Extra", "metadata has room for %d entries beside those of signpace, not %d", ownEntries, len(given))
	}
	own := wire.Object{}
	for name, value := range given {
		if strings.HasPrefix(name, formName) {
			return nil, wire.Invalid("Extra", "%q is set by signpace", name)
		}
		own[name] = value
	}
	return own, wire.Reserved("Extra", own, markName, hashName, keyName, referenceName)
}
