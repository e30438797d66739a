package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

const otherSigner, copied = "other@example.com", "copy@example.com"

// correcting is an envelope for signer, otherSigner and a CC, in that order.
type correcting struct {
	*account
	revoke  bool
	sent    *signpace.Envelope
	oldLink string // signer's
}

// forEachCorrector runs test with and without RevokeLink. start sends the envelope.
func forEachCorrector(t *testing.T, test func(t *testing.T, start func(*testing.T, signpace.SendParams) correcting)) {
	t.Helper()
	forEachSubject(t, func(t *testing.T, s subject) {
		if _, corrects := s.Provider.(signpace.RecipientCorrector); !corrects {
			t.Skip("TestOperations checks that Correct is refused")
		}
		for _, revoke := range []bool{false, true} {
			t.Run(fmt.Sprint("revoke=", revoke), func(t *testing.T) {
				if (trial{s, operation{prepare: (*account).addCorrectable, call: correct(revoke)}}).refusesParameter(t) {
					t.Skip("TestOperations checks that RevokeLink is refused")
				}
				test(t, func(t *testing.T, params signpace.SendParams) correcting {
					a := s.open(t, mockserver.Config{})
					params.Files, params.CC = sendParams().Files, []string{copied}
					params.Signers = []signpace.Signer{withField(signer, 10), withField(otherSigner, 50)}
					env, err := a.client.Envelopes.Send(t.Context(), params)
					require.NoError(t, err)
					a.envelope, a.recipient = env.ID, env.Recipients[0].ID
					time.Sleep(time.Minute)
					return correcting{a, revoke, env, a.linkOf(env.ID, env.Recipients[0])}
				})
			})
		}
	})
}

func (c correcting) try(ctx context.Context, id, email string) (*signpace.Correction, error) {
	return c.client.Envelopes.Correct(ctx, c.envelope, signpace.CorrectParams{RecipientID: id, Email: email, RevokeLink: c.revoke})
}

func (c correcting) correct(id, email string) *signpace.Correction {
	c.t.Helper()
	done, err := c.try(c.t.Context(), id, email)
	require.NoError(c.t, err)
	assert.Equal(c.t, email, done.Recipient.Email)
	c.corrected = done
	return done
}

// assertInvitations takes every address on the envelope, with the number of invitations that it got.
func (c correcting) assertInvitations(want map[string]int) {
	c.t.Helper()
	c.inviteIfNotTold()
	env := c.read(c.envelope)
	got := map[string]int{}
	for _, r := range env.Recipients {
		got[r.Email] = c.mailsTo(r.Email)
	}
	assert.Equal(c.t, want, got)
	assert.Len(c.t, env.Recipients, len(want))
	var raw struct{ Fields []json.RawMessage }
	require.NoError(c.t, json.Unmarshal(env.Raw, &raw))
	assert.LessOrEqual(c.t, len(raw.Fields), 2, "no signer's field was copied twice")
}

// assertCompletes checks that the old link is dead, and signs with the new one.
func (c correcting) assertCompletes(done *signpace.Correction) {
	c.t.Helper()
	assert.False(c.t, done.OldLinkWorks)
	require.False(c.t, c.signsAt(c.oldLink), "the wrong address can sign")
	require.True(c.t, c.signsAt(c.linkOf(c.envelope, done.Recipient)))
	require.NoError(c.t, c.mock.Sign(c.envelope, otherSigner))
	assert.Equal(c.t, signpace.StatusCompleted, c.read(c.envelope).Status)
}

func TestACorrectionInvitesOnceWhateverIsLost(t *testing.T) {
	repeats := []repeat{
		{name: "same client"},
		{name: "new client", newClient: true},
		{name: "same client after a timeout", timeout: time.Second},
		{name: "new client after a timeout and a pause", timeout: time.Second, newClient: true, pause: 10 * time.Second},
	}
	forEachCorrector(t, func(t *testing.T, start func(*testing.T, signpace.SendParams) correcting) {
		var requests int
		virtually(t, "no fault", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			before := c.mock.Stats().Requests
			done := c.correct(c.recipient, rightSigner)
			requests = c.mock.Stats().Requests - before
			c.inviteIfNotTold()
			c.assertCompletes(done)
		})
		for name, fault := range transientFaults() {
			for skip := range requests {
				for _, r := range repeats {
					virtually(t, fmt.Sprintf("%s at request %d, %s", name, skip+1, r.name), func(t *testing.T) {
						r.run(start(t, signpace.SendParams{}), fault, skip)
					})
				}
			}
		}
	})
}

// repeat is how a caller comes to make a correction again.
type repeat struct {
	name           string
	timeout, pause time.Duration // of the first call, and after it
	newClient      bool
}

