package documenso

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// GetSigningLink implements [signpace.SigningLinkGetter]. The link lasts until the recipient's ExpiresAt.
func (*provider) GetSigningLink(ctx context.Context, call *signpace.Call, id, recipientID string) (*signpace.SigningLink, error) {
	env, err := getEnvelope(ctx, call, id)
	if err != nil {
		return nil, err
	}
	addLinks(call, env)
	r, err := wire.AwaitedRecipient(env, recipientID)
	if err != nil {
		return nil, err
	}
	return wire.Link(r.SigningURL, r.ExpiresAt)
}

// addLinks makes the links that a reply lacks from its tokens. Only the replies that can mail have
// links, and asking for one of those would renew the expiry.
func addLinks(call *signpace.Call, env *signpace.Envelope) {
	var reply wire.Kept[envelope]
	_ = json.Unmarshal(env.Raw, &reply) // env was made from it
	tokens := map[string]string{}
	for _, r := range reply.Value.Recipients {
		tokens[strconv.Itoa(r.ID)] = r.Token
	}
	site := strings.TrimSuffix(strings.TrimSuffix(call.BaseURL(), "-beta"), "/api/v2")
	for i := range env.Recipients {
		if r := &env.Recipients[i]; r.SigningURL == "" && tokens[r.ID] != "" {
			r.SigningURL = site + "/sign/" + url.PathEscape(tokens[r.ID])
		}
	}
}
