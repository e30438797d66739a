package docusign_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/provider/docusign"
)

func TestSendWaitAndDownloadKeepThePollingRule(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		params := offer(ann)
		params.Files = append(params.Files, pdf("terms.pdf"))
		a.mock.Inject(mockserver.Fault{Match: "PUT ", LoseReply: true})
		env := a.send(params)
		require.ErrorIs(t, a.Envelopes.Download(t.Context(), env.ID, io.Discard), signpace.ErrNotReady)
		time.AfterFunc(time.Hour, func() { assert.NoError(t, a.mock.Sign(env.ID, ann)) })
		_, err := a.Envelopes.Wait(t.Context(), env.ID)
		require.NoError(t, err)

		var all, one bytes.Buffer
		require.NoError(t, a.Envelopes.Download(t.Context(), env.ID, &all))
		require.NoError(t, a.Envelopes.DownloadFile(t.Context(), env.ID, env.Files[1].ID, &one))
		require.NoError(t, a.Envelopes.DownloadAuditTrail(t.Context(), env.ID, io.Discard))
		require.ErrorIs(t, a.Envelopes.DownloadFile(t.Context(), env.ID, "archive", io.Discard), signpace.ErrNotFound)
		assert.Contains(t, all.String(), "offer.pdf")
		assert.NotContains(t, all.String(), "Audit trail")
		assert.NotContains(t, one.String(), "offer.pdf")
		assert.Zero(t, a.mock.Stats().PolledTooSoon)

		a.get(env.ID)
		assert.Equal(t, 1, a.mock.Stats().PolledTooSoon)
	})
}

func TestListingAndReadingMany(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		var ids []string
		for range 101 {
			ids = append(ids, a.send(offer(ann)).ID)
		}
		require.NoError(t, a.Envelopes.Cancel(t.Context(), ids[0]))
		for status, want := range map[signpace.Status]int{"": 101, signpace.StatusCancelled: 1, signpace.StatusDraft: 0} {
			count := 0
			for _, err := range a.Envelopes.List(t.Context(), signpace.ListParams{Status: status, Search: "ann@"}) {
				require.NoError(t, err)
				count++
			}
			assert.Equal(t, want, count)
		}
		envs, err := a.Envelopes.GetMany(t.Context(), append(ids[:41:41], "unknown"))
		require.NoError(t, err)
		assert.Len(t, envs, 41)
	})
}

func TestCancelAndDeleteSucceedWhateverIsLost(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		for _, fault := range []mockserver.Fault{{LoseRequest: true}, {LoseReply: true}, {LoseReply: true, CommitAfter: 100 * time.Millisecond}} {
			id := a.send(offer(ann)).ID
			a.mock.Inject(fault)
			require.NoError(t, a.Envelopes.Cancel(t.Context(), id))
			require.ErrorIs(t, a.Envelopes.Cancel(t.Context(), id), signpace.ErrInvalidRequest)
			a.mock.Inject(fault)
			require.NoError(t, a.Envelopes.Delete(t.Context(), id))
			assert.True(t, a.get(id).Deleted)
		}
	})
}

func TestAReminderInDoubtIsNotRepeated(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann, bob)).ID
		a.mock.Inject(mockserver.Fault{Match: "PUT ", LoseReply: true, Times: 2})
		require.ErrorIs(t, a.Envelopes.Remind(t.Context(), id), signpace.ErrOutcomeUnknown)
		require.ErrorIs(t, a.Envelopes.Resend(t.Context(), id, "2"), signpace.ErrOutcomeUnknown)
		assert.Equal(t, []string{ann, bob, ann, bob, bob}, a.mailed())
	})
}

