package documenso

import (
	"context"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// onceSender is Documenso's steps for package once.
type onceSender struct {
	call      *signpace.Call
	settle    time.Duration
	leases    *once.Leases
	folder    string // a search covers one folder
	reference string
	meta      meta // the draft's, which the reply to distribute leaves out

	// create makes the draft and returns its id.
	create func(ctx context.Context, externalID string) (string, error)
	// complete checks the draft, and brings its fields to their final state.
	complete func(ctx context.Context, id string) error
}

// send takes the envelope from nothing to distributed. Without its searches, that takes the given
// number of requests.
func (s *onceSender) send(ctx context.Context, requests int) (*signpace.Envelope, error) {
	key, _ := s.call.ClaimIdempotencyKey()
	external := externalID{key: key, fingerprint: s.call.Fingerprint(), reference: s.reference}
	if _, err := external.encode(); err != nil {
		return nil, err
	}
	env, err := once.SendDraft(ctx, s.call, once.Drafts{
		Settle: s.settle, Leases: s.leases, Requests: requests, Search: s.search, Send: s.distribute,
		SearchFirst: true, // a draft counts against the plan, even if it is removed
		Create: func(ctx context.Context, lease once.Lease) (string, error) {
			external.lease = lease
			text, err := external.encode()
			if err != nil {
				return "", err
			}
			return s.create(ctx, text)
		},
		Get:    func(ctx context.Context, id string) (*signpace.Envelope, error) { return getEnvelope(ctx, s.call, id) },
		Remove: func(ctx context.Context, id string) error { return post(ctx, s.call, "delete", target{id}, nil) },
	})
	if err != nil {
		return nil, err
	}
	env.Reference = s.reference
	addLinks(s.call, env)
	return env, nil
}

// mostSearchPages is far more than one key can fill.
const mostSearchPages = 10

func (s *onceSender) search(ctx context.Context) ([]once.Match, error) {
	key, _ := s.call.ClaimIdempotencyKey()
	query := url.Values{"type": {"DOCUMENT"}, "query": {escapeSearch(externalIDPrefix + key + ":")}}
	if s.folder != "" {
		query.Set("folderId", s.folder)
	}
	var matches []once.Match
	for number := 1; number <= mostSearchPages; number++ {
		page, err := fetchPage(ctx, s.call, query, number)
		if err != nil {
			return nil, err
		}
		for _, found := range page.Data {
			// The server matches substrings in any case, also in titles and names.
			if theirs := parseExternalID(found.Value.ExternalID); theirs.key == key {
				matches = append(matches, once.Match{Envelope: toEnvelope(found), Fingerprint: theirs.fingerprint, Lease: theirs.lease})
			}
		}
		if !page.more(number) {
			return matches, nil
		}
	}
	return nil, &signpace.Error{Message: "the search for the key has too many results to show whether the key was used"}
}

func (s *onceSender) distribute(ctx context.Context, id string) (*signpace.Envelope, error) {
	if err := s.complete(ctx, id); err != nil {
		return nil, err
	}
	var reply wire.Kept[envelope]
	if err := post(ctx, s.call, "distribute", target{id}, &reply); err != nil {
		return nil, err
	}
	if reply.Value.ID == "" {
		return nil, wire.NoID(true)
	}
	reply.Value.Status, reply.Value.Meta = "PENDING", s.meta // the reply has neither
	return toEnvelope(reply), nil
}
