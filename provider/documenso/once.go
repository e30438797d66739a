package documenso

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/sleep"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// onceSender is Documenso's steps for package once.
type onceSender struct {
	call      *signpace.Call
	settle    time.Duration
	folder    string // a search covers one folder
	reference string
	meta      meta // the draft's, which the reply to distribute leaves out

	// create makes the draft and returns its id.
	create func(ctx context.Context, externalID string) (string, error)
	// complete, unless nil, brings a draft's fields to their final state.
	complete func(ctx context.Context, draft *envelope) error
}

// send takes the envelope from nothing to distributed, in about that many requests.
func (s *onceSender) send(ctx context.Context, requests int) (*signpace.Envelope, error) {
	key, _ := s.call.ClaimIdempotencyKey()
	external, err := externalID{key: key, fingerprint: s.call.Fingerprint(), reference: s.reference}.encode()
	if err != nil {
		return nil, err
	}
	env, err := once.Send(ctx, s.call, once.Vendor{
		Settle: s.settle, Requests: requests, Look: s.look, Send: s.distribute,
		Get:   func(ctx context.Context, id string) (*signpace.Envelope, error) { return getEnvelope(ctx, s.call, id) },
		Draft: func(ctx context.Context, _ string) (string, error) { return s.create(ctx, external) },
	})
	if err != nil {
		return nil, err
	}
	env.Reference = s.reference
	addLinks(s.call, env)
	return env, nil
}

// look returns the key's envelope that was sent, else its oldest draft, else nil.
func (s *onceSender) look(ctx context.Context, key string) (*signpace.Envelope, error) {
	found, whole, err := s.search(ctx, key)
	if err == nil && !whole {
		// The server counts on its main database and reads rows from a replica, which may lag.
		err = sleep.For(ctx, s.settle)
		if err == nil {
			found, whole, err = s.search(ctx, key)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case !whole:
		return nil, &signpace.Error{OutcomeUnknown: true, Message: "the search for the key counts more envelopes than it shows"}
	case found == nil:
		return nil, nil
	}
	return toEnvelope(*found), nil
}

// mostSearchPages is far more than one key can fill.
const mostSearchPages = 10

// search also reports whether no envelope that it missed could change the answer.
func (s *onceSender) search(ctx context.Context, key string) (found *wire.Kept[envelope], whole bool, err error) {
	query := url.Values{"type": {"DOCUMENT"}, "query": {escapeSearch(externalIDPrefix + key + ":")}}
	if s.folder != "" {
		query.Set("folderId", s.folder)
	}
	read, counted := 0, 0
	for number, more := 1, true; more && number <= mostSearchPages; number++ {
		page, err := fetchPage(ctx, s.call, query, number)
		if err != nil {
			return nil, false, err
		}
		read, counted = read+len(page.Data), page.Count
		for i, match := range page.Data {
			// The server matches substrings in any case, also in titles and names.
			switch theirs := parseExternalID(match.Value.ExternalID); {
			case theirs.key != key:
			case theirs.fingerprint != s.call.Fingerprint():
				return nil, false, &signpace.Error{Kind: signpace.ErrIdempotencyConflict, EnvelopeID: match.Value.ID}
			case found == nil || found.Value.draft():
				found = &page.Data[i]
			}
		}
		more = page.more(number)
	}
	return found, read >= counted || found != nil && !found.Value.draft(), nil
}

func (s *onceSender) distribute(ctx context.Context, id string) (*signpace.Envelope, error) {
	env, err := s.tryDistribute(ctx, id)
	if err == nil {
		return env, nil
	}
	e := wire.About(id, err)
	if rejected := e.StatusCode == http.StatusBadRequest || e.Request == ""; rejected && errors.Is(e, signpace.ErrInvalidRequest) && !e.OutcomeUnknown {
		return s.abandon(ctx, id, e)
	}
	return nil, e
}

func (s *onceSender) tryDistribute(ctx context.Context, id string) (*signpace.Envelope, error) {
	if s.complete != nil {
		draft, err := get(ctx, s.call, id)
		if err != nil {
			return nil, err
		}
		if !draft.Value.draft() {
			return toEnvelope(draft), nil
		}
		if err := s.complete(ctx, &draft.Value); err != nil {
			return nil, err
		}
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

// abandon deletes a draft that can't be sent as it stands, so that the key is
// free for the corrected content. After any other failure, a repeat can use the draft.
func (s *onceSender) abandon(ctx context.Context, id string, e *signpace.Error) (*signpace.Envelope, error) {
	// Any error that the server has no status for is a 400, also one after the work.
	switch current, err := get(ctx, s.call, id); {
	case err != nil:
		e.OutcomeUnknown = true
	case !current.Value.draft():
		return toEnvelope(current), nil
	case post(ctx, s.call, "delete", target{id}, nil) == nil:
		e.EnvelopeID = ""
	}
	return nil, e
}
