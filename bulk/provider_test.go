package bulk_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

// These tests run jobs on providers that offer less than the built-in ones.

// sendOnly passes on the send of another provider, and none of its other operations.
type sendOnly struct {
	signpace.Provider
	signpace.EnvelopeSender
}

func onlySending(p signpace.Provider) sendOnly { return sendOnly{p, p.(signpace.EnvelopeSender)} }

// keyless is a sendOnly provider whose vendor takes no idempotency key.
type keyless struct{ sendOnly }

func (k keyless) Profile() (signpace.Profile, error) {
	profile, err := k.sendOnly.Profile()
	profile.Routes = nil
	return profile, err
}

// reporting adds a Get whose one recipient has the status that mail returns.
type reporting struct {
	sendOnly
	mail func() signpace.MailStatus
}

func (r reporting) GetEnvelope(_ context.Context, _ *signpace.Call, id string) (*signpace.Envelope, error) {
	return &signpace.Envelope{ID: id, Recipients: []signpace.Recipient{{Status: signpace.StatusPending, Mail: r.mail()}}}, nil
}

// hasEveryEnvelope adds a Get that also finds the envelopes which the mock does not have.
type hasEveryEnvelope struct {
	sendOnly
	getter signpace.EnvelopeGetter
}

func (h hasEveryEnvelope) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	env, err := h.getter.GetEnvelope(ctx, call, id)
	if errors.Is(err, signpace.ErrNotFound) {
		return &signpace.Envelope{ID: id}, nil
	}
	return env, err
}

// slotRecorder sends templates that it can't read, and records the slots that it is given.
type slotRecorder struct {
	signpace.Provider
	defaultSlot string
	slots       []string
}

func (s *slotRecorder) Profile() (signpace.Profile, error) {
	profile, err := s.Provider.Profile()
	profile.DefaultSlot = s.defaultSlot
	return profile, err
}

func (s *slotRecorder) SendTemplate(_ context.Context, _ *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	s.slots = nil
	for _, r := range params.Recipients {
		s.slots = append(s.slots, r.Slot)
	}
	return &signpace.Envelope{}, nil
}

func (r *rig) runWith(provider signpace.Provider, rows []bulk.Row) bulk.Summary {
	r.t.Helper()
	summary, err := bulk.Run(r.t.Context(), r.clientOf(provider), r.job, each(rows))
	require.NoError(r.t, err)
	return summary
}

func TestAProviderThatOnlySends(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		provider := onlySending(r.vendor.Provider())
		assert.Equal(t, bulk.Summary{Sent: 3}, r.runWith(provider, people(3)))
		assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 3}, r.runWith(provider, people(4)))
		r.mailedOnce(4)
	})
}

func TestWithNoIdempotencyKeysARowInDoubtIsNotSentAgain(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		provider := keyless{onlySending(r.vendor.Provider())}
		r.vendor.Expect(t, signpacetest.Fault{LoseReply: true})
		assert.Equal(t, bulk.Summary{Sent: 2, Unknown: 1}, r.runWith(provider, people(3)))
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2, Unknown: 1}, r.runWith(provider, people(3)))
		r.mailedOnce(3)
	})
}

func TestMailCountsAsDroppedOnlyIfTheVendorSaysSo(t *testing.T) {
	for later, dropped := range map[signpace.MailStatus]int{signpace.MailUnknown: 0, signpace.MailSent: 0, signpace.MailNotSent: 2} {
		on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
			start := time.Now()
			provider := reporting{onlySending(r.vendor.Provider()), func() signpace.MailStatus {
				if time.Since(start) < 10*time.Second {
					return signpace.MailUnknown
				}
				return later
			}}
			assert.Equal(t, bulk.Summary{Sent: 2, MailDropped: dropped}, r.runWith(provider, people(2)), later)
			assert.Equal(t, dropped > 0, r.results(people(2))[0].MailDropped, later)
		})
	}
}

func TestTheProfileNamesTheSlotsOfATemplateThatCannotBeRead(t *testing.T) {
	for name, want := range map[string][]string{"party": {"party", "party2"}, "": {"signer", "signer2"}} {
		on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			r.job.Send, r.job.Template.TemplateID = signpace.SendParams{}, "template"
			provider := &slotRecorder{Provider: r.vendor.Provider(), defaultSlot: name}
			r.runWith(provider, []bulk.Row{{Signers: []bulk.Signer{{Email: "a@example.com"}, {Email: "b@example.com"}}}})
			assert.Equal(t, want, provider.slots)
		})
	}
}
