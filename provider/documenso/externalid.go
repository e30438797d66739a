package documenso

import (
	"strings"

	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// externalID is what signpace keeps in an envelope's externalId.
//
// Format 1 is "sp:<key>:<fingerprint>". Format 2 adds ";<reference>", and is written only where there
// is a reference. The key may hold any character and ends at the last colon, so the reference's are escaped.
// Format 3 adds "~<seconds>" to the fingerprint, and is written only for a draft with a longer lease than usual.
type externalID struct {
	key, fingerprint, reference string
	lease                       once.Lease
}

const (
	externalIDPrefix = "sp:"
	maxExternalID    = 255
)

func (id externalID) encode() (string, error) {
	text := externalIDPrefix + id.key + ":" + id.fingerprint
	if id.lease != 0 {
		text += "~" + id.lease.String()
	}
	if id.reference != "" {
		text += ";" + strings.NewReplacer("%", "%25", ":", "%3A").Replace(id.reference)
	}
	if over := wire.Length(text) - maxExternalID; over > 0 {
		return "", wire.Invalid("Reference", "Documenso keeps it in one field with the idempotency key, and together they are %d characters too long", over)
	}
	return text, nil
}

// parseExternalID returns the zero value for an envelope that signpace did not send.
func parseExternalID(text string) externalID {
	rest, ours := strings.CutPrefix(text, externalIDPrefix)
	end := strings.LastIndexByte(rest, ':')
	if !ours || end <= 0 {
		return externalID{}
	}
	fingerprint, reference, _ := strings.Cut(rest[end+1:], ";")
	fingerprint, lease, _ := strings.Cut(fingerprint, "~")
	return externalID{key: rest[:end], lease: once.ParseLease(lease), fingerprint: fingerprint, reference: strings.NewReplacer("%25", "%", "%3A", ":").Replace(reference)}
}