func (r repeat) run(c correcting, fault mockserver.Fault, skip int) {
	if skip > 0 {
		c.mock.Inject(mockserver.Fault{Times: skip}) // lets the requests through unharmed
	}
	injected := c.mock.Inject(fault)
	if r.timeout == 0 {
		c.correct(c.recipient, rightSigner)
	} else {
		ctx, stop := context.WithTimeout(c.t.Context(), r.timeout)
		defer stop()
		_, _ = c.try(ctx, c.recipient, rightSigner) // the repeat must work however this ends
	}
	require.Equal(c.t, 1, injected.Hits())
	time.Sleep(r.pause)
	if r.newClient {
		c.connect(apiKey)
	}
	done := c.correct(c.recipient, rightSigner)
	time.Sleep(time.Minute)
	c.inviteIfNotTold()
	assert.Equal(c.t, done.Recipient.ID, c.correct(c.recipient, rightSigner).Recipient.ID, "a repeat after any late work")
	c.assertInvitations(map[string]int{rightSigner: 1, otherSigner: 1, copied: 0})
	assert.Equal(c.t, 1, c.mailsTo(signer))
	c.assertCompletes(done)
}

func TestCorrectingEachKindOfRecipient(t *testing.T) {
	forEachCorrector(t, func(t *testing.T, start func(*testing.T, signpace.SendParams) correcting) {
		virtually(t, "first in turn", func(t *testing.T) {
			c := start(t, signpace.SendParams{Sequential: true})
			done := c.correct(c.recipient, rightSigner)
			c.assertInvitations(map[string]int{rightSigner: 1, otherSigner: 0, copied: 0})
			c.assertCompletes(done)
		})
		virtually(t, "queued", func(t *testing.T) {
			c := start(t, signpace.SendParams{Sequential: true})
			assert.Equal(t, signpace.StatusQueued, c.correct(c.sent.Recipients[1].ID, rightSigner).Recipient.Status)
			c.assertInvitations(map[string]int{signer: 1, rightSigner: 0, copied: 0})
			require.NoError(t, c.mock.Sign(c.envelope, signer))
			c.assertInvitations(map[string]int{signer: 1, rightSigner: 1, copied: 0})
			assert.Zero(t, c.mailsTo(otherSigner))
		})
		virtually(t, "in the app", func(t *testing.T) {
			c := start(t, signpace.SendParams{InApp: true})
			c.assertCompletes(c.correct(c.recipient, rightSigner))
			assert.Empty(t, c.mock.Outbox())
		})
		for _, sequential := range []bool{false, true} {
			virtually(t, fmt.Sprint("a CC, sequential=", sequential), func(t *testing.T) {
				c := start(t, signpace.SendParams{Sequential: sequential})
				done, err := c.try(t.Context(), c.sent.Recipients[2].ID, rightSigner)
				if errors.Is(err, errors.ErrUnsupported) {
					t.Skip(err)
				}
				require.NoError(t, err)
				assert.True(t, done.Recipient.CC)
				c.assertInvitations(map[string]int{signer: 1, otherSigner: map[bool]int{false: 1}[sequential], rightSigner: 0})
			})
		}
		virtually(t, "back and forth", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			id := c.recipient
			for _, email := range []string{rightSigner, signer, rightSigner} {
				id = c.correct(id, email).Recipient.ID
				if c.corrected.Recipient.Mail == signpace.MailUnknown && c.mailsTo(rightSigner) == 0 {
					t.Skip("this vendor invites nobody on a correction, and does not say so")
				}
			}
			c.assertInvitations(map[string]int{rightSigner: 2, otherSigner: 1, copied: 0})
			assert.Equal(t, 2, c.mailsTo(signer))
		})
		virtually(t, "only the name", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			withAddress := signpace.CorrectParams{RecipientID: c.recipient, Email: signer, Name: "Sam"}
			without := signpace.CorrectParams{RecipientID: c.recipient, Name: "Sam Signer"}
			for _, params := range []signpace.CorrectParams{withAddress, withAddress, without, without} {
				done, err := c.client.Envelopes.Correct(t.Context(), c.envelope, params)
				require.NoError(t, err)
				assert.Equal(t, params.Name, done.Recipient.Name)
			}
			c.assertInvitations(map[string]int{signer: 1, otherSigner: 1, copied: 0})
		})
		virtually(t, "to another signer's address", func(t *testing.T) {
			c := start(t, signpace.SendParams{InApp: true})
			_, err := c.try(t.Context(), c.recipient, otherSigner)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			c.assertInvitations(map[string]int{signer: 0, otherSigner: 0, copied: 0})
		})
		virtually(t, "who has opened the envelope", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			require.NoError(t, c.mock.View(c.envelope, signer))
			done := c.correct(c.recipient, rightSigner)
			assert.Equal(t, signpace.StatusPending, done.Recipient.Status)
			for _, r := range c.read(c.envelope).Recipients {
				assert.NotEqual(t, signpace.StatusViewed, r.Status, r.Email)
			}
		})
		virtually(t, "who has signed", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			require.NoError(t, c.mock.Sign(c.envelope, signer))
			_, err := c.try(t.Context(), c.recipient, rightSigner)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			require.ErrorContains(t, err, signer+" has already signed")
		})
		virtually(t, "after another's name was changed", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			_, err := c.client.Envelopes.Correct(t.Context(), c.envelope, signpace.CorrectParams{RecipientID: c.sent.Recipients[1].ID, Name: "Olga"})
			require.NoError(t, err)
			c.correct(c.recipient, rightSigner)
			c.assertInvitations(map[string]int{rightSigner: 1, otherSigner: 1, copied: 0})
		})
		virtually(t, "again, after its own name was changed", func(t *testing.T) {
			c := start(t, signpace.SendParams{})
			id := c.correct(c.recipient, rightSigner).Recipient.ID
			_, err := c.client.Envelopes.Correct(t.Context(), c.envelope, signpace.CorrectParams{RecipientID: id, Name: "Rita"})
			require.NoError(t, err)
			time.Sleep(time.Hour)
			assert.Equal(t, id, c.correct(c.recipient, rightSigner).Recipient.ID)
			c.assertInvitations(map[string]int{rightSigner: 1, otherSigner: 1, copied: 0})
		})
	})
}

