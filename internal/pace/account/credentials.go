package account

import (
	"iter"
	"net/url"
	"strings"
)

// kind is what a parameter's name says about its value.
type kind int

const (
	other      kind = iota
	signature       // changes on each call
	identity        // names the caller in an Authorization header, but anything at all in a query
	ambiguous       // often a credential in a query, but may be a cursor or an object's key
	credential      // a credential anywhere
)

// kindOf ignores case, hyphens and underscores.
func kindOf(name string) kind {
	var buf [24]byte // longer than any name below
	if len(name) > len(buf) {
		return other
	}
	folded := buf[:0]
	for i := range len(name) {
		if name[i] != '-' && name[i] != '_' {
			folded = append(folded, name[i]|('a'-'A'))
		}
	}
	switch string(folded) {
	case "accesstoken", "apikey", "apitoken", "authtoken", "authkey", "privatetoken", "accesskey", "accesskeyid",
		"subscriptionkey", "consumerkey", "oauthtoken", "oauthconsumerkey", "oauth2accesstoken",
		"awsaccesskeyid", "xamzcredential", "xgoogcredential":
		return credential
	case "key", "token", "auth", "appid", "appkey":
		return ambiguous
	case "id", "keyid", "clientid", "clienttoken", "credential", "user", "username", "email":
		return identity
	case "signature", "sig", "mac", "hmac":
		return signature
	}
	return other
}

// appendIdentity adds a parameter in one form, whether it came in a header or in the query.
func appendIdentity(identities []string, name, value string) []string {
	if value == "" {
		return identities
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		value = decoded
	}
	name = strings.ToLower(name)
	if strings.HasSuffix(name, "credential") { // KEY/DATE/REGION/SERVICE, and the date changes
		value, _, _ = strings.Cut(value, "/")
	}
	return append(identities, name+"="+value)
}

// appendFromQuery adds the query's parameters of one kind.
func appendFromQuery(identities []string, query string, want kind) []string {
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); kindOf(name) == want {
			identities = appendIdentity(identities, name, value)
		}
	}
	return identities
}

// mayChange reports whether an Authorization value has parameters that may differ
// from call to call. An unknown one among several is taken to, since merging two
// accounts is safe and splitting one is not. One that stands alone must be the secret.
func mayChange(authorization string) bool {
	var all, unknown int
	for name := range parameters(authorization) {
		all++
		switch kindOf(name) {
		case signature:
			return true
		case other:
			unknown++
		}
	}
	return all > 1 && unknown > 0
}

// appendFromAuthorization adds the parameters that say who is calling.
func appendFromAuthorization(identities []string, authorization string) []string {
	for name, value := range parameters(authorization) {
		if kindOf(name) >= identity {
			identities = appendIdentity(identities, name, value)
		}
	}
	return identities
}

// parameters yields the names and values of `Scheme k=v, k="v"`.
func parameters(authorization string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		scheme, rest, _ := strings.Cut(authorization, " ")
		if strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Basic") {
			return // opaque, whatever it looks like
		}
		for rest != "" {
			var pair string
			pair, rest = nextPair(rest)
			name, value, ok := strings.Cut(pair, "=")
			if ok && !yield(name, strings.Trim(value, `"`)) {
				return
			}
		}
	}
}

// nextPair cuts s at the first separator that is outside quotes.
func nextPair(s string) (pair, rest string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case quoted && s[i] == '\\':
			i++
		case !quoted && strings.IndexByte(",;& \t", s[i]) >= 0:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}
