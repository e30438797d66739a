package documenso_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

const wrongAddress, rightAddress, secondSigner = "wrong@example.com", "right@example.com", "second@example.com"

// misaddressed is an envelope for wrongAddress and secondSigner, on a server whose mail takes a second.
type misaddressed struct {
	t      *testing.T
	vendor *signpacetest.Server
	sent   *signpace.Envelope
}

func withMisaddressed(t *testing.T, name string, params signpace.SendParams, cfg signpacetest.Config, test func(*testing.T, misaddressed)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			cfg.Vendor, cfg.MailDelay = signpacetest.Documenso, time.Second
			client, vendor := signpacetest.New(t, cfg)
			params.Files = []signpace.File{signpacetest.PDF()}
			for _, email := range []string{wrongAddress, secondSigner} { // one position, so that fields don't tell them apart
				params.Signers = append(params.Signers, signpace.Signer{Email: email, Fields: []signpace.Field{{Page: 1, X: 10, Y: 80, Width: 30, Height: 5}}})
			}
			sent, err := client.Envelopes.Send(t.Context(), params)
			require.NoError(t, err)
			test(t, misaddressed{t, vendor, sent})
		})
	})
}

// process returns a client that shares nothing with the others.
func (m misaddressed) process(opts ...signpace.Option) *signpace.Client {
	client, err := m.vendor.NewClient(opts...)
	require.NoError(m.t, err)
	return client
}

func (m misaddressed) to(signer int, email string) signpace.CorrectParams {
	return signpace.CorrectParams{RecipientID: m.sent.Recipients[signer].ID, Email: email}
}

func (m misaddressed) try(params signpace.CorrectParams, opts ...signpace.Option) (*signpace.Correction, error) {
	return m.process(opts...).Envelopes.Correct(m.t.Context(), m.sent.ID, params)
}

func (m misaddressed) correct(params signpace.CorrectParams, opts ...signpace.Option) *signpace.Correction {
	m.t.Helper()
	done, err := m.try(params, opts...)
	require.NoError(m.t, err)
	return done
}

// post makes one of the server's own calls on the envelope.
func (m misaddressed) post(action string, data map[string]any) {
	m.t.Helper()
	body := map[string]any{"envelopeId": m.sent.ID, "data": []any{data}}
	require.NoError(m.t, m.process().Do(m.t.Context(), http.MethodPost, "/envelope/"+action, body, nil))
}

// assertSigners takes each of the envelope's recipients as "address mails".
func (m misaddressed) assertSigners(want ...string) *signpace.Envelope {
	m.t.Helper()
	time.Sleep(time.Minute)
	env, err := m.process().Envelopes.Get(m.t.Context(), m.sent.ID)
	require.NoError(m.t, err)
	mails := map[string]int{}
	for _, mail := range m.vendor.Outbox() {
		mails[mail.To]++
	}
	var got []string
	for _, r := range env.Recipients {
		got = append(got, fmt.Sprint(strings.TrimSuffix(r.Email, "@example.com"), " ", mails[r.Email]))
	}
	assert.ElementsMatch(m.t, want, got)
	return env
}

func (m misaddressed) assertOldLinkIsDead() {
	m.t.Helper()
	for _, message := range m.vendor.Messages() {
		if message.To == wrongAddress && message.Link != "" {
			_, err := m.vendor.SignAt(message.Link)
			require.Error(m.t, err)
		}
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// before runs event just before the first request whose path has the suffix.
func (m misaddressed) before(suffix string, event func()) signpace.Option {
	event = sync.OnceFunc(event)
	return signpace.WithHTTPClient(&http.Client{Transport: transportFunc(func(req *http.Request) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, suffix) {
			event()
		}
		if err := req.Context().Err(); err != nil {
			return nil, err
		}
		return m.vendor.Transport().RoundTrip(req)
	})})
}

// killedBefore leaves a correction half done.
func (m misaddressed) killedBefore(suffix string, params signpace.CorrectParams) {
	m.t.Helper()
	ctx, kill := context.WithCancel(m.t.Context())
	defer kill()
	_, err := m.process(m.before(suffix, kill)).Envelopes.Correct(ctx, m.sent.ID, params)
	require.Error(m.t, err)
}

