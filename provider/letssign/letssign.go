// Package letssign is the provider for letssign.now.
//
// An envelope is one of the vendor's documents, and a recipient one of its signing
// requests. Paths for [signpace.Client.Do] start with /v1. Everything here follows
// the vendor's pages and has not been tried against the live service;
// docs/providers.md says how sure each operation is.
package letssign

import (
	"net/http"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// Provider describes letssign.now. Its methods are for package signpace to call.
type Provider struct{}

var _ interface {
	signpace.Provider
	signpace.EnvelopeSender
	signpace.EnvelopeGetter
	signpace.EnvelopeReminder
	signpace.EnvelopeCanceller
	signpace.EnvelopeDownloader
	signpace.TemplateSender
	signpace.WebhookVerifier
} = (*Provider)(nil)

// New returns the provider, to pass to [signpace.New].
func New() *Provider { return &Provider{} }

// Profile implements [signpace.Provider].
func (*Provider) Profile() (signpace.Profile, error) {
	return signpace.Profile{
		Name:    "letssign",
		BaseURL: "https://api.letssign.now",
		Limit:   60,
		Window:  time.Minute,
		Refill:  signpace.RefillFixed,
		Routes: []signpace.Route{
			{Pattern: "GET /v1/me", Exempt: true},
			{Pattern: "POST /v1/signing-requests", Keyed: true},
			{Pattern: "POST /v1/signing-requests/{id}/remind", Keyed: true},
			{Pattern: "POST /v1/signing-requests/{id}/withdraw", Keyed: true},
		},
		MaxFileSize: 25 << 20,       // the larger reading of the vendor's "25 MB"
		KeyLifetime: 24 * time.Hour, // an assumption: the vendor's figure is not known
	}, nil
}

// Classify implements [signpace.Provider].
func (*Provider) Classify(resp *http.Response, body []byte) signpace.Verdict {
	verdict := wire.Classify(body)
	if resp.StatusCode == http.StatusPaymentRequired { // the monthly cap, or a plan without the API
		verdict.Kind = signpace.ErrQuotaExceeded
	}
	return verdict
}
