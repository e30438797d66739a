package docusign

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// sender is Docusign's steps for package once.
type sender struct {
	call *signpace.Call
	// request returns the body that creates the draft.
	request func(ctx context.Context, transactionID string) (signpace.Request, error)
	// defined is the draft as that body defines it. If it has no recipients, Docusign chooses their ids.
	defined *envelope

	tried     bool                // this call has asked for a draft
	discarded bool                // a deleted draft may have the key's transaction id
	latest    wire.Kept[envelope] // the envelope that a step last read or created
}

// transactionID stands for the key. A deleted draft keeps its id, and Docusign may refuse that id
// or answer it with the draft. So the draft that replaces one gets an id for its own content.
func (s *sender) transactionID(key string) string {
	if s.discarded {
		return guid(key + "\n" + s.call.Fingerprint())
	}
	return guid(key)
}

// run takes the envelope from nothing to sent, in about that many requests.
func (s *sender) run(ctx context.Context, settle time.Duration, requests int) (*signpace.Envelope, error) {
	return once.Send(ctx, s.call, once.Vendor{Settle: settle, Requests: requests, Look: s.look, Get: s.get, Draft: s.draft, Send: s.send})
}

func (s *sender) get(ctx context.Context, id string) (*signpace.Envelope, error) {
	reply, err := read(ctx, s.call, id)
	if err != nil {
		return nil, err
	}
	s.latest = reply
	return toEnvelope(reply), nil
}

// look returns the key's envelope that was sent, else its oldest draft, else nil. It asks for the
// transaction id, which is Docusign's own way to find a create. That may not show a draft, and does
// not show what replaced a deleted one, so in those cases it searches by the custom field too.
func (s *sender) look(ctx context.Context, key string) (*signpace.Envelope, error) {
	found, err := s.search(ctx, key, url.Values{"transaction_ids": {guid(key)}})
	if found != nil || err != nil || !s.tried && !s.discarded {
		return found, err
	}
	return s.search(ctx, key, url.Values{"from_date": {beginning}, "custom_field": {keyIDField + "=" + guid(key)}, "order_by": {"created"}, "order": {"asc"}})
}

func (s *sender) search(ctx context.Context, key string, query url.Values) (*signpace.Envelope, error) {
	query.Set("status", everyStatus)
	matches, err := s.matches(ctx, query)
	if err != nil {
		return nil, err
	}
	var found *wire.Kept[envelope]
	for i, match := range matches {
		e := &match.Value
		switch theirs := e.CustomFields.marks(); {
		case e.draft() && e.DeletedAt != "":
			s.discarded = true
		case theirs.keyID != guid(key):
			return nil, &signpace.Error{Message: "the search for the key gave an envelope that does not carry it, so it can't show whether the key was used"}
		case theirs.fingerprint != s.call.Fingerprint():
			return nil, &signpace.Error{Kind: signpace.ErrIdempotencyConflict, EnvelopeID: e.ID}
		case found == nil || found.Value.draft() && !e.draft():
			found = &matches[i]
		}
	}
	if found == nil {
		return nil, nil
	}
	s.latest = *found
	return toEnvelope(*found), nil
}

// matches also reads the envelopes that the reply names only in its list of transactions.
func (s *sender) matches(ctx context.Context, query url.Values) ([]wire.Kept[envelope], error) {
	reply, err := fetchPage(ctx, s.call, query)
	if isUnknownEnvelope(err) {
		return nil, nil
	}
	found := reply.Envelopes
	for _, t := range reply.Transactions {
		if t.ID == "" || includes(found, t.ID) { // an entry without an id is a miss
			continue
		}
		e, err := read(ctx, s.call, t.ID)
		switch {
		case err == nil:
			found = append(found, e)
		case !errors.Is(err, signpace.ErrNotFound):
			return nil, err
		case !t.draft(): // a draft has mailed nobody, so another may replace it
			return nil, &signpace.Error{OutcomeUnknown: true, EnvelopeID: t.ID, Message: "Docusign names an envelope for the key, but does not list it yet"}
		}
	}
	return found, err
}

func (s *sender) draft(ctx context.Context, key string) (string, error) {
	transactionID := s.transactionID(key)
	req, err := s.request(ctx, transactionID)
	if err != nil {
		return "", err
	}
	_, mayExist := s.call.ClaimIdempotencyKey()
	mayExist = mayExist || s.tried
	s.tried = true
	req.Method, req.Path = http.MethodPost, "/envelopes"
	reply, err := write(ctx, s.call, req)
	id := reply.Value.ID
	switch {
	case err != nil && id != "": // a document or a recipient is missing from the draft
		return "", s.discard(ctx, id, err)
	case mayExist && rejected(err): // Docusign may refuse a transaction id that it has seen
		found, lookErr := s.look(ctx, key)
		switch {
		case found != nil:
			return found.ID, nil
		case lookErr == nil && transactionID == guid(key): // a search may not show a deleted draft
			s.discarded = true
			return s.draft(ctx, key)
		}
		return "", cmp.Or(lookErr, err)
	case err != nil:
		return "", err
	case id == "":
		return "", wire.NoID(true)
	case reply.Value.Status != "" && !reply.Value.draft(): // Docusign has answered with the first envelope
		_, err = s.get(ctx, id)
		return id, err
	}
	s.latest = wire.Kept[envelope]{Value: *s.defined, Raw: reply.Raw}
	s.latest.Value.ID = id
	return id, nil
}

// rejected reports whether Docusign has turned a request down as it stands.
func rejected(err error) bool {
	return errors.Is(err, signpace.ErrInvalidRequest) && !errors.Is(err, signpace.ErrOutcomeUnknown)
}

// send mails the draft that an earlier step left in s.latest.
func (s *sender) send(ctx context.Context, id string) (*signpace.Envelope, error) {
	e := &s.latest.Value
	if !e.draft() {
		return toEnvelope(s.latest), nil
	}
	if len(e.Recipients) == 0 {
		if err := s.call.Do(ctx, signpace.Request{Path: envelopePath(id) + "/recipients"}, &e.Recipients); err != nil {
			return nil, wire.About(id, err)
		}
	}
	err := put(ctx, s.call, envelopePath(id), wire.Object{"status": "sent"})
	switch {
	case rejected(err):
		return s.abandon(ctx, id, err)
	case err != nil:
		return nil, wire.About(id, err)
	}
	e.markSent()
	return toEnvelope(s.latest), nil
}

// abandon handles a send that Docusign turned down, which it may do because the envelope is out already.
func (s *sender) abandon(ctx context.Context, id string, cause error) (*signpace.Envelope, error) {
	current, err := s.get(ctx, id)
	switch {
	case err != nil:
		return nil, wire.About(id, cause)
	case current.Status != signpace.StatusDraft:
		return current, nil
	}
	return nil, s.discard(ctx, id, cause)
}

// discard deletes a draft that can't be sent, so that the key is free for the corrected content.
// It returns cause, which names the draft if that is still there.
func (s *sender) discard(ctx context.Context, id string, cause error) error {
	if recycle(ctx, s.call, id) == nil {
		return cause
	}
	e := wire.About(id, cause)
	e.OutcomeUnknown = false // a retry would find the draft and send it
	return e
}