// failingStore is a store in memory that can be down or emptied.
type failingStore struct {
	mu      sync.Mutex
	values  map[string][]byte
	down    bool
	forgets bool // it keeps nothing
}

func (s *failingStore) Update(_ context.Context, key string, change func([]byte, time.Time) []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errors.New("connection refused")
	}
	if value := change(s.values[key], time.Now()); value != nil && !s.forgets {
		s.values[key] = value
	}
	return nil
}

func (s *failingStore) restart(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values, s.down = map[string][]byte{}, down
}

func TestCorrectionsThatShareAStore(t *testing.T) {
	forEachCorrector(t, func(t *testing.T, start func(*testing.T, signpace.SendParams) correcting) {
		once := map[string]int{rightSigner: 1, otherSigner: 1, copied: 0}
		withStore := func(t *testing.T) (correcting, *failingStore) {
			c, store := start(t, signpace.SendParams{}), &failingStore{values: map[string][]byte{}}
			c.connect(apiKey, signpace.WithStore(store))
			return c, store
		}
		virtually(t, "three at once", func(t *testing.T) {
			c, store := withStore(t)
			c.mock.Inject(mockserver.Fault{Rate: 1, Delay: 100 * time.Millisecond})
			var all sync.WaitGroup
			for range 3 {
				c.connect(apiKey, signpace.WithStore(store))
				client := c.client
				all.Go(func() {
					_, err := client.Envelopes.Correct(t.Context(), c.envelope, signpace.CorrectParams{RecipientID: c.recipient, Email: rightSigner, RevokeLink: c.revoke})
					assert.NoError(t, err)
				})
			}
			all.Wait()
			c.correct(c.recipient, rightSigner)
			c.assertInvitations(once)
		})
		virtually(t, "the store is down", func(t *testing.T) {
			c, store := withStore(t)
			store.restart(true)
			_, err := c.try(t.Context(), c.recipient, rightSigner)
			if e, failed := errors.AsType[*signpace.Error](err); failed {
				assert.False(t, e.OutcomeUnknown)
				assert.Zero(t, c.mailsTo(rightSigner))
				require.True(t, e.RetryAt.After(time.Now()))
				time.Sleep(time.Minute)
			}
			store.restart(false)
			c.correct(c.recipient, rightSigner)
			c.assertInvitations(once)
		})
		virtually(t, "the store keeps nothing", func(t *testing.T) {
			c, store := withStore(t)
			store.forgets = true
			began := time.Now()
			_, err := c.try(t.Context(), c.recipient, rightSigner)
			assert.Less(t, time.Since(began), 5*time.Minute)
			if err != nil {
				require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
				assert.Zero(t, c.mailsTo(rightSigner))
			}
			store.forgets = false
			c.correct(c.recipient, rightSigner)
			c.assertInvitations(once)
		})
		virtually(t, "the store is emptied while a write is running", func(t *testing.T) {
			c, store := withStore(t)
			_, err := c.client.Envelopes.Correct(t.Context(), c.envelope, signpace.CorrectParams{RecipientID: c.sent.Recipients[1].ID, Name: "Olga"})
			require.NoError(t, err)
			c.mock.Inject(mockserver.Fault{Match: "GET ", Times: 1000}) // lets the reads through
			late := c.mock.Inject(mockserver.Fault{LoseReply: true, CommitAfter: 5 * time.Second})
			brief, stop := context.WithTimeout(t.Context(), time.Second)
			defer stop()
			_, err = c.try(brief, c.recipient, rightSigner)
			require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
			require.Equal(t, 1, late.Hits())
			store.restart(false)
			c.connect(apiKey, signpace.WithStore(store))
			c.correct(c.recipient, rightSigner)
			time.Sleep(time.Minute)
			c.correct(c.recipient, rightSigner)
			c.assertInvitations(once)
		})
	})
}