func TestACorrectionWhileMailIsInFlight(t *testing.T) {
	for _, pause := range []time.Duration{0, 500 * time.Millisecond, time.Minute} {
		withMisaddressed(t, fmt.Sprint("after ", pause), signpace.SendParams{}, signpacetest.Config{}, func(_ *testing.T, m misaddressed) {
			time.Sleep(pause)
			m.correct(m.to(0, rightAddress))
			m.assertSigners("right 1", "second 1")
			m.assertOldLinkIsDead()
		})
	}
	withMisaddressed(t, "two in a row", signpace.SendParams{}, signpacetest.Config{}, func(_ *testing.T, m misaddressed) {
		m.correct(m.to(0, rightAddress))
		m.correct(m.to(1, "third@example.com"))
		m.assertSigners("right 1", "third 1")
	})
}

func TestProcessesWithNoStoreCorrectOnce(t *testing.T) {
	race := func(m misaddressed, all ...signpace.CorrectParams) []error {
		errs := make([]error, len(all))
		var running sync.WaitGroup
		for i, params := range all {
			running.Go(func() { _, errs[i] = m.try(params) })
		}
		running.Wait()
		return errs
	}
	for seed := range uint64(10) {
		cfg := signpacetest.Config{Seed: seed, Latency: 200 * time.Millisecond, Skew: time.Duration(seed%3) * time.Hour}
		for _, killed := range []string{"", "/field/create-many", "/recipient/delete", "/redistribute"} {
			withMisaddressed(t, fmt.Sprint(seed, " the same ", killed), signpace.SendParams{Sequential: seed%2 == 1}, cfg, func(t *testing.T, m misaddressed) {
				params := m.to(0, rightAddress)
				if killed != "" {
					m.killedBefore(killed, params)
				}
				require.NoError(t, errors.Join(race(m, params, params, params)...))
				m.assertSigners("right 1", fmt.Sprint("second ", 1-seed%2))
				m.assertOldLinkIsDead()
			})
		}
		withMisaddressed(t, fmt.Sprint(seed, " two signers"), signpace.SendParams{}, cfg, func(t *testing.T, m misaddressed) {
			require.NoError(t, errors.Join(race(m, m.to(0, rightAddress), m.to(1, "third@example.com"))...))
			m.assertSigners("right 1", "third 1")
		})
		withMisaddressed(t, fmt.Sprint(seed, " two addresses"), signpace.SendParams{}, cfg, func(t *testing.T, m misaddressed) {
			errs := race(m, m.to(0, rightAddress), m.to(0, "third@example.com"))
			require.ErrorIs(t, errors.Join(errs...), signpace.ErrNotFound)
			m.assertSigners(map[bool]string{true: "right 1", false: "third 1"}[errs[0] == nil], "second 1")
		})
	}
}

func TestShortCallsFinishAHalfDoneCorrection(t *testing.T) {
	withMisaddressed(t, "new processes", signpace.SendParams{}, signpacetest.Config{Skew: -time.Hour}, func(t *testing.T, m misaddressed) {
		params := m.to(0, rightAddress)
		m.killedBefore("/redistribute", params)
		brief := func() error {
			ctx, stop := context.WithTimeout(t.Context(), 2*time.Second)
			defer stop()
			_, err := m.process().Envelopes.Correct(ctx, m.sent.ID, params)
			return err
		}
		var e *signpace.Error
		require.ErrorAs(t, brief(), &e)
		require.ErrorIs(t, e, signpace.ErrIdempotencyInProgress)
		time.Sleep(time.Until(e.RetryAt))
		require.NoError(t, brief())
		m.assertSigners("right 1", "second 1")
	})
}

func TestAHalfDoneCorrectionGivesWayToAnotherAddress(t *testing.T) {
	withMisaddressed(t, "killed", signpace.SendParams{}, signpacetest.Config{}, func(_ *testing.T, m misaddressed) {
		m.killedBefore("/recipient/delete", m.to(0, "third@example.com"))
		m.correct(m.to(0, rightAddress))
		m.assertSigners("right 1", "second 1")
	})
}

