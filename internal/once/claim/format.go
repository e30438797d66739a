package claim

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// formatVersion must rise with any change that an earlier release would misread. Later
// releases must keep reading the earlier versions.
const formatVersion = 1

// Name returns the name under which a store keeps the claim on an account's idempotency key.
func Name(account, key string) string { return "claim:" + fingerprint.Digest(account, key) }

// Step is how far a send has got.
type Step string

// The steps. A store holds their values.
const (
	Drafting Step = "drafting" // nobody has been mailed
	Mailing  Step = "mailing"  // a request that can mail may be running
	Sent     Step = "sent"
)

// record is a claim as it is stored. Its times are on the store's clock.
type record struct {
	Version     int       `json:"version"`
	Fingerprint string    `json:"fingerprint"`
	Step        Step      `json:"step"`
	EnvelopeID  string    `json:"envelope,omitempty"`
	Holder      string    `json:"holder,omitempty"` // random for each call; empty once it has ended
	Since       time.Time `json:"since"`

	writer string // in memory only: the call that wrote it, even if that has ended
}

// decode takes a damaged value for a send of unknown content that may have mailed long ago. The
// vendor's own search then decides.
func decode(value []byte) (record, error) {
	var r record
	err := json.Unmarshal(value, &r)
	if r.Version > formatVersion {
		return record{}, fmt.Errorf("a stored claim has format %d and this release reads %d: upgrade signpace", r.Version, formatVersion)
	}
	if len(value) > 0 && (err != nil || r.Version < 1 || !slices.Contains([]Step{Drafting, Mailing, Sent}, r.Step)) {
		r = record{Step: Mailing}
	}
	return r, nil
}

func (r record) encode() ([]byte, error) {
	r.Version, r.Since = formatVersion, r.Since.UTC()
	return json.Marshal(r)
}
