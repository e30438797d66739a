// Package account holds the state that all the calls on one budget share.
package account

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/signpace/signpace/internal/pace/pacer"
)

// Account is the state of one credential at one origin.
type Account struct {
	Name    string // its ID
	Pacer   *pacer.Pacer
	Retries RetryBudget
	Served  atomic.Uint64 // counts the requests that have succeeded

	// A Store shares none of these.
	Unavailable Unavailability
	HeldIDs     Cooldowns[Use] // that the server has refused over a limit of their own
}

// Use is the requests with one method on one id.
type Use struct{ Method, ID string }

// Names are what an account is known by.
type Names struct {
	ID ID
	// Former, unless zero, is the ID under which an earlier release stored the ledger.
	Former ID
}

// String is the name under which a store keeps the account's ledger.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// ID stands for an origin and its credentials without revealing them. It names the ledger in
// a store, so it must be the same in every release.
type ID [sha256.Size]byte

// Identify returns the ID of credentials at origin.
func Identify(origin *url.URL, credentials ...string) ID {
	text := make([]byte, 0, 256)
	text = append(append(append(text, origin.Scheme...), "://"...), origin.Host...)
	for _, credential := range credentials {
		text = append(append(text, 0), credential...)
	}
	return sha256.Sum256(text)
}

// IdentifyRequest returns the ID of the credentials that req carries in its headers and
// its query. It leaves out the parts that change on each call, such as a nonce.
// It is the ID that a Client has for the same key, so a bearer token counts without its scheme,
// and so does a user name that has no password.
func IdentifyRequest(req *http.Request) Names {
	whole := make([]string, 0, 4) // header values, as they are
	var identities []string       // parameters, as name=value
	hasHeader := false
	for _, name := range [...]string{"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Api-Token", "X-Auth-Token", "Private-Token"} {
		for _, value := range req.Header[name] {
			hasHeader = true
			if name == "Authorization" && mayChange(value) {
				identities = appendFromAuthorization(identities, value)
			} else {
				whole = append(whole, value)
			}
		}
	}
	identities = appendFromQuery(identities, req.URL.RawQuery, credential)
	if !hasHeader && len(identities) == 0 {
		identities = appendFromQuery(identities, req.URL.RawQuery, ambiguous)
	}
	slices.Sort(identities) // a signer may write them in any order
	names := Names{ID: Identify(req.URL, append(whole, slices.Compact(identities)...)...)}
	if len(whole) != 1 || len(identities) > 0 {
		return names
	}
	if token, isBearer := strings.CutPrefix(whole[0], "Bearer "); isBearer {
		return Names{ID: Identify(req.URL, token), Former: names.ID}
	}
	if user, password, isBasic := req.BasicAuth(); isBasic && password == "" {
		return Names{ID: Identify(req.URL, user), Former: names.ID}
	}
	return names
}
