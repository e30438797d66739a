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

type provider struct{}

var _ interface {
	signpace.EnvelopeReminder
	signpace.EnvelopeResender
} = (*provider)(nil)

// New returns the provider, to pass to [signpace.New].
func New() signpace.Provider { return &provider{} }

func (*provider) Profile() (signpace.Profile, error) {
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

func (*provider) Classify(_ *http.Response, body []byte) signpace.Verdict {
	// The vendor documents neither code. They are kept for compatibility.
	return wire.Classify(body, wire.Kinds{"daily-quota-exceeded": signpace.ErrQuotaExceeded, "not_complete": signpace.ErrNotReady})
}

func (*provider) RemindEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return post(ctx, call, id, "/remind")
}

func (*provider) ResendEnvelope(ctx context.Context, call *signpace.Call, id, recipientID string) error {
	return post(ctx, call, id, "/recipients/"+url.PathEscape(recipientID)+"/resend")
}

func post(ctx context.Context, call *signpace.Call, id, action string) error {
	return call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/v1/envelopes/" + url.PathEscape(id) + action}, nil)
}
