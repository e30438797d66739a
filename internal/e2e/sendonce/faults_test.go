package sendonce_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

func TestATimeoutAfterTheWorkMailsOnce(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		for _, match := range []string{"POST ", "/distribute"} {
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			vendor.Inject(signpacetest.Fault{Match: match, Delay: time.Hour})
			assert.Equal(t, signpace.StatusPending, testkit.Send(t, client, testkit.Offer(testkit.Signer)).Status)
			assert.Len(t, vendor.Outbox(), 1)
			if name == signpacetest.Documenso {
				ids, err := testkit.Listed(t, client, signpace.ListParams{})
				require.NoError(t, err)
				assert.Len(t, ids, 1, "a draft whose reply was lost has been removed")
			}
		}
	})
}

func TestCallsWithOneKey(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 100 * time.Millisecond})
		ids := make([]string, 10)
		took := testkit.Drive(10, 10, func(n int) {
			ids[n] = testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("a")).ID
		})
		assert.Equal(t, ids[:9], ids[1:])
		assert.Less(t, took, 5*time.Second)

		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.SecondSigner), signpace.WithIdempotencyKey("a"))
		require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)
		for _, similar := range []string{"A", "a:b", "_", "%"} {
			testkit.Send(t, client, testkit.Offer(testkit.SecondSigner), signpace.WithIdempotencyKey(similar))
		}
		testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("a"))
		assert.Equal(t, []string{testkit.Signer, testkit.SecondSigner, testkit.SecondSigner, testkit.SecondSigner, testkit.SecondSigner}, testkit.Mailed(vendor))
	})
}

func TestADistributeInDoubtNamesItsEnvelope(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.Inject(signpacetest.Fault{Match: "/distribute", LoseReply: true})
		time.AfterFunc(time.Second, func() { vendor.Inject(signpacetest.Fault{StatusCode: 503, Rate: 1}) })
		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)

		vendor.Heal()
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey(testkit.Failure(t, err).IdempotencyKey))
		assert.Equal(t, env.ID, testkit.Failure(t, err).EnvelopeID)
		assert.Equal(t, env.IdempotencyKey, testkit.Get(t, client, env.ID).IdempotencyKey)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

// The first create commits late, after its call has ended, and leaves a draft that nobody will send.
func TestADraftThatCommitsLateOnlyDelaysTheRepeat(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.Inject(
			signpacetest.Fault{Match: "/create", LoseReply: true, CommitAfter: 2 * time.Second},
			signpacetest.Fault{Match: "/distribute", LoseReply: true, CommitAfter: 9 * time.Second})
		_, err := testkit.SendWithin(t, client, 3*time.Second, testkit.Signer)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		time.Sleep(3 * time.Second)
		require.Equal(t, 2, vendor.Stats().Envelopes)

		testkit.Send(t, testkit.AnotherClient(t, vendor), testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey(testkit.Signer))
		time.Sleep(time.Minute)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

// The usual lease is over before the second of these requests may leave.
func TestALowCeilingGetsALongerLease(t *testing.T) {
	for _, name := range []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign} {
		testkit.Virtually(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			slow := testkit.AnotherClient(t, vendor, signpace.WithCeiling(1, time.Minute))
			testkit.Send(t, slow, testkit.Offer(testkit.PersonNumber(0)), signpace.WithIdempotencyKey("first"))
			drafts := vendor.Stats().Envelopes
			testkit.Send(t, slow, testkit.Offer(testkit.PersonNumber(1)), signpace.WithIdempotencyKey("second"))
			assert.Equal(t, drafts+1, vendor.Stats().Envelopes, "the client has learnt how long a send takes")

			// Another process respects the longer lease, at whatever moment it comes.
			for n := range 20 {
				key, params := signpace.WithIdempotencyKey(fmt.Sprint(n)), testkit.Offer(testkit.PersonNumber(2+n))
				testkit.Drive(2, 2, func(process int) {
					client := slow
					if process == 1 {
						time.Sleep(time.Duration(n) * 15 * time.Second)
						client = testkit.AnotherClient(t, vendor)
					}
					testkit.Send(t, client, params, key)
				})
			}
			testkit.AssertMailedOnce(t, vendor, 22)
		})
	}
}

// unreliable starts a vendor that fails a fifth of its requests.
func unreliable(t *testing.T, name signpacetest.Vendor, seed uint64) *signpacetest.Server {
	t.Helper()
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 100 * time.Millisecond, Seed: seed})
	const each = 0.2 / 8
	vendor.Inject(
		signpacetest.Fault{Rate: each, LoseRequest: true},
		signpacetest.Fault{Rate: each, LoseReply: true},
		signpacetest.Fault{Rate: each, CutReply: true},
		signpacetest.Fault{Rate: each, StatusCode: 503},
		signpacetest.Fault{Rate: each, StatusCode: 500, AfterWork: true},
		signpacetest.Fault{Rate: each, LoseReply: true, CommitAfter: time.Second},
		signpacetest.Fault{Rate: each, LoseReply: true, CommitAfter: 9 * time.Second},
		signpacetest.Fault{Rate: each, StatusCode: 504, AfterWork: true, CommitAfter: 5 * time.Second},
	)
	return vendor
}

