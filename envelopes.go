package signpace

import (
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"
)

// EnvelopeService sends envelopes and follows them to their end.
type EnvelopeService struct{ client *Client }

// Send makes an envelope and invites its signers, once: no retry mails anyone
// again. To make that hold across crashes too, pass [WithIdempotencyKey].
//
// If the error matches [ErrOutcomeUnknown], repeat the call with the error's key.
// Any other error means that this call mailed nobody; it says nothing of an earlier
// call with the key, so a doubt stands until a repeat succeeds.
func (s *EnvelopeService) Send(ctx context.Context, params SendParams, opts ...CallOption) (env *Envelope, err error) {
	err = operate(ctx, s.client, "Envelopes.Send", nil, opts, func(ctx context.Context, op EnvelopeSender, call *Call) error {
		params, what, err := params.prepared(ctx, s.client.profile)
		if err != nil {
			return err
		}
		env, err = call.sendOnce(ctx, what, func(ctx context.Context) (*Envelope, error) { return op.SendEnvelope(ctx, call, params) })
		return err
	})
	return env, err
}

// Check returns the error that Send would return before its first request, if
// any. It makes none.
func (s *EnvelopeService) Check(ctx context.Context, params SendParams, opts ...CallOption) error {
	_, err := s.Send(ctx, params, append(slices.Clone(opts), checkOnly)...)
	return err
}

// Get returns an envelope.
func (s *EnvelopeService) Get(ctx context.Context, id string, opts ...CallOption) (env *Envelope, err error) {
	err = operate(ctx, s.client, "Envelopes.Get", []string{id}, opts, func(ctx context.Context, op EnvelopeGetter, call *Call) (err error) {
		env, err = op.GetEnvelope(ctx, call, id)
		return err
	})
	return env, err
}

// GetWithHistory is [EnvelopeService.Get] with every time that the vendor knows, such as when each
// recipient was mailed and opened it. At some vendors that takes further requests.
func (s *EnvelopeService) GetWithHistory(ctx context.Context, id string, opts ...CallOption) (env *Envelope, err error) {
	err = operate(ctx, s.client, "Envelopes.GetWithHistory", []string{id}, opts, func(ctx context.Context, op EnvelopeGetter, call *Call) (err error) {
		if history, ok := op.(EnvelopeHistoryGetter); ok {
			env, err = history.GetEnvelopeWithHistory(ctx, call, id)
		} else {
			env, err = op.GetEnvelope(ctx, call, id)
		}
		return err
	})
	return env, err
}

// ListParams filter [EnvelopeService.List]. The zero value lists everything.
type ListParams struct {
	Status Status // empty for any
	// Search is plain text to find in titles, recipients and keys.
	Search string
	// ChangedSince keeps to the envelopes whose status has changed since then. One signature of several
	// may not count as a change.
	ChangedSince time.Time
	// Extra holds further query parameters, under the vendor's own names.
	Extra url.Values
}

// List yields envelopes, newest first, and fetches pages only as they are needed.
// No envelope is yielded twice. An error ends the list; it is [ErrIncompleteList]
// if changes on the server made the pages skip some.
func (s *EnvelopeService) List(ctx context.Context, params ListParams, opts ...CallOption) iter.Seq2[*Envelope, error] {
	params.Extra = cloneValues(params.Extra)
	return paginate(func(e *Envelope) string { return e.ID }, func(number int) (page Page[Envelope], err error) {
		err = operate(ctx, s.client, "Envelopes.List", nil, opts, func(ctx context.Context, op EnvelopeLister, call *Call) (err error) {
			if !params.ChangedSince.IsZero() && !s.client.profile.Offers.ChangedSince {
				return notOffered(s.client.profile, "ChangedSince")
			}
			page, err = op.ListEnvelopes(ctx, call, params, number)
			return err
		})
		return page, err
	})
}

// Remind mails the invitation again to everyone whose signature is awaited. If the envelope
// was sent with [SendParams.InApp], it mails nobody and says so with [ErrInvalidRequest].
func (s *EnvelopeService) Remind(ctx context.Context, id string, opts ...CallOption) error {
	return operate(ctx, s.client, "Envelopes.Remind", []string{id}, opts, func(ctx context.Context, op EnvelopeReminder, call *Call) error {
		return op.RemindEnvelope(ctx, call, id)
	})
}

// Resend mails the invitation again to one recipient.
func (s *EnvelopeService) Resend(ctx context.Context, id, recipientID string, opts ...CallOption) error {
	return operate(ctx, s.client, "Envelopes.Resend", []string{id, recipientID}, opts, func(ctx context.Context, op EnvelopeResender, call *Call) error {
		return op.ResendEnvelope(ctx, call, id, recipientID)
	})
}

// Cancel withdraws a pending envelope. For any other it returns [ErrInvalidRequest].
func (s *EnvelopeService) Cancel(ctx context.Context, id string, opts ...CallOption) error {
	return operate(ctx, s.client, "Envelopes.Cancel", []string{id}, opts, func(ctx context.Context, op EnvelopeCanceller, call *Call) error {
		return op.CancelEnvelope(ctx, call, id)
	})
}

// CancelWithReason is [EnvelopeService.Cancel] with a reason, which the vendor records and may mail
// to the recipients. With a blank reason it is Cancel.
func (s *EnvelopeService) CancelWithReason(ctx context.Context, id, reason string, opts ...CallOption) error {
	if strings.TrimSpace(reason) == "" {
		return s.Cancel(ctx, id, opts...)
	}
	return operate(ctx, s.client, "Envelopes.CancelWithReason", []string{id}, opts, func(ctx context.Context, op EnvelopeReasonCanceller, call *Call) error {
		if err := checkText("reason", reason); err != nil {
			return err
		}
		return op.CancelEnvelopeWithReason(ctx, call, id, reason)
	})
}

// Delete removes an envelope. Some vendors forget its idempotency key with it, so don't use that key again.
// It fails for a template's id.
func (s *EnvelopeService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return operate(ctx, s.client, "Envelopes.Delete", []string{id}, opts, func(ctx context.Context, op EnvelopeDeleter, call *Call) error {
		return op.DeleteEnvelope(ctx, call, id)
	})
}

// Quota is how many more envelopes an account's plan includes.
type Quota struct {
	// Limited is false if the vendor reports no limit. Left then means nothing.
	Limited bool
	Left    int
}

// Quota asks the vendor how many more envelopes the account's plan includes. Some vendors don't
// refuse a send past that, but charge for it, so package bulk asks before it sends.
func (s *EnvelopeService) Quota(ctx context.Context, opts ...CallOption) (Quota, error) {
	var quota Quota
	err := operate(ctx, s.client, "Envelopes.Quota", nil, opts, func(ctx context.Context, op QuotaGetter, call *Call) (err error) {
		quota, err = op.GetQuota(ctx, call)
		return err
	})
	return quota, err
}

func cloneValues(values url.Values) url.Values {
	clone := url.Values{}
	for name, list := range values {
		clone[name] = slices.Clone(list)
	}
	return clone
}
