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

type provider struct{}

var _ interface {
	signpace.EnvelopeSender
	signpace.EnvelopeGetter
	signpace.SigningLinkGetter
	signpace.EnvelopeReminder
	signpace.EnvelopeResender
	signpace.EnvelopeCanceller
	signpace.EnvelopeDownloader
	signpace.AuditTrailDownloader
	signpace.TemplateSender
	signpace.WebhookVerifier
} = (*provider)(nil)

// New returns the provider, to pass to [signpace.New].
func New() signpace.Provider { return &provider{} }

func (*provider) Profile() (signpace.Profile, error) {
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
		DefaultSlot: defaultRole,
		MaxFileSize: 25 << 20, // the larger reading of the vendor's "25 MB"
	}, nil
}

func (*provider) Classify(resp *http.Response, body []byte) signpace.Verdict {
	verdict := wire.Classify(body, wire.Kinds{
		"not_complete":         signpace.ErrNotReady,
		"daily-quota-exceeded": signpace.ErrQuotaExceeded, // not documented by the vendor; kept for compatibility
	})
	if resp.StatusCode == http.StatusPaymentRequired { // the monthly cap, or a plan without the API
		verdict.Kind = signpace.ErrQuotaExceeded
	}
	return verdict
}
