package testkit

import (
	"bytes"
	"context"
	"net/http"
	"net/url"

	"github.com/signpace/signpace"
)

// OwnProvider is written as a user would write one, with the public API alone.
type OwnProvider struct{}

// Profile implements signpace.Provider.
func (OwnProvider) Profile() (signpace.Profile, error) {
	return signpace.Profile{Name: "own", AuthHeader: "X-API-Key"}, nil
}

// Classify implements signpace.Provider.
func (OwnProvider) Classify(_ *http.Response, body []byte) signpace.Verdict {
	if bytes.Contains(body, []byte("HOURLY_LIMIT")) {
		return signpace.Verdict{Kind: signpace.ErrRateLimited}
	}
	return signpace.Verdict{}
}

// GetEnvelope implements signpace.EnvelopeGetter.
func (OwnProvider) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	var env signpace.Envelope
	return &env, call.Do(ctx, signpace.Request{Path: "/things/" + url.PathEscape(id)}, &env)
}
