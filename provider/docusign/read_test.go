package docusign_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

func TestAnEnvelopeOfThreeYearsAgoIsFound(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann), signpace.WithIdempotencyKey("row")).ID
		require.NoError(t, a.mock.Sign(id, ann))
		time.Sleep(3 * 365 * 24 * time.Hour)
		a.restart()

		require.NoError(t, a.Envelopes.Download(t.Context(), id, io.Discard))
		envs, err := a.Envelopes.GetMany(t.Context(), []string{id})
		require.NoError(t, err)
		assert.Len(t, envs, 1)
		var listed []string
		for env, err := range a.Envelopes.List(t.Context(), signpace.ListParams{}) {
			require.NoError(t, err)
			listed = append(listed, env.ID)
		}
		assert.Equal(t, []string{id}, listed)
		assert.Equal(t, id, a.send(offer(ann), signpace.WithIdempotencyKey("row")).ID)
	})
}

// countStatusReads counts the reads of anything but a document, from now on.
func (a *account) countStatusReads() *int {
	var reads int
	a.intercept = func(req *http.Request, _ string) *http.Response {
		if req.Method == http.MethodGet && !strings.Contains(req.URL.Path, "/documents/") {
			reads++
		}
		return nil
	}
	return &reads
}

func TestDownloadsDoNotReadAFinalStatusAgain(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann)).ID
		require.ErrorIs(t, a.Envelopes.Download(t.Context(), id, io.Discard), signpace.ErrNotReady)
		require.NoError(t, a.mock.Sign(id, ann))
		for name, first := range map[string]func() error{
			"Download": func() error { return a.Envelopes.Download(t.Context(), id, io.Discard) },
			"Wait":     func() error { _, err := a.Envelopes.Wait(t.Context(), id); return err },
			"GetMany":  func() error { _, err := a.Envelopes.GetMany(t.Context(), []string{id}); return err },
		} {
			reads := a.countStatusReads()
			require.NoError(t, first())
			require.NoError(t, a.Envelopes.DownloadAuditTrail(t.Context(), id, io.Discard))
			time.Sleep(time.Hour)
			require.NoError(t, a.Envelopes.Download(t.Context(), id, io.Discard))
			assert.Equal(t, 1, *reads, name)
			a.restart()
		}
	})
}

func TestResendNamesOnlyTheRecipientsID(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann, bob)).ID
		var sent string
		a.intercept = func(_ *http.Request, body string) *http.Response {
			sent = body
			return nil
		}
		require.NoError(t, a.Envelopes.Resend(t.Context(), id, "2"))
		assert.JSONEq(t, `{"signers":[{"recipientId":"2"}]}`, sent)
		assert.Equal(t, []string{ann, bob, bob}, a.mailed())
	})
}

func TestAnInPersonSignerHasANameAndAnAddress(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		a.answerOnce("GET ", http.StatusOK, `{"envelopeId":"e","status":"sent","recipients":{"inPersonSigners":[
			{"recipientId":"1","hostName":"Bob","hostEmail":"bob@example.com","signerName":"Ann","signerEmail":"ann@example.com"}]}}`)
		signer := a.get("e").Recipients[0]
		assert.Equal(t, "Ann", signer.Name)
		assert.Equal(t, ann, signer.Email)
	})
}

func TestWaitsShareTheirPollsWhileTheHourIsSpent(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann)).ID
		a.mock.Spend(3000)
		time.AfterFunc(100*time.Minute, func() { assert.NoError(t, a.mock.Sign(id, ann)) })
		wait := func() {
			env, err := a.Envelopes.Wait(t.Context(), id)
			if assert.NoError(t, err) {
				assert.Equal(t, signpace.StatusCompleted, env.Status)
				assert.Equal(t, ann, env.Recipients[0].Email)
				env.Recipients[0].Email = "changed by one caller"
			}
		}
		start := time.Now()
		var waits sync.WaitGroup
		for range 3 {
			waits.Go(wait)
		}
		waits.Wait()
		wait()
		assert.Zero(t, a.mock.Stats().PolledTooSoon)
		assert.Less(t, time.Since(start), 115*time.Minute, "the first poll after the signature ends every wait")
	})
}
