// Package route matches requests against the patterns of a profile or of WithRouteLimit.
package route

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Traits is what the matching patterns say about a request.
type Traits struct {
	Buckets  []string // the limits that apply besides the account's
	Tier     string   // the one of them that the plain headers describe, if any
	Exempt   bool     // the request spends no token
	Keyed    bool     // the server de-duplicates it by its Idempotency-Key
	ReadOnly bool     // it changes nothing on the server
}

// Table is a list of patterns. The zero value is empty.
type Table struct{ patterns []pattern }

type pattern struct {
	method   string // empty for any
	segments []string
	traits   Traits
}

// Add gives traits to the requests that match text, such as "POST /v1/envelopes/{id}/remind".
func (t *Table) Add(text string, traits Traits) error {
	method, path, hasMethod := strings.Cut(text, " ")
	if !hasMethod {
		method, path = "", text
	}
	if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, " ?") || method != strings.ToUpper(method) {
		return fmt.Errorf(`route %q: want a pattern such as "POST /v1/envelopes/{id}/remind"`, text)
	}
	t.patterns = append(t.patterns, pattern{method: method, segments: strings.Split(path[1:], "/"), traits: traits})
	return nil
}

// Match combines the traits of every pattern that matches. A safe method is always ReadOnly.
func (t *Table) Match(method, path string) Traits {
	all := Traits{ReadOnly: SafeMethod(method)}
	for i := range t.patterns {
		p := &t.patterns[i]
		if !p.matches(method, path) {
			continue
		}
		for _, bucket := range p.traits.Buckets {
			if !slices.Contains(all.Buckets, bucket) {
				all.Buckets = append(all.Buckets, bucket)
			}
		}
		all.Tier = cmp.Or(all.Tier, p.traits.Tier)
		all.Exempt = all.Exempt || p.traits.Exempt
		all.Keyed = all.Keyed || p.traits.Keyed
		all.ReadOnly = all.ReadOnly || p.traits.ReadOnly
	}
	all.Keyed = all.Keyed && !all.ReadOnly
	return all
}

func (p *pattern) matches(method, path string) bool {
	if p.method != "" && p.method != method {
		return false
	}
	rest, more := strings.TrimPrefix(path, "/"), true
	for _, want := range p.segments {
		if strings.HasSuffix(want, "...}") {
			return true
		}
		var got string
		got, rest, more = strings.Cut(rest, "/")
		if got != want && (got == "" || !strings.HasPrefix(want, "{")) {
			return false
		}
	}
	return !more
}

// SafeMethod reports whether HTTP defines method as one that changes nothing.
func SafeMethod(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}