func TestTheStrangerSignsInTheMiddleOfACorrection(t *testing.T) {
	for _, step := range []string{"/recipient/create-many", "/field/create-many", "/recipient/delete"} {
		withMisaddressed(t, step, signpace.SendParams{}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
			signs := m.before(step, func() { assert.NoError(t, m.vendor.Sign(m.sent.ID, wrongAddress)) })
			for range 2 {
				_, err := m.try(m.to(0, rightAddress), signs)
				require.ErrorIs(t, err, signpace.ErrInvalidRequest)
				require.ErrorContains(t, err, wrongAddress+" has already signed")
				m.assertSigners("wrong 1", "second 1")
			}
		})
	}
	withMisaddressed(t, "after a kill", signpace.SendParams{}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		m.killedBefore("/recipient/delete", m.to(0, rightAddress))
		require.NoError(t, m.vendor.Sign(m.sent.ID, wrongAddress))
		_, err := m.try(m.to(0, rightAddress))
		require.ErrorContains(t, err, wrongAddress+" has already signed")
		m.assertSigners("wrong 1", "second 1")
	})
}

func TestAnotherSignerIsNeverTakenForAReplacement(t *testing.T) {
	withMisaddressed(t, "in the app", signpace.SendParams{InApp: true}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		_, err := m.try(m.to(0, secondSigner))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		_, err = m.try(signpace.CorrectParams{RecipientID: "0", Email: secondSigner})
		require.ErrorIs(t, err, signpace.ErrNotFound)

		m.correct(m.to(1, "third@example.com"))
		time.Sleep(time.Hour)
		_, err = m.try(m.to(0, "third@example.com"))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		m.correct(m.to(0, rightAddress))
		_, err = m.try(m.to(0, "third@example.com"))
		require.ErrorIs(t, err, signpace.ErrNotFound)
		m.assertSigners("right 0", "third 0")
	})
}

func TestACorrectedLinkStillExpires(t *testing.T) {
	for _, revoke := range []bool{false, true} {
		for name, params := range map[string]signpace.SendParams{"queued": {Sequential: true}, "in the app": {InApp: true}, "both": {Sequential: true, InApp: true}} {
			params.ExpiresInDays = 7
			withMisaddressed(t, fmt.Sprint(name, ", revoke=", revoke), params, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
				change := m.to(1, rightAddress)
				change.RevokeLink = revoke
				assert.WithinDuration(t, time.Now().AddDate(0, 0, 7), m.correct(change).Recipient.ExpiresAt, time.Minute)
				m.assertSigners(map[bool]string{false: "wrong 1", true: "wrong 0"}[params.InApp], "right 0")
			})
		}
	}
	withMisaddressed(t, "queued behind a changed name", signpace.SendParams{Sequential: true}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		time.Sleep(time.Minute)
		m.correct(signpace.CorrectParams{RecipientID: m.sent.Recipients[0].ID, Name: "Wanda"})
		change := m.to(1, rightAddress)
		change.RevokeLink = true
		_, err := m.try(change)
		require.ErrorContains(t, err, "correct without RevokeLink")
		assert.False(t, m.correct(m.to(1, rightAddress)).Recipient.ExpiresAt.IsZero())
		m.assertSigners("wrong 1", "right 0")
	})
}

func TestTheTurnPassesInTheMiddleOfACorrection(t *testing.T) {
	for step, revoke := range map[string]bool{"/update-many": false, "/field/create-many": true, "/recipient/delete": true} {
		withMisaddressed(t, step, signpace.SendParams{Sequential: true}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
			time.Sleep(time.Minute)
			change := m.to(1, rightAddress)
			change.RevokeLink = revoke
			done := m.correct(change, m.before(step, func() { assert.NoError(t, m.vendor.Sign(m.sent.ID, wrongAddress)) }))
			assert.False(t, done.OldLinkWorks)
			m.assertSigners("wrong 1", "right 1")
			mailed := m.vendor.Messages()[1]
			require.Equal(t, secondSigner, mailed.To)
			_, err := m.vendor.SignAt(mailed.Link)
			require.Error(t, err)
		})
	}
}

