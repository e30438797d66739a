// Package vendors lists the vendors that signpace ships with. The command, package
// signpacetest and the conformance suite all read this list.
package vendors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

// Vendor ties a provider to its mocks, and holds what the command needs to know about it.
type Vendor struct {
	Name     string // the value of --provider, and the name in the provider's profile
	Provider signpace.Provider
	// ForMock, unless nil, replaces Provider against a mock. It has stand-ins for the settings that
	// some operations need from the user's account.
	ForMock signpace.Provider
	// InTestMode is the provider for "--test-mode", or nil if the vendor has no such mode.
	InTestMode signpace.Provider
	// OAuthServer describes the consent flow at an address, or is nil if the vendor has none.
	OAuthServer func(authURL string) signpace.OAuthServer
	// Mocks has one model for each variant of the vendor's server. The conformance suite
	// runs against all of them.
	Mocks []mockserver.Model

	// ProbePath is a harmless GET that shows the key's limits. If the vendor documents
	// none, it is a path that probably gives a 404 with the limit headers.
	ProbePath string
	// ProbeBeforePlan makes "signpace bulk" request ProbePath before it estimates a job's
	// time. Set it if the real limit is often far from the profile's.
	ProbeBeforePlan bool
	// These are the requests that one row of a bulk job takes, or zero if the provider
	// can't send that kind of row. A template's row is taken to have values.
	RequestsPerFileRow, RequestsPerTemplateRow int
	// DefaultSignature says where a signer with no fields signs, after the words "Signer 1 signs".
	DefaultSignature string
	// AddsSignature says that DefaultSignature also holds in an envelope that has other fields.
	AddsSignature bool
	// CorrectionMayNotMail says that the vendor is not known to invite a corrected address.
	CorrectionMayNotMail bool
	// CorrectionMayKeepLink says that the vendor does not promise to end a corrected signer's old link.
	CorrectionMayKeepLink bool
	// Quota is the allowance that "signpace mock --quota" sets, or empty if there is none.
	Quota Quota
}

// MockProvider returns the provider to use against the vendor's mocks.
func (v Vendor) MockProvider() signpace.Provider { return cmp.Or(v.ForMock, v.Provider) }

// Quota names what an account's allowance counts.
type Quota string

// The kinds of quota.
const (
	QuotaOfCalls     Quota = "calls"
	QuotaOfEnvelopes Quota = "envelopes"
)

// List is a list of vendors.
type List []Vendor

// Where returns the vendors for which keep is true.
func (l List) Where(keep func(Vendor) bool) List {
	return slices.DeleteFunc(slices.Clone(l), func(v Vendor) bool { return !keep(v) })
}

// Names returns the vendors' names, sorted.
func (l List) Names() []string {
	var names []string
	for _, v := range l {
		names = append(names, v.Name)
	}
	slices.Sort(names)
	return names
}

// Find returns the vendor with the given name.
func (l List) Find(name string) (v Vendor, found bool) {
	i := slices.IndexFunc(l, func(v Vendor) bool { return v.Name == name })
	if i < 0 {
		return Vendor{}, false
	}
	return l[i], true
}

// MockNames returns the names of all the vendors' mocks, in the list's order.
func (l List) MockNames() []string {
	var names []string
	for _, v := range l {
		for _, model := range v.Mocks {
			names = append(names, model.Name)
		}
	}
	return names
}

// FindMock returns the mock with the given name, and the vendor that it fakes.
func (l List) FindMock(name string) (Vendor, mockserver.Model, error) {
	for _, v := range l {
		for _, model := range v.Mocks {
			if model.Name == name {
				return v, model, nil
			}
		}
	}
	return Vendor{}, mockserver.Model{}, fmt.Errorf("there is no mock of %q, only of %s", name, strings.Join(l.MockNames(), ", "))
}
