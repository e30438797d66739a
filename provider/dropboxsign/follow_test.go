package dropboxsign_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

func statuses(env *signpace.Envelope) []signpace.Status {
	all := []signpace.Status{env.Status}
	for _, r := range env.Recipients {
		all = append(all, r.Status)
	}
	return all
}

func TestAnEnvelopeFromSendToDownload(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(ada, bob)
		params.Sequential, params.CC, params.Reference = true, []string{eve}, "order 7"
		env := a.send(params)
		assert.Equal(t, []signpace.Status{"pending", "pending", "queued", "completed"}, statuses(env))
		require.NoError(t, a.Sign(env.ID, ada))
		require.NoError(t, a.View(env.ID, bob))
		assert.Equal(t, []signpace.Status{"pending", "completed", "viewed", "completed"}, statuses(a.settled(env.ID)))

		var pdf, trail strings.Builder
		require.ErrorIs(t, a.client.Envelopes.Download(t.Context(), env.ID, &pdf), signpace.ErrNotReady)
		assert.Zero(t, pdf.Len())
		require.NoError(t, a.Sign(env.ID, bob))
		signedAt := time.Now()
		require.NoError(t, a.client.Envelopes.DownloadFile(t.Context(), env.ID, env.Files[0].ID, &pdf), "it waits while the PDF is prepared")
		require.NoError(t, a.client.Envelopes.DownloadAuditTrail(t.Context(), env.ID, &trail))
		assert.Contains(t, pdf.String(), "Audit trail")
		assert.Equal(t, pdf.String(), trail.String())

		done := a.settled(env.ID)
		assert.WithinDuration(t, signedAt, done.CompletedAt, time.Second)
		assert.Equal(t, "order 7", done.Reference)
		assert.Equal(t, env.IdempotencyKey, done.IdempotencyKey)
		assert.Equal(t, []string{ada, bob}, a.mailed())
	})
}

func TestTheWaysAnEnvelopeEnds(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		ctx, envelopes := t.Context(), a.client.Envelopes
		declined, expired, cancelled, deleted := a.send(offer(ada)), a.send(offer(ada, bob)), a.send(offer(ada)), a.send(offer(ada))
		require.NoError(t, a.DeclineWithReason(declined.ID, ada, "Too low"))
		require.NoError(t, a.Expire(expired.ID, ada))
		require.NoError(t, envelopes.Cancel(ctx, cancelled.ID))
		require.NoError(t, envelopes.Delete(ctx, deleted.ID))

		assert.Equal(t, "Too low", a.settled(declined.ID).Recipients[0].DeclineReason)
		assert.Equal(t, []signpace.Status{"expired", "expired", "expired"}, statuses(a.settled(expired.ID)))
		for _, id := range []string{declined.ID, cancelled.ID} {
			require.ErrorIs(t, envelopes.Cancel(ctx, id), signpace.ErrInvalidRequest)
			require.ErrorIs(t, envelopes.Remind(ctx, id), signpace.ErrInvalidRequest)
		}
		require.NoError(t, envelopes.Delete(ctx, declined.ID))
		require.ErrorIs(t, envelopes.Delete(ctx, declined.ID), signpace.ErrNotFound)
		for _, id := range []string{declined.ID, cancelled.ID, deleted.ID} {
			assert.Equal(t, signpace.StatusCancelled, a.settled(id).Status)
		}
	})
}

func TestListing(t *testing.T) {
	onEachMock(t, signpacetest.Config{Limit: 4000}, func(t *testing.T, a *account) {
		const title = `Q1 AND "from:you" \ *`
		params := offer(bob)
		params.Title = title
		oldest := a.send(params)
		for range 100 {
			a.send(offer(ada))
		}
		require.NoError(t, a.Sign(oldest.ID, bob))
		time.Sleep(time.Minute)
		list := func(params signpace.ListParams) []*signpace.Envelope {
			return collect(t, a.client.Envelopes.List(t.Context(), params))
		}
		all := list(signpace.ListParams{})
		require.Len(t, all, 101)
		assert.Equal(t, oldest.ID, all[100].ID)
		assert.Len(t, list(signpace.ListParams{Status: signpace.StatusPending}), 100)
		for _, params := range []signpace.ListParams{{Search: title}, {Search: bob}, {Search: oldest.IdempotencyKey}, {Status: signpace.StatusCompleted}} {
			assert.Equal(t, all[100:], list(params))
		}
		for _, err := range a.client.Envelopes.List(t.Context(), signpace.ListParams{Status: signpace.StatusCancelled}) {
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
	})
}

func TestAReminderIsNeverRepeatedBlindly(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(ada, ada, bob)
		params.Signers[1].Name = "Ada's partner"
		env := a.send(params)
		a.Expect(t, signpacetest.Fault{Match: "/remind", LoseReply: true})
		require.ErrorIs(t, a.client.Envelopes.Remind(t.Context(), env.ID), signpace.ErrOutcomeUnknown)
		assert.Equal(t, []string{ada}, a.mailed()[3:])
		require.NoError(t, a.client.Envelopes.Remind(t.Context(), env.ID))
		assert.Equal(t, []string{ada, ada, bob}, a.mailed()[3:])

		err := a.client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[2].ID)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		time.Sleep(time.Until(asError(t, err).RetryAt))
		require.NoError(t, a.client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[2].ID))
		assert.Equal(t, []string{bob}, a.mailed()[6:])
	})
}

