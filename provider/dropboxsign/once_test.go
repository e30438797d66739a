package dropboxsign_test

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

func (a *account) onStore(s *store) *signpace.Client {
	return a.connect(dropboxsign.New(), signpace.WithStore(s))
}

func sendKeyed(ctx context.Context, client *signpace.Client, key, email string) (*signpace.Envelope, error) {
	return client.Envelopes.Send(ctx, offer(email), signpace.WithIdempotencyKey(key))
}

// setClaims replaces every claim in the store.
func (s *store) setClaims(value []byte) {
	for key := range s.values {
		if strings.Contains(key, "claim:") {
			s.values[key] = value
		}
	}
}

func TestACallersKeyNeedsAStore(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		key := signpace.WithIdempotencyKey("k")
		_, err := a.client.Envelopes.Send(t.Context(), offer(ada), key)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "WithStore")
		require.ErrorIs(t, a.client.Envelopes.Check(t.Context(), offer(ada), key), errors.ErrUnsupported)
		require.NoError(t, a.client.Envelopes.Check(t.Context(), offer(ada)))
		s := newStore()
		require.NoError(t, a.onStore(s).Envelopes.Check(t.Context(), offer(ada), key))
		assert.Empty(t, s.values)
		assert.Zero(t, a.Stats().Requests)
	})
}

func TestALostReplyIsSettledDespiteALaggingSearch(t *testing.T) {
	for name, fault := range map[string]signpacetest.Fault{
		"lost reply": {LoseReply: true}, "cut reply": {CutReply: true}, "late work": {LoseReply: true, CommitAfter: 30 * time.Second},
		"500": {StatusCode: http.StatusInternalServerError, AfterWork: true}, "409": {StatusCode: http.StatusConflict, AfterWork: true},
	} {
		t.Run(name, func(t *testing.T) {
			onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
				a.send(offer(bob))
				fault.Match = sendRoute
				a.Expect(t, fault)
				env := a.send(offer(ada))
				assert.Equal(t, []string{bob, ada}, a.mailed())
				assert.Equal(t, a.Outbox()[1].EnvelopeID, env.ID)
			})
		})
	}
}

func TestTheKeyOfADoubtWorksInTheSameClient(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseReply: true, CommitAfter: 5 * time.Minute})
		_, err := a.client.Envelopes.Send(t.Context(), offer(ada))
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		key := asError(t, err).IdempotencyKey
		require.NoError(t, a.client.Envelopes.Check(t.Context(), offer(ada), signpace.WithIdempotencyKey(key)))

		_, err = sendKeyed(t.Context(), a.client, key, ada)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		time.Sleep(5 * time.Minute)
		for range 2 {
			env, err := sendKeyed(t.Context(), a.client, key, ada)
			require.NoError(t, err)
			assert.Equal(t, a.Outbox()[0].EnvelopeID, env.ID)
		}
		assert.Equal(t, []string{ada}, a.mailed())
	})
}

func TestALostRequestStaysADoubtAndIsNeverResent(t *testing.T) {
	for name, fault := range map[string]signpacetest.Fault{"lost": {LoseRequest: true}, "503": {StatusCode: http.StatusServiceUnavailable}, "409": {StatusCode: http.StatusConflict}} {
		t.Run(name, func(t *testing.T) {
			onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
				fault.Match = sendRoute
				a.Expect(t, fault)
				s := newStore()
				for _, pause := range []time.Duration{0, time.Second, time.Hour, 20 * 24 * time.Hour} {
					time.Sleep(pause)
					_, err := sendKeyed(t.Context(), a.onStore(s), "k", ada)
					require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
					assert.Positive(t, time.Until(asError(t, err).RetryAt))
				}
				assert.Empty(t, a.mailed())
			})
		})
	}
}

func TestASendThatWasRefusedCanBeRepeated(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		a.Expect(t, signpacetest.Fault{Match: sendRoute, StatusCode: http.StatusBadRequest}, signpacetest.Fault{Match: sendRoute, StatusCode: http.StatusTooManyRequests})
		s := newStore()
		_, err := sendKeyed(t.Context(), a.onStore(s), "k", bob)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		_, err = sendKeyed(t.Context(), a.onStore(s), "k", ada)
		require.NoError(t, err)
		assert.Equal(t, []string{ada}, a.mailed())
	})
}