// Earlier releases changed the address in place and distributed, or with RevokeLink added a
// replacement, copied the fields, deleted the old recipient and distributed.
func TestACorrectionThatAnEarlierReleaseBeganIsFinished(t *testing.T) {
	inPlace := func(m misaddressed) {
		id, err := strconv.Atoi(m.sent.Recipients[0].ID)
		require.NoError(m.t, err)
		m.post("recipient/update-many", map[string]any{"id": id, "email": rightAddress})
	}
	for name, begin := range map[string]func(misaddressed){
		"changed in place": func(m misaddressed) {
			time.Sleep(time.Minute)
			inPlace(m)
		},
		"changed in place while the mail was in flight": inPlace,
		"replacement added": func(m misaddressed) {
			m.post("recipient/create-many", map[string]any{"email": rightAddress, "name": "", "role": "SIGNER"})
		},
	} {
		withMisaddressed(t, name, signpace.SendParams{}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
			begin(m)
			assert.False(t, m.correct(m.to(0, rightAddress)).OldLinkWorks)
			m.assertSigners("right 1", "second 1")
			m.assertOldLinkIsDead()
		})
	}
	withMisaddressed(t, "finished in place", signpace.SendParams{}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		time.Sleep(time.Minute)
		inPlace(m)
		m.post("distribute", nil)
		time.Sleep(time.Minute)
		assert.True(t, m.correct(m.to(0, rightAddress)).OldLinkWorks)
		m.assertSigners("right 1", "second 1")
	})
}

func TestASignerWithAnEmailFieldIsRefusedWithTheReason(t *testing.T) {
	withMisaddressed(t, "filled by distribute", signpace.SendParams{InApp: true}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		id, err := strconv.Atoi(m.sent.Recipients[0].ID)
		require.NoError(t, err)
		m.post("field/create-many", map[string]any{"recipientId": id, "type": "EMAIL", "page": 1, "positionX": 1, "positionY": 1, "width": 9, "height": 9})
		m.post("distribute", nil)
		_, err = m.try(m.to(0, rightAddress))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		require.ErrorContains(t, err, "EMAIL field")
		require.ErrorContains(t, err, "cancel the envelope and send it again")
		m.assertSigners("wrong 0", "second 0")
	})
}

func TestACorrectionWhoseLeaseIsTooShortTakesALongerOne(t *testing.T) {
	withMisaddressed(t, "slow replies", signpace.SendParams{}, signpacetest.Config{}, func(_ *testing.T, m misaddressed) {
		m.vendor.Inject(signpacetest.Fault{Match: "/recipient/create-many", Rate: 1, Delay: 21 * time.Second})
		m.correct(m.to(0, rightAddress))
		m.assertSigners("right 1", "second 1")
	})
}

func TestACorrectionThatCannotKeepItsLeaseEnds(t *testing.T) {
	withMisaddressed(t, "slow replies", signpace.SendParams{}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		m.vendor.Inject(signpacetest.Fault{Rate: 1, Delay: 50 * time.Second})
		_, err := m.try(m.to(0, rightAddress))
		var e *signpace.Error
		require.ErrorAs(t, err, &e)
		assert.False(t, e.OutcomeUnknown)
		assert.True(t, e.RetryAt.After(time.Now()))
		assert.Len(t, m.vendor.Outbox(), 2)
		m.vendor.Heal()
		m.correct(m.to(0, rightAddress))
		m.assertSigners("right 1", "second 1")
	})
}

func TestAnInvitationThatArrivesJustInTimeIsNotRepeated(t *testing.T) {
	withMisaddressed(t, "its mail outlasts the settle time", signpace.SendParams{}, signpacetest.Config{}, func(t *testing.T, m misaddressed) {
		m.vendor.Expect(t, signpacetest.Fault{Match: "/redistribute", LoseReply: true, CommitAfter: 9900 * time.Millisecond})
		m.correct(m.to(0, rightAddress))
		m.assertSigners("right 1", "second 1")
	})
}