func TestSigningInTheApp(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		ctx, envelopes := t.Context(), a.client.Envelopes
		params := offer(ada)
		params.InApp = true
		env := a.send(params)
		assert.Equal(t, signpace.MailNone, env.Recipients[0].Mail)
		require.ErrorIs(t, envelopes.Remind(ctx, env.ID), signpace.ErrInvalidRequest)

		stale, err := envelopes.SigningLink(ctx, env.ID, env.Recipients[0].ID)
		require.NoError(t, err)
		time.Sleep(time.Until(stale.ExpiresAt))
		_, err = a.SignAt(stale.URL)
		require.Error(t, err)
		link, err := envelopes.SigningLink(ctx, env.ID, env.Recipients[0].ID)
		require.NoError(t, err)
		_, err = a.SignAt(link.URL)
		require.NoError(t, err)
		assert.Empty(t, a.Messages())

		params.ReturnURL = "https://example.com/thanks"
		require.ErrorIs(t, envelopes.Check(ctx, params), errors.ErrUnsupported)
		mailed := a.send(offer(bob))
		_, err = envelopes.SigningLink(ctx, mailed.ID, mailed.Recipients[0].ID)
		require.ErrorContains(t, err, "InApp")
	})
}

func TestACorrectionNeverInvitesTwice(t *testing.T) {
	for name, fault := range map[string]signpacetest.Fault{
		"no fault": {}, "lost request": {LoseRequest: true}, "lost reply": {LoseReply: true}, "429": {StatusCode: http.StatusTooManyRequests},
		"late work": {LoseReply: true, CommitAfter: 30 * time.Second},
	} {
		for _, repeater := range []string{"same client", "new client"} {
			t.Run(name+", "+repeater, func(t *testing.T) {
				onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
					env := a.send(offer(ada, bob))
					params := signpace.CorrectParams{RecipientID: env.Recipients[0].ID, Email: eve}
					fault.Match = "/update"
					a.Expect(t, fault)
					brief, stop := context.WithTimeout(t.Context(), time.Second)
					defer stop()
					_, _ = a.client.Envelopes.Correct(brief, env.ID, params) // the repeat must work however this ends
					if repeater == "new client" {
						a.client = a.connect(dropboxsign.New())
					}
					var done *signpace.Correction
					for range 2 {
						var err error
						done, err = a.client.Envelopes.Correct(t.Context(), env.ID, params)
						require.NoError(t, err)
						assert.Equal(t, a.settled(env.ID).Recipients[0].ID, done.Recipient.ID)
					}
					assert.Equal(t, eve, done.Recipient.Name, "the wrong address does not stay as the name")
					assert.Equal(t, signpace.MailUnknown, done.Recipient.Mail)
					if a.alternate { // this vendor does not invite the new address
						require.NoError(t, a.client.Envelopes.Resend(t.Context(), env.ID, done.Recipient.ID))
					}
					assert.Equal(t, []string{ada, bob, eve}, a.mailed())
				})
			})
		}
	}
}

func TestWhatCanBeCorrected(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(ada, bob)
		params.CC = []string{"copy@example.com"}
		env := a.send(params)
		require.NoError(t, a.Sign(env.ID, bob))
		first := env.Recipients[0].ID
		for params, kind := range map[signpace.CorrectParams]error{
			{RecipientID: first, Email: eve, RevokeLink: true}: errors.ErrUnsupported,
			{RecipientID: env.Recipients[2].ID, Email: eve}:    errors.ErrUnsupported,
			{RecipientID: env.Recipients[1].ID, Email: eve}:    signpace.ErrInvalidRequest,
			{RecipientID: first, Email: bob}:                   signpace.ErrInvalidRequest,
			{RecipientID: "nobody", Email: eve}:                signpace.ErrNotFound,
		} {
			_, err := a.client.Envelopes.Correct(t.Context(), env.ID, params)
			require.ErrorIs(t, err, kind, "%+v", params)
		}
		done, err := a.client.Envelopes.Correct(t.Context(), env.ID, signpace.CorrectParams{RecipientID: first, Email: ada, Name: "Ada"})
		require.NoError(t, err)
		assert.Equal(t, "Ada", done.Recipient.Name)
		assert.Equal(t, []string{ada, bob}, a.mailed())

		params.Files = []signpace.File{signpacetest.PDF("No tags")}
		env = a.send(params)
		_, err = a.client.Envelopes.Correct(t.Context(), env.ID, signpace.CorrectParams{RecipientID: env.Recipients[0].ID, Email: eve})
		require.ErrorContains(t, err, "appended signature page")
	})
}