func TestABouncedAddressIsCorrectedOnce(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann)).ID
		require.NoError(t, a.mock.Bounce(id, ann))
		assert.Equal(t, signpace.MailBounced, a.get(id).Recipients[0].Mail)
		a.mock.Inject(mockserver.Fault{Match: "PUT ", LoseReply: true, CommitAfter: 20 * time.Second})
		for range 2 {
			done, err := a.Envelopes.Correct(t.Context(), id, signpace.CorrectParams{RecipientID: "1", Email: bob})
			require.NoError(t, err)
			assert.Equal(t, bob, done.Recipient.Name, "the name was the old address")
			a.restart()
		}
		assert.Equal(t, []string{ann, bob}, a.mailed())
	})
}

func TestSigningInTheApp(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		_, err := a.Envelopes.SigningLink(t.Context(), a.send(offer(carol)).ID, "1")
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)

		params := offer(ann, bob)
		params.InApp, params.Sequential, params.ReturnURL = true, true, "https://example.com/thanks"
		env := a.send(params)
		require.ErrorIs(t, a.Envelopes.Remind(t.Context(), env.ID), signpace.ErrInvalidRequest)
		for _, r := range env.Recipients {
			link, err := a.Envelopes.SigningLink(t.Context(), env.ID, r.ID)
			require.NoError(t, err)
			assert.True(t, link.SingleUse)
			landed, err := a.mock.SignAt(link.URL)
			require.NoError(t, err)
			assert.Equal(t, params.ReturnURL, landed)
		}
		assert.Equal(t, signpace.StatusCompleted, a.get(env.ID).Status)
		assert.Equal(t, []string{carol}, a.mailed())
	})
}

func TestAnEnvelopeExpires(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		params := offer(ann)
		params.ExpiresInDays = 2
		id := a.send(params).ID
		time.Sleep(48 * time.Hour)
		assert.Equal(t, signpace.StatusExpired, a.get(id).Status)
	})
}

func TestTheWebhookVector(t *testing.T) {
	header := http.Header{}
	header.Set("X-DocuSign-Signature-1", "made with another secret")
	header.Set("X-DocuSign-Signature-2", "7LuHK3Z3SpQBmcc2apgYtbXw+TcmA7PMpgepgTl1xVg=")
	_, err := signpace.VerifyWebhook(docusign.New(), header, []byte(`{"event":"envelope-completed"}`), "c2lnbnBhY2U=")
	require.ErrorContains(t, err, "no envelopeId", "the signature passes, and the vector names no envelope")
	_, err = signpace.VerifyWebhook(docusign.New(), header, []byte(`{"event":"envelope-completed"} `), "c2lnbnBhY2U=")
	require.ErrorIs(t, err, signpace.ErrUnauthorized)
}

func TestWebhookEvents(t *testing.T) {
	var mu sync.Mutex
	events := map[string]string{} // by id, as a receiver drops repeats
	handler, err := signpace.NewWebhookHandler(docusign.New(), func(_ context.Context, e *signpace.WebhookEvent) error {
		mu.Lock()
		defer mu.Unlock()
		if e.Type != signpace.WebhookUnknown {
			events[e.ID] = e.IdempotencyKey + " " + string(e.Type) + " " + e.RecipientID
		}
		return nil
	}, "secret")
	require.NoError(t, err)
	onEachMock(t, mockserver.Config{Webhook: handler, WebhookSecret: "secret"}, func(t *testing.T, a *account) {
		clear(events)
		send := func(key string) string { return a.send(offer(ann, bob), signpace.WithIdempotencyKey(key)).ID }
		id := send("a")
		for _, err := range []error{
			a.mock.Bounce(id, bob), a.mock.View(id, ann), a.mock.Sign(id, ann), a.mock.Sign(id, bob),
			a.mock.Decline(send("b"), bob), a.mock.Expire(send("c"), ann), a.Envelopes.Cancel(t.Context(), send("d")),
		} {
			require.NoError(t, err)
		}
		synctest.Wait()
		var got []string
		for _, event := range events {
			got = append(got, event)
		}
		assert.ElementsMatch(t, []string{
			"a sent ", "a bounced 2", "a viewed 1", "a signed 1", "a signed 2", "a completed ",
			"b sent ", "b declined 2", "c sent ", "c expired ", "d sent ", "d cancelled ",
		}, got)
	})
}
