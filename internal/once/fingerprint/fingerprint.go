// Package fingerprint identifies the content of a send, so that a repeated idempotency key
// can be told from a key that is reused for something else.
//
// Vendors store fingerprints, so the same content must give the same one in every release.
package fingerprint

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/signpace/signpace/internal/text/address"
)

// Digest returns 32 hexadecimal digits that stand for parts.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// Content is what a fingerprint covers. Never rename an entry, and leave a new one out
// when it is not used: either would change the fingerprints that vendors have stored.
type Content map[string]string

// Add adds an entry, unless its value is empty.
func (c Content) Add(name, value string) {
	if value != "" {
		c[name] = value
	}
}

// AddPerson adds an address, in any case, and a name.
func (c Content) AddPerson(prefix, email, name string) {
	c.Add(prefix+".email", address.Fold(email))
	c.Add(prefix+".name", name)
}

// AddJSON adds a caller's own fields. It fails if they can't be encoded.
func (c Content) AddJSON(name string, fields map[string]any) error {
	if len(fields) == 0 {
		return nil
	}
	encoded, err := json.Marshal(fields)
	c.Add(name, string(encoded))
	return err
}

// Sum returns the fingerprint.
func (c Content) Sum() string {
	sorted, _ := json.Marshal(c) // a map of strings always encodes
	return Digest(string(sorted))
}
