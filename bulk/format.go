package bulk

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/address"
)

// This file is the journal's format: what is stored, and how rows are named in it.

// formatVersion is that of the journal, its keys and its fingerprints. Raise it for
// any change that an earlier release would misread, and keep reading the earlier ones.
const formatVersion = 1

const (
	jobBucket  = "job"
	headerKey  = "header"
	rowsBucket = "rows"
)

// header ties a journal to one job.
type header struct {
	Version  int    `json:"version"`
	Name     string `json:"name"`
	Server   string `json:"server"`
	Content  string `json:"content"`
	Identity string `json:"identity,omitempty"` // "id" or "address", from the first row
}

// record is one row, stored under its idempotency key.
type record struct {
	Status      Status `json:"status"`
	Fingerprint string `json:"row"`
	Envelope    string `json:"envelope,omitempty"`
	Reason      string `json:"reason,omitempty"`
	Since       int64  `json:"since,omitempty"`   // when an unknown row's key was first used, in Unix seconds
	Resends     int    `json:"resends,omitempty"` // each has a key of its own
	Mail        string `json:"mail,omitempty"`
	Conflict    bool   `json:"conflict,omitempty"` // the vendor knows its key with other content
}

// The values of record.Mail, which is empty once there is nothing left to check.
const (
	mailUnchecked = "unchecked"
	mailDropped   = "dropped"
)

func identify(row Row) (kind, identity string) {
	if id := address.Fold(row.ID); id != "" {
		return "id", id
	}
	var addresses []string
	for _, s := range row.Signers {
		addresses = append(addresses, address.Fold(s.Email))
	}
	slices.Sort(addresses)
	return "address", strings.Join(addresses, "\n")
}

func fingerprint(row Row) string {
	var parts []string
	for _, s := range row.Signers {
		parts = append(parts, "signer", address.Fold(s.Email), s.Name, s.Slot)
	}
	for _, label := range slices.Sorted(maps.Keys(row.Values)) {
		parts = append(parts, "value", label, row.Values[label])
	}
	return digestOf(parts...).String()[:16]
}

type digest [16]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func digestOf(parts ...string) digest {
	var text []byte
	for _, part := range parts {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	return digest(sum[:16])
}