func TestTwoClientsRacingOnAStoreMailOnce(t *testing.T) {
	onEachMock(t, signpacetest.Config{Limit: 4000, Latency: 80 * time.Millisecond}, func(t *testing.T, a *account) {
		a.Expect(t, signpacetest.Fault{Match: sendRoute, Rate: 0.3, LoseReply: true})
		s := newStore()
		clients := []*signpace.Client{a.onStore(s), a.onStore(s)}
		var ids [20][2]string
		var sends sync.WaitGroup
		for key := range ids {
			for i, client := range clients {
				sends.Go(func() {
					env, err := sendKeyed(t.Context(), client, strconv.Itoa(key), ada)
					if assert.NoError(t, err) {
						ids[key][i] = env.ID
					}
				})
			}
		}
		sends.Wait()
		assert.Len(t, a.mailed(), len(ids))
		for _, pair := range ids {
			assert.Equal(t, pair[0], pair[1])
		}
	})
}

func TestAStoreThatFailsSendsNothing(t *testing.T) {
	for name, fail := range map[string]func(context.Context, string) error{
		"down": func(context.Context, string) error { return assert.AnError },
		"hangs": func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
				s := newStore()
				s.before = fail
				client := a.onStore(s)
				_, keyed := sendKeyed(t.Context(), client, "k", ada)
				_, keyless := client.Envelopes.Send(t.Context(), offer(ada))
				for _, err := range []error{keyed, keyless} {
					require.ErrorContains(t, err, "the store is down")
					require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
				}
				assert.Zero(t, a.Stats().Envelopes)

				s.before = nil
				time.Sleep(time.Minute)
				_, err := sendKeyed(t.Context(), client, "k", ada)
				require.NoError(t, err)
				assert.Equal(t, []string{ada}, a.mailed())
			})
		})
	}
}

// The previous release named a claim by the API key, and not by the account.
func TestAClaimUnderItsFormerNameIsStillRead(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseRequest: true})
		s := newStore()
		// An account whose name is its API key has the name that the previous release gave it.
		_, err := sendKeyed(t.Context(), a.connect(dropboxsign.New(), signpace.WithStore(s), signpace.WithAccount(signpacetest.APIKey)), "k", ada)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		_, err = sendKeyed(t.Context(), a.onStore(s), "k", ada)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.Empty(t, a.mailed())
	})
}

func TestADamagedRecordSendsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		value      string
		sameClient bool
	}{
		"garbage":         {value: "\x00garbage"},
		"a later format":  {value: `{"version":99}`},
		"an unknown step": {value: `{"version":1,"step":"mxiling"}`},
		"lost":            {sameClient: true},
		"rolled back":     {value: `{"version":1,"step":"drafting"}`, sameClient: true},
	} {
		t.Run(name, func(t *testing.T) {
			onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
				a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseRequest: true})
				s := newStore()
				client := a.onStore(s)
				_, err := sendKeyed(t.Context(), client, "k", ada)
				require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
				s.setClaims([]byte(c.value))
				if !c.sameClient {
					client = a.onStore(s)
				}
				_, err = sendKeyed(t.Context(), client, "k", ada)
				require.Error(t, err)
				assert.Empty(t, a.mailed())
			})
		})
	}
}

