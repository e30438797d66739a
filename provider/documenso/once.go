package documenso

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/sleep"
	"github.com/signpace/signpace/provider/internal/wire"
)

// onceSender takes one envelope from nothing to distributed. Only distributing
// mails anyone, so a doubt about any other step costs a stray draft at worst.
type onceSender struct {
	call   *signpace.Call
	settle time.Duration
	folder string // a search covers one folder
	order  string // the draft's signing order, which the reply to distribute leaves out

	// create makes the draft and returns its id.
	create func(ctx context.Context, externalID string) (string, error)
	// complete, unless nil, brings a draft's fields to their final state.
	complete func(ctx context.Context, draft *envelope) error

	key string
}

func (s *onceSender) send(ctx context.Context) (*signpace.Envelope, error) {
	var given bool
	s.key, given = s.call.ClaimIdempotencyKey()
	if given {
		found, err := s.inherit(ctx)
		if err != nil {
			return nil, err
		}
		if found != nil {
			return s.finish(ctx, found)
		}
	}
	for {
		id, err := s.create(ctx, externalIDPrefix+s.key+":"+s.call.Fingerprint())
		if err == nil {
			return s.distribute(ctx, id)
		}
		if err := s.call.Retry(ctx, err); err != nil {
			return nil, err
		}
		found, err := s.look(ctx)
		if err != nil {
			return nil, err
		}
		if found != nil {
			return s.finish(ctx, found)
		}
	}
}

// inherit finds what earlier calls with the key left. One of them may still be
// distributing any of its drafts, so it waits and then reads them all again.
func (s *onceSender) inherit(ctx context.Context) (*wire.Kept[envelope], error) {
	found, err := s.look(ctx)
	if found == nil || !found.Value.draft() {
		return found, err
	}
	id := found.Value.ID
	if err = sleep.For(ctx, s.settle); err == nil {
		found, err = s.look(ctx)
	}
	if err != nil {
		return nil, about(id, err, true)
	}
	return found, nil
}

// look returns the key's envelope that was sent, else its oldest draft, else nil.
func (s *onceSender) look(ctx context.Context) (*wire.Kept[envelope], error) {
	found, whole, err := s.search(ctx)
	if err == nil && !whole {
		// The server counts on its main database and reads rows from a replica, which may lag.
		if err = sleep.For(ctx, s.settle); err == nil {
			found, whole, err = s.search(ctx)
		}
	}
	if err == nil && !whole {
		return nil, &signpace.Error{OutcomeUnknown: true, Message: "the search for the key counts more envelopes than it shows"}
	}
	return found, err
}

// mostSearchPages is far more than one key can fill.
const mostSearchPages = 10

// search also reports whether no envelope that it missed could change the answer.
func (s *onceSender) search(ctx context.Context) (found *wire.Kept[envelope], whole bool, err error) {
	query := url.Values{"type": {"DOCUMENT"}, "query": {escapeSearch(externalIDPrefix + s.key + ":")}}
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
			switch key, fingerprint := parseExternalID(match.Value.ExternalID); {
			case key != s.key:
			case fingerprint != s.call.Fingerprint():
				return nil, false, &signpace.Error{Kind: signpace.ErrIdempotencyConflict, EnvelopeID: match.Value.ID}
			case found == nil || found.Value.draft():
				found = &page.Data[i]
			}
		}
		more = page.more(number)
	}
	return found, read >= counted || found != nil && !found.Value.draft(), nil
}

func (s *onceSender) finish(ctx context.Context, found *wire.Kept[envelope]) (*signpace.Envelope, error) {
	if !found.Value.draft() {
		return toEnvelope(*found), nil
	}
	return s.distribute(ctx, found.Value.ID)
}

// distribute sends a draft that no other request can be working on.
func (s *onceSender) distribute(ctx context.Context, id string) (*signpace.Envelope, error) {
	for {
		env, err := s.tryDistribute(ctx, id)
		if err == nil {
			return env, nil
		}
		if !errors.Is(err, signpace.ErrOutcomeUnknown) {
			return s.abandon(ctx, id, about(id, err, false))
		}
		if waitErr := sleep.For(ctx, s.settle); waitErr != nil {
			e := about(id, err, true)
			e.Err = waitErr
			return nil, e
		}
		current, readErr := get(ctx, s.call, id)
		if readErr != nil {
			return nil, about(id, readErr, true)
		}
		if !current.Value.draft() {
			return toEnvelope(current), nil
		}
		if err := s.call.Retry(ctx, about(id, err, true)); err != nil {
			return nil, err
		}
	}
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
	reply.Value.Status, reply.Value.Meta.SigningOrder = "PENDING", s.order // the reply has neither
	return toEnvelope(reply), nil
}

// abandon deletes a draft that the server rejects as it stands, so that the key is
// free for the corrected content. After any other failure, a repeat can use the draft.
func (s *onceSender) abandon(ctx context.Context, id string, e *signpace.Error) (*signpace.Envelope, error) {
	if e.StatusCode != http.StatusBadRequest || !errors.Is(e, signpace.ErrInvalidRequest) {
		return nil, e
	}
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

// about ties err to an envelope.
func about(id string, err error, unknown bool) *signpace.Error {
	e, ok := errors.AsType[*signpace.Error](err)
	if !ok {
		e = &signpace.Error{Err: err}
	}
	e.EnvelopeID, e.OutcomeUnknown = id, unknown
	return e
}