const sendsPerAccount = 250

// rounds is how many accounts a test sends on. At full size that makes 10,000 sends.
func rounds() uint64 { return uint64(testkit.Sized(1, 40)) }

func TestTenThousandSendsUnderFaultsMailNobodyTwice(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		ends := map[string]int{}
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			errs := sendWithCrashes(t, vendor, name, seed)
			counts := testkit.MailCounts(vendor)
			for n, err := range errs {
				switch mails := counts[testkit.PersonNumber(n)]; {
				case err == nil:
					ends["sent"]++
					require.Equal(t, 1, mails)
				case errors.Is(err, signpace.ErrOutcomeUnknown):
					ends["unknown"]++
					require.LessOrEqual(t, mails, 1)
				default:
					ends["not sent"]++
					require.Zero(t, mails, "%v", err)
				}
			}
		}
		t.Log(ends)
		assert.Greater(t, ends["sent"], int(rounds())*sendsPerAccount*testkit.Sized(98, 99)/100)
	})
}

// sendWithCrashes cuts a fifth of the calls short, and has a new client repeat them with the same key.
func sendWithCrashes(t *testing.T, vendor *signpacetest.Server, name signpacetest.Vendor, seed uint64) []error {
	t.Helper()
	template := vendor.AddTemplate(signpacetest.Template{Slots: []string{"employee"}})
	call := func(ctx context.Context, client *signpace.Client, n int, opts ...signpace.CallOption) (err error) {
		if name == signpacetest.Documenso && n%3 == 0 {
			recipients := []signpace.TemplateRecipient{{Slot: "employee", Email: testkit.PersonNumber(n)}}
			_, err = client.Templates.Send(ctx, signpace.TemplateSendParams{TemplateID: template, Recipients: recipients}, opts...)
		} else {
			_, err = client.Envelopes.Send(ctx, testkit.Offer(testkit.PersonNumber(n)), opts...)
		}
		return err
	}
	client, err := vendor.NewClient()
	require.NoError(t, err)
	errs := make([]error, sendsPerAccount)
	testkit.Drive(8, sendsPerAccount, func(n int) {
		random := rand.New(rand.NewPCG(seed, uint64(n)))
		if random.IntN(5) > 0 {
			errs[n] = call(t.Context(), client, n)
			return
		}
		key := signpace.WithIdempotencyKey(fmt.Sprint("offer-", n))
		crashing, crash := context.WithCancel(t.Context())
		defer time.AfterFunc(time.Duration(random.Int64N(int64(time.Second))), crash).Stop()
		first := call(crashing, client, n, key)
		// A request that was on the wire at the crash arrives within a round trip.
		time.Sleep(200 * time.Millisecond)
		restarted, err := vendor.NewClient()
		require.NoError(t, err)
		if errs[n] = call(t.Context(), restarted, n, key); errs[n] != nil && (first == nil || errors.Is(first, signpace.ErrOutcomeUnknown)) {
			errs[n] = first // the repeat speaks only for itself
		}
	})
	return errs
}

// The same faults make duplicates with plain go-retryablehttp, so the test above can fail.
func TestPlainRetriesUnderTheSameFaultsMailTwice(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		twice := 0
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			plain := &plainClient{vendor: vendor, Client: retryablehttp.NewClient()}
			plain.Logger, plain.HTTPClient = nil, &http.Client{Transport: vendor.Transport()}
			testkit.Drive(8, sendsPerAccount, func(n int) { plain.send(name, testkit.PersonNumber(n)) })
			for _, mails := range testkit.MailCounts(vendor) {
				if mails > 1 {
					twice++
				}
			}
		}
		t.Log(twice, "mailed more than once")
		assert.Positive(t, twice)
	})
}

type plainClient struct {
	*retryablehttp.Client
	vendor *signpacetest.Server
}

func (c *plainClient) send(name signpacetest.Vendor, email string) {
	form := func(field, value, fileField string) string {
		return fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"+
			"--b\r\nContent-Disposition: form-data; name=%q; filename=\"a.pdf\"\r\nContent-Type: application/pdf\r\n\r\n%%PDF-\r\n--b--\r\n", field, value, fileField)
	}
	const multipart = "multipart/form-data; boundary=b"
	if name == signpacetest.LetsSign {
		c.post("/v1/signing-requests", multipart, form("signers", `[{"role":"a","email":"`+email+`"}]`, "file"))
		return
	}
	payload := `{"title":"a","type":"DOCUMENT","recipients":[{"role":"SIGNER","email":"` + email + `","fields":[{"type":"SIGNATURE","page":1}]}]}`
	draft := c.post("/envelope/create", multipart, form("payload", payload, "files"))
	c.post("/envelope/distribute", "application/json", string(bytes.Replace(draft, []byte(`"id"`), []byte(`"envelopeId"`), 1)))
}

