package bulk

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// These lengths are in bytes, with letters decomposed as some file systems store them. Together
// they keep a name within 255.
const (
	longestID, longestName, longestAddress = 40, 48, 64

	longestLabel = longestID + longestName + longestAddress + 2
	longestTitle = 24
	tagLength    = 12
)

// document is one PDF of a row.
type document struct {
	part       string // what follows the row's part of the file's name; empty for the only signed file
	fileID     string
	auditTrail bool
}

func (r *TrackedRow) documents(auditTrail bool) []document {
	var docs []document
	for i, f := range r.record.Outcome.Files {
		title := safeName(strings.TrimSuffix(f.Name, ".pdf"), longestTitle)
		docs = append(docs, document{part: strings.TrimSuffix(fmt.Sprintf("_%d-%s", i+1, title), "-"), fileID: f.ID})
	}
	if docs == nil {
		docs = []document{{}}
	}
	if auditTrail {
		docs = append(docs, document{part: "_audit-trail", auditTrail: true})
	}
	return docs
}

// label is the part of a file's name that tells a person which row it is.
func (r *TrackedRow) label() string {
	var first Signer
	if len(r.Signers) > 0 {
		first = r.Signers[0]
	}
	if first.Name == first.Email { // some vendors fill a missing name with the address
		first.Name = ""
	}
	return safeName(safeName(r.ID, longestID)+"_"+safeName(first.Name, longestName)+"_"+safeName(first.Email, longestAddress), longestLabel)
}

// fileName ends the row's label with a tag that stands for its envelope. So a name is unique, whatever
// the case of its letters and whichever other rows or jobs the folder holds.
func (r *TrackedRow) fileName(doc document) string {
	label := cmp.Or(safeName(r.record.FileLabel, longestLabel), "signed")
	// Windows takes a name such as "nul.x" for a device.
	if stem, rest, dotted := strings.Cut(label, "."); dotted && isDevice(stem) {
		label = stem + "-" + rest
	}
	return label + "_" + fingerprint.Digest(r.key, r.EnvelopeID)[:tagLength] + doc.part + ".pdf"
}

func isDevice(stem string) bool {
	switch strings.TrimRight(strings.ToUpper(stem), "0123456789") {
	case "CON", "PRN", "AUX", "NUL", "COM", "LPT":
		return true
	}
	return false
}

// safeName keeps letters, digits and a few marks that are harmless on every system and in a shell. A run of
// other characters becomes a dash. The result has at most limit bytes, and starts with a letter or a digit.
func safeName(text string, limit int) string {
	var b strings.Builder
	var last rune
	size := 0
	for _, r := range norm.NFC.String(text) {
		alphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
		if !alphanumeric && !unicode.IsMark(r) && !strings.ContainsRune("._@+", r) {
			r = '-'
		}
		if !alphanumeric && (last == 0 || r == last) {
			continue
		}
		size += len(norm.NFD.String(string(r)))
		if size > limit {
			break
		}
		b.WriteRune(r)
		last = r
	}
	return strings.TrimRight(b.String(), "._-")
}
