package docusign

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// sender is Docusign's steps for package once.
type sender struct {
	call *signpace.Call
	// create makes the draft, by calling post.
	create func(ctx context.Context, lease once.Lease) error
	// finish, unless nil, checks and completes the draft's recipients before it is sent.
	finish func(ctx context.Context, draft *envelope) error
	// needsTabs says that finish checks the recipients' tabs too, which no search shows.
	needsTabs bool

	// draft is the call's own draft. Until a search shows it, it has only what its request defined.
	draft wire.Kept[envelope]
	// unfit says why Docusign has left a document or a recipient out of the draft, if it has.
	unfit error
}

// run takes the envelope from nothing to sent. Without its search, that takes the given number of requests.
func (s *sender) run(ctx context.Context, p *provider, requests int) (*signpace.Envelope, error) {
	return once.SendDraft(ctx, s.call, once.Drafts{
		Settle: p.settle, Leases: &p.leases, Requests: requests, Search: s.search, Get: s.get, Send: s.send,
		Create: func(ctx context.Context, lease once.Lease) (string, error) {
			s.draft, s.unfit = wire.Kept[envelope]{}, nil
			err := s.create(ctx, lease)
			return s.draft.Value.ID, cmp.Or(err, s.unfit)
		},
		Remove: func(ctx context.Context, id string) error { return recycle(ctx, s.call, id) },
	})
}

// post creates the draft that req defines. It sets no transactionId: each call must get a draft of
// its own, and Docusign may answer a repeated id with the first draft.
func (s *sender) post(ctx context.Context, req signpace.Request, defined *envelope) error {
	req.Method, req.Path = http.MethodPost, "/envelopes"
	reply, err := write(ctx, s.call, req)
	if reply.Value.ID == "" {
		return cmp.Or[error](err, wire.NoID(true))
	}
	s.draft, s.unfit = wire.Kept[envelope]{Value: *defined, Raw: reply.Raw}, err
	s.draft.Value.ID = reply.Value.ID
	return nil
}

// search goes by the custom field that holds the key's digest, which lasts as long as the envelope.
func (s *sender) search(ctx context.Context) ([]once.Match, error) {
	key, _ := s.call.ClaimIdempotencyKey()
	reply, err := fetchPage(ctx, s.call, url.Values{
		"custom_field": {keyIDField + "=" + guid(key)}, "from_date": {beginning}, "order_by": {"created"}, "order": {"asc"},
		"status": {everyStatus + ",any"}, // an envelope that its sender is editing has a status that no filter names
	})
	if err != nil {
		return nil, err
	}
	var matches []once.Match
	for _, found := range reply.Envelopes {
		theirs := found.Value.CustomFields.marks()
		if theirs.keyID != guid(key) {
			return nil, &signpace.Error{Message: "the search for the key gave an envelope that does not carry it, so it can't show whether the key was used"}
		}
		if strings.EqualFold(found.Value.ID, s.draft.Value.ID) { // a GUID has two spellings
			found.Value.ID = s.draft.Value.ID
			s.draft = found
		}
		matches = append(matches, once.Match{Envelope: toEnvelope(found), Fingerprint: theirs.fingerprint, Lease: theirs.lease})
	}
	return matches, nil
}

// get asks a list first, because Docusign allows only one read of an envelope's own URL in 15 minutes.
// A list can lag, so only that URL can prove that the envelope is still a draft.
func (s *sender) get(ctx context.Context, id string) (*signpace.Envelope, error) {
	listed, err := listByID(ctx, s.call, []string{id}, url.Values{"status": {everyStatus}})
	switch {
	case err != nil:
		return nil, err
	case len(listed) > 0 && !listed[0].Value.draft():
		return toEnvelope(listed[0]), nil
	}
	return getEnvelope(ctx, s.call, id)
}

// rejected reports whether Docusign has turned a request down as it stands.
func rejected(err error) bool {
	return errors.Is(err, signpace.ErrInvalidRequest) && !errors.Is(err, signpace.ErrOutcomeUnknown)
}

func (s *sender) send(ctx context.Context, id string) (*signpace.Envelope, error) {
	e := &s.draft.Value
	hasTabs := slices.ContainsFunc(e.Recipients, func(r recipient) bool { return r.Tabs != nil })
	if len(e.Recipients) == 0 || s.needsTabs && !hasTabs { // they come from a template, and no reply has shown them
		if err := s.call.Do(ctx, signpace.Request{Path: tabsPath(id)}, &e.Recipients); err != nil {
			return nil, err
		}
	}
	if s.finish != nil {
		if err := s.finish(ctx, e); err != nil {
			return nil, err
		}
	}
	if err := put(ctx, s.call, envelopePath(id), wire.Object{"status": "sent"}); err != nil {
		return nil, err
	}
	e.markSent()
	return toEnvelope(s.draft), nil
}
