package docusign

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// marks is what signpace keeps in an envelope's hidden custom fields. Envelopes carry these for
// ever, so a later format may add fields but must not rename one or change what it means.
type marks struct {
	keyID                       string // the key's digest, by which the envelope is found
	key, fingerprint            string
	reference, title, returnURL string
	inApp                       bool
	lease                       once.Lease
}

const (
	markPrefix = "signpace_"
	keyIDField = markPrefix + "id"
	inAppField = markPrefix + "in_app"
	// leaseField is new in format 2, which is written only for a draft with a longer lease than usual.
	leaseField = markPrefix + "lease"

	maxFieldValue = 100
)

type customFields struct {
	Text []customField `json:"textCustomFields"`
}

type customField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Show  string `json:"show"`
}

type markedText struct {
	name  string
	value *string
}

// texts lists the marks that are spread over numbered fields: signpace_key_1, signpace_key_2 and so on.
func (m *marks) texts() []markedText {
	return []markedText{{"key", &m.key}, {"fingerprint", &m.fingerprint}, {"reference", &m.reference}, {"title", &m.title}, {"return_url", &m.returnURL}}
}

func (t markedText) field(index int) string { return markPrefix + t.name + "_" + strconv.Itoa(index+1) }

func (m marks) encode() []customField {
	fields := []customField{{markPrefix + "version", "1", "false"}, {keyIDField, m.keyID, "false"}}
	if m.lease != 0 {
		fields[0].Value = "2"
		fields = append(fields, customField{leaseField, m.lease.String(), "false"})
	}
	for _, text := range m.texts() {
		for i, piece := range split(*text.value, maxFieldValue) {
			fields = append(fields, customField{text.field(i), piece, "false"})
		}
	}
	if m.inApp {
		fields = append(fields, customField{inAppField, "true", "false"})
	}
	return fields
}

func (c customFields) marks() marks {
	values := map[string]string{}
	for _, f := range c.Text {
		values[f.Name] = f.Value
	}
	m := marks{keyID: values[keyIDField], inApp: values[inAppField] == "true", lease: once.ParseLease(values[leaseField])}
	for _, text := range m.texts() {
		for i := 0; values[text.field(i)] != ""; i++ {
			*text.value += values[text.field(i)]
		}
	}
	return m
}

// guid derives an id from text. It has no character that a search could take for a wildcard.
func guid(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// split cuts text into pieces of at most the given length. It avoids a cut beside a space, which
// would be lost if the server trimmed the piece.
func split(text string, most int) []string {
	var pieces []string
	for text != "" {
		piece := wire.Clip(text, most)
		for shorter := piece; shorter != ""; shorter = wire.Clip(shorter, wire.Length(shorter)-1) {
			rest := text[len(shorter):]
			spaceAtCut := strings.TrimRightFunc(shorter, unicode.IsSpace) != shorter || strings.TrimLeftFunc(rest, unicode.IsSpace) != rest
			if rest == "" || !spaceAtCut {
				piece = shorter
				break
			}
		}
		pieces, text = append(pieces, piece), text[len(piece):]
	}
	return pieces
}