func (c *plainClient) post(path, contentType, body string) []byte {
	req, err := retryablehttp.NewRequest(http.MethodPost, c.vendor.BaseURL()+path, []byte(body))
	if err != nil {
		return nil
	}
	req.Header = http.Header{"Authorization": {"Bearer " + signpacetest.APIKey}, "Content-Type": {contentType}}
	resp, err := c.Do(req)
	if err != nil {
		return nil
	}
	defer func() { _ = resp.Body.Close() }()
	answer, _ := io.ReadAll(resp.Body)
	return answer
}

func TestADistributeThatFailsIsJudgedByTheEnvelope(t *testing.T) {
	for name, fault := range map[string]signpacetest.Fault{
		"503 before the work": {StatusCode: 503}, "lost request": {LoseRequest: true}, "400 after the work": {StatusCode: 400, AfterWork: true},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			var log testkit.EventLog
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso}, log.Hook())
			fault.Match = "/distribute"
			vendor.Inject(fault)
			assert.Equal(t, signpace.StatusPending, testkit.Send(t, client, testkit.Offer(testkit.Signer)).Status, name)
			assert.Len(t, vendor.Outbox(), 1, name)
		})
	}
}

func TestACancelInDoubtCanBeRepeatedWithItsKey(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{}, testkit.Retries(signpace.NoRetries))
		id := testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID
		vendor.Inject(signpacetest.Fault{Match: "/withdraw", LoseReply: true})
		err := client.Envelopes.Cancel(t.Context(), id)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.NoError(t, client.Envelopes.Cancel(t.Context(), id, signpace.WithIdempotencyKey(testkit.Failure(t, err).IdempotencyKey)))
	})
}

// The server counts on its main database, and reads the rows from a replica.
func TestASearchThatCountsMoreThanItShowsIsNotTakenForNone(t *testing.T) {
	for lag, found := range map[time.Duration]bool{5 * time.Second: true, time.Hour: false} {
		testkit.Virtually(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
			testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k"))
			stale := testkit.Script(testkit.Reply(200, `{"data":[],"count":1,"totalPages":1}`))
			client, err := vendor.NewClient(signpace.WithHTTPClient(&http.Client{Transport: testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				if req.URL.Query().Has("query") && time.Since(stale.Started) < lag {
					return stale.RoundTrip(req)
				}
				return vendor.Transport().RoundTrip(req)
			})}))
			require.NoError(t, err)
			_, err = client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k"))
			if found {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, "does not show the new draft yet")
				assert.True(t, testkit.Failure(t, err).RetryAt.After(time.Now()))
			}
			assert.Len(t, testkit.MailCounts(vendor), 1)
			assert.Len(t, vendor.Outbox(), 1)
		})
	}
}

func TestTenThousandSendsUnderFaultsWithAClaimMailNobodyTwice(t *testing.T) {
	testkit.ForEachModel(t, append(testkit.DocusignModels(), testkit.DropboxSignModels()...), func(t *testing.T, name signpacetest.Vendor) {
		ends, sends := map[string]int{}, testkit.Sized(100, sendsPerAccount)
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			client, err := vendor.NewClient(signpace.WithStore(&testkit.MapStore{}))
			require.NoError(t, err)
			errs := make([]error, sends)
			call := func(n int) {
				_, errs[n] = client.Envelopes.Send(t.Context(), testkit.Offer(testkit.PersonNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint("offer-", n)))
			}
			testkit.Drive(8, sends, call)
			counts := testkit.MailCounts(vendor)
			for n, err := range errs {
				if errors.Is(err, signpace.ErrOutcomeUnknown) && counts[testkit.PersonNumber(n)] == 1 {
					ends["settled only by a repeat"]++
					call(n)
				}
			}
			counts = testkit.MailCounts(vendor)
			for n, err := range errs {
				mails := counts[testkit.PersonNumber(n)]
				switch {
				case err == nil:
					ends["sent"]++
					require.Equal(t, 1, mails)
				case errors.Is(err, signpace.ErrOutcomeUnknown):
					ends[fmt.Sprintf("in doubt, with %d mails", mails)]++
					require.LessOrEqual(t, mails, 1)
				default:
					ends["not sent"]++
					require.Zero(t, mails, "%v", err)
				}
			}
		}
		t.Log(ends)
		mayStayInDoubt := max(int(rounds())*sends/100, 3)
		assert.LessOrEqual(t, ends["in doubt, with 1 mails"]+ends["not sent"], mayStayInDoubt)
		if name == signpacetest.DropboxSign || name == signpacetest.DropboxSignAlternate {
			assert.Zero(t, ends["in doubt, with 1 mails"], "a request that ran is found")
		} else {
			assert.LessOrEqual(t, ends["in doubt, with 0 mails"], mayStayInDoubt)
		}
	})
}
