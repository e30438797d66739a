// Package signkoi is the provider for SignKoi.
//
// The vendor documents its limits and little else, so the typed calls are Remind
// and Resend, and everything else goes through [signpace.Client.Do] with paths that
// start with /v1. Every write carries an idempotency key. The plan's limit (60, 300
// or 600 a minute) is learnt from the first reply.
package signkoi

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// Provider describes SignKoi. Its methods are for package signpace to call.
type Provider struct{}

var _ interface {
	signpace.Provider
	signpace.EnvelopeReminder
} = (*Provider)(nil)

// New returns the provider, to pass to [signpace.New].
func New() *Provider { return &Provider{} }

// Profile implements [signpace.Provider].
func (*Provider) Profile() (signpace.Profile, error) {
	return signpace.Profile{
		Name:    "signkoi",
		BaseURL: "https://signkoi.com/api",
		Limit:   60,
		Window:  time.Minute,
		Routes: []signpace.Route{
			{Pattern: "/{path...}", Keyed: true},
			{Pattern: "POST /v1/envelopes/{id}/remind", Bucket: "remind", Limit: 6, Window: time.Minute},
			{Pattern: "POST /v1/envelopes/{id}/recipients/{rid}/resend", Bucket: "resend", Limit: 10, Window: time.Minute},
			{Pattern: "POST /v1/webhooks/{id}/test", Bucket: "webhook test", Limit: 10, Window: time.Minute},
		},
	}, nil
}

// Classify implements [signpace.Provider].
func (*Provider) Classify(_ *http.Response, body []byte) signpace.Verdict { return wire.Classify(body) }

// RemindEnvelope implements [signpace.EnvelopeReminder].
func (*Provider) RemindEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return post(ctx, call, id, "/remind")
}

// ResendEnvelope implements [signpace.EnvelopeReminder].
func (*Provider) ResendEnvelope(ctx context.Context, call *signpace.Call, id, recipientID string) error {
	return post(ctx, call, id, "/recipients/"+url.PathEscape(recipientID)+"/resend")
}

func post(ctx context.Context, call *signpace.Call, id, action string) error {
	return call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/v1/envelopes/" + url.PathEscape(id) + action}, nil)
}
