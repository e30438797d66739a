package signpace

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// asHint leaves out what an app would act on, since the body of e may be forged. It changes the ID too,
// or an app that has seen a forged hint would drop the real event as a repeat.
func (e *WebhookEvent) asHint() *WebhookEvent {
	return &WebhookEvent{
		ID: string(WebhookUnconfirmed) + ":" + e.ID, Type: WebhookUnconfirmed, ClaimedType: e.Type, RawType: e.RawType,
		EnvelopeID: e.EnvelopeID, RecipientID: e.RecipientID, At: e.At, Raw: e.Raw,
	}
}

// ConfirmWebhook reads the envelope of a [WebhookUnconfirmed] event. If the envelope shows what the
// event claims, it returns a new event of that type, with the envelope's own facts and no Raw. If it
// does not, the envelope's id is malformed, or signpace does not know the claimed type, the event stays
// unconfirmed. Any other event is returned as it is, with no request.
//
// It fails if the client can't read the envelope, as when that is another account's. It also fails,
// with [ErrRateLimited] and no request, once a signature has come with three deliveries in a minute that
// confirmed nothing new. After any error, answer with a 500, so that the vendor delivers the event again.
func (c *Client) ConfirmWebhook(ctx context.Context, event *WebhookEvent, opts ...CallOption) (*WebhookEvent, error) {
	if event == nil {
		return nil, invalid("event", "the event is nil")
	}
	if event.Type != WebhookUnconfirmed || event.ClaimedType == WebhookUnknown {
		return event, nil
	}
	confirmed, err := c.hints.confirm(ctx, c.id, event, func() (*WebhookEvent, error) {
		env, err := c.Envelopes.Get(ctx, event.EnvelopeID, opts...)
		switch {
		case err == nil:
			return event.confirmedBy(env), nil
		case errors.Is(asError(err).Kind, ErrInvalidRequest): // by Kind, since a token source's error may match too
			return nil, nil // no envelope has such an id, so another delivery would not help
		}
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return cmp.Or(confirmed, event), nil
}

// confirmedBy returns nil unless env shows what e claims.
func (e *WebhookEvent) confirmedBy(env *Envelope) *WebhookEvent {
	confirmed := &WebhookEvent{Type: e.ClaimedType, RawType: e.RawType, EnvelopeID: env.ID, IdempotencyKey: env.IdempotencyKey, Reference: env.Reference}
	var at time.Time
	for _, r := range env.Recipients {
		if when, shown := r.shows(e.ClaimedType); shown {
			confirmed.RecipientIDs = append(confirmed.RecipientIDs, r.ID)
			if r.ID == e.RecipientID {
				confirmed.RecipientID, at = r.ID, when
			}
		}
	}
	shown := confirmed.RecipientID != "" || e.RecipientID == "" && confirmed.RecipientIDs != nil
	switch e.ClaimedType {
	case WebhookSent:
		shown, at = env.Status != StatusDraft && env.Problem == "", env.SentAt
	case WebhookCompleted:
		shown, at = env.Status == StatusCompleted, env.CompletedAt
	case WebhookCancelled:
		shown = env.Status == StatusCancelled
	}
	if !shown {
		return nil
	}
	who := cmp.Or(confirmed.RecipientID, strings.Join(confirmed.RecipientIDs, ","))
	confirmed.ID, confirmed.At = string(confirmed.Type)+":"+env.ID+":"+who, cmp.Or(at, e.At)
	return confirmed
}

// shows reports whether what an event of this type says has happened to r, and when if that is known.
func (r Recipient) shows(event WebhookType) (time.Time, bool) {
	switch {
	case r.CC:
		return time.Time{}, false
	case event == WebhookViewed:
		return r.ViewedAt, !r.ViewedAt.IsZero() || slices.Contains([]Status{StatusViewed, StatusCompleted}, r.Status)
	case event == WebhookSigned:
		return r.SignedAt, r.Status == StatusCompleted
	}
	return time.Time{}, event == WebhookDeclined && r.Status == StatusDeclined ||
		event == WebhookExpired && r.Status == StatusExpired || event == WebhookBounced && r.Mail == MailBounced
}
