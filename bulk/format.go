package bulk

import (
	"maps"
	"slices"

	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/internal/text/address"
)

// This file is how a row appears in the journal. What it derives from a row must be the same in every release.

func who(row Row) journal.Who {
	w := journal.Who{Line: row.Line, ID: row.ID}
	for _, s := range row.Signers {
		w.Signers = append(w.Signers, journal.Signer{Email: s.Email, Name: s.Name})
	}
	return w
}

// fingerprintOf leaves out what a row does not have, so that a new field changes no earlier row's.
// files stands for the content of the row's own files.
func fingerprintOf(row Row, files string) string {
	var parts []string
	for _, s := range row.Signers {
		parts = append(parts, "signer", address.Fold(s.Email), s.Name, s.Slot)
	}
	for _, label := range slices.Sorted(maps.Keys(row.Values)) {
		parts = append(parts, "value", label, row.Values[label])
	}
	for _, own := range [][2]string{{"files", files}, {"subject", row.Subject}, {"message", row.Message}} {
		if own[1] != "" {
			parts = append(parts, own[0], own[1])
		}
	}
	for _, cc := range row.CC {
		parts = append(parts, "cc", address.Fold(cc))
	}
	return fingerprint.Digest(parts...)[:16]
}
