package signpace

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/signpace/signpace/internal/address"
)

// digest returns 32 hexadecimal digits that stand for parts.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// content is what a send's fingerprint covers. Vendors store fingerprints, so an
// entry must never be renamed, and a new one must be absent when it is not used.
type content map[string]string

func (c content) add(name, value string) {
	if value != "" {
		c[name] = value
	}
}

func (c content) addPerson(prefix, email, name string) {
	c.add(prefix+".email", address.Fold(email))
	c.add(prefix+".name", name)
}

func (c content) addExtra(name, field string, extra map[string]any) error {
	if len(extra) == 0 {
		return nil
	}
	encoded, err := json.Marshal(extra)
	if err != nil {
		return &Error{Kind: ErrInvalidRequest, Field: field, Err: err}
	}
	c[name] = string(encoded)
	return nil
}

func (c content) fingerprint() string {
	sorted, _ := json.Marshal(c) // a map of strings always encodes
	return digest(string(sorted))
}