func TestAKeyIsRecognisedByItsRecordOrElseBySearch(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		kept := newStore()
		first, err := sendKeyed(t.Context(), a.onStore(kept), "k", ada)
		require.NoError(t, err)
		time.Sleep(time.Minute)
		for _, s := range []*store{kept, newStore()} {
			_, err = sendKeyed(t.Context(), a.onStore(s), "k", bob)
			require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)
			_, err = sendKeyed(t.Context(), a.connect(dropboxsign.New(dropboxsign.WithTestMode()), signpace.WithStore(s)), "k", ada)
			require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)
			again, err := sendKeyed(t.Context(), a.onStore(s), "k", ada)
			require.NoError(t, err)
			assert.Equal(t, first.ID, again.ID)
		}
		require.NoError(t, a.client.Envelopes.Cancel(t.Context(), first.ID))
		time.Sleep(time.Minute)
		again, err := sendKeyed(t.Context(), a.onStore(kept), "k", ada)
		require.NoError(t, err)
		assert.Equal(t, signpace.StatusCancelled, again.Status)
		assert.Equal(t, []string{ada}, a.mailed())
	})
}

// runBulk runs job with a new client, as a new process would.
func (a *account) runBulk(job bulk.Job, emails ...string) bulk.Summary {
	a.t.Helper()
	summary, err := bulk.Run(a.t.Context(), a.connect(dropboxsign.New()), job, func(yield func(bulk.Row, error) bool) {
		for _, email := range emails {
			if !yield(bulk.Row{Signers: []bulk.Signer{{Email: email}}}, nil) {
				return
			}
		}
	})
	require.NoError(a.t, err)
	return summary
}

func TestBulkReportsDoubtsAndSettlesThemLater(t *testing.T) {
	for _, resend := range []bool{false, true} {
		t.Run("ResendUnknown="+strconv.FormatBool(resend), func(t *testing.T) {
			onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
				job := bulk.Job{Journal: filepath.Join(t.TempDir(), "job.db"), Send: offer(), Workers: 1}
				a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseReply: true, CommitAfter: 10 * time.Minute}, signpacetest.Fault{Match: sendRoute, LoseRequest: true})
				assert.Equal(t, bulk.Summary{Sent: 1, Unknown: 2}, a.runBulk(job, ada, bob, eve))
				time.Sleep(40 * 24 * time.Hour) // longer than any record but the journal lasts

				job.ResendUnknown = resend
				want, mailed := bulk.Summary{Sent: 2, Unknown: 1, SentEarlier: 1}, []string{eve, ada}
				if resend {
					want, mailed = bulk.Summary{Sent: 3, SentEarlier: 1}, append(mailed, bob)
				}
				assert.Equal(t, want, a.runBulk(job, ada, bob, eve))
				a.runBulk(job, ada, bob, eve)
				assert.Equal(t, mailed, a.mailed())
			})
		})
	}
}

func TestBulkDoesNotResendWhenTheSearchFails(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		job := bulk.Job{Journal: filepath.Join(t.TempDir(), "job.db"), Send: offer(), ResendUnknown: true}
		a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseRequest: true})
		assert.Equal(t, bulk.Summary{Unknown: 1}, a.runBulk(job, ada), "a doubt of this run is not resent")
		a.Expect(t, signpacetest.Fault{Match: "/list", Rate: 1, StatusCode: http.StatusServiceUnavailable})
		assert.Equal(t, bulk.Summary{Unknown: 1}, a.runBulk(job, ada))
		assert.Empty(t, a.mailed())
	})
}

func TestBulkReportsARowWhoseFieldsDoNotFit(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		job := bulk.Job{Journal: filepath.Join(t.TempDir(), "job.db"), Send: offer(ada)}
		job.Send.Files = []signpace.File{signpace.FileFromBytes("document.pdf", samplepdf.Damaged())}
		job.Send.Signers[0].Fields = []signpace.Field{{Page: 9, Width: 10, Height: 5, PageWidth: 612, PageHeight: 792}}
		assert.Equal(t, 1, a.runBulk(job, ada).MailDropped)
	})
}

func TestWorkersThatStartTogetherAskOnceWhetherTheAccountHasSent(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		const workers = 20
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Latency: 100 * time.Millisecond})
		testkit.Drive(workers, workers, func(n int) {
			testkit.Send(t, client, offer(testkit.PersonNumber(n)), signpace.WithIdempotencyKey(testkit.PersonNumber(n)))
		})
		assert.Equal(t, 2+2*workers, vendor.Stats().Requests, "the account and its newest envelopes, then a search and a send for each")
	})
}
