package signpace_test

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
	"github.com/signpace/signpace/signpacetest"
)

func TestATimeoutAfterTheWorkMailsOnce(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		for _, match := range []string{"POST ", "/distribute"} {
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			vendor.Inject(signpacetest.Fault{Match: match, Delay: time.Hour})
			assert.Equal(t, signpace.StatusPending, send(t, client, offer(signer)).Status)
			assert.Len(t, vendor.Outbox(), 1)
			if name == signpacetest.Documenso {
				ids, err := listed(t, client, signpace.ListParams{})
				require.NoError(t, err)
				assert.Len(t, ids, 1, "a draft whose reply was lost has been removed")
			}
		}
	})
}

func TestCallsWithOneKey(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 100 * time.Millisecond})
		ids := make([]string, 10)
		took := drive(10, 10, func(n int) { ids[n] = send(t, client, offer(signer), signpace.WithIdempotencyKey("a")).ID })
		assert.Equal(t, ids[:9], ids[1:])
		assert.Less(t, took, 5*sec)

		_, err := client.Envelopes.Send(t.Context(), offer(second), signpace.WithIdempotencyKey("a"))
		require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)
		for _, similar := range []string{"A", "a:b", "_", "%"} {
			send(t, client, offer(second), signpace.WithIdempotencyKey(similar))
		}
		send(t, client, offer(signer), signpace.WithIdempotencyKey("a"))
		assert.Equal(t, []string{signer, second, second, second, second}, mailed(vendor))
	})
}

func TestADistributeInDoubtNamesItsEnvelope(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.Inject(signpacetest.Fault{Match: "/distribute", LoseReply: true})
		time.AfterFunc(sec, func() { vendor.Inject(signpacetest.Fault{StatusCode: 503, Rate: 1}) })
		_, err := client.Envelopes.Send(t.Context(), offer(signer))
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)

		vendor.Heal()
		env := send(t, client, offer(signer), signpace.WithIdempotencyKey(failure(t, err).IdempotencyKey))
		assert.Equal(t, env.ID, failure(t, err).EnvelopeID)
		assert.Equal(t, env.IdempotencyKey, get(t, client, env.ID).IdempotencyKey)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

// The first create commits late, after its call has ended, and leaves a draft that nobody will send.
func TestADraftThatCommitsLateOnlyDelaysTheRepeat(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.Inject(
			signpacetest.Fault{Match: "/create", LoseReply: true, CommitAfter: 2 * sec},
			signpacetest.Fault{Match: "/distribute", LoseReply: true, CommitAfter: 9 * sec})
		_, err := sendWithin(t, client, 3*sec, signer)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		time.Sleep(3 * sec)
		require.Equal(t, 2, vendor.Stats().Envelopes)

		send(t, must(vendor.NewClient()), offer(signer), signpace.WithIdempotencyKey(signer))
		time.Sleep(time.Minute)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

// The usual lease is over before the second of these requests may leave.
func TestALowCeilingGetsALongerLease(t *testing.T) {
	for _, name := range []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign} {
		virtually(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			slow := must(vendor.NewClient(signpace.WithCeiling(1, time.Minute)))
			send(t, slow, offer(personNumber(0)), signpace.WithIdempotencyKey("first"))
			drafts := vendor.Stats().Envelopes
			send(t, slow, offer(personNumber(1)), signpace.WithIdempotencyKey("second"))
			assert.Equal(t, drafts+1, vendor.Stats().Envelopes, "the client has learnt how long a send takes")

			// Another process respects the longer lease, at whatever moment it comes.
			for n := range 20 {
				key, params := signpace.WithIdempotencyKey(fmt.Sprint(n)), offer(personNumber(2+n))
				drive(2, 2, func(process int) {
					client := slow
					if process == 1 {
						time.Sleep(time.Duration(n) * 15 * sec)
						client = must(vendor.NewClient())
					}
					send(t, client, params, key)
				})
			}
			assertMailedOnce(t, vendor, 22)
		})
	}
}

func TestLetsSignsTemplateSendIsNeverRepeated(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{})
		params := signpace.TemplateSendParams{TemplateID: vendor.AddTemplate(signpacetest.Template{}), Recipients: []signpace.TemplateRecipient{{Slot: "a", Email: signer}}}
		_, err := client.Templates.Send(t.Context(), params, signpace.WithIdempotencyKey("k"))
		require.ErrorIs(t, err, errors.ErrUnsupported)

		vendor.Inject(signpacetest.Fault{LoseReply: true})
		_, err = client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.Equal(t, 1, vendor.Stats().Requests)
	})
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
		signpacetest.Fault{Rate: each, LoseReply: true, CommitAfter: sec},
		signpacetest.Fault{Rate: each, LoseReply: true, CommitAfter: 9 * sec},
		signpacetest.Fault{Rate: each, StatusCode: 504, AfterWork: true, CommitAfter: 5 * sec},
	)
	return vendor
}

const sendsPerAccount = 250

// rounds is how many accounts a test sends on. At full size that makes 10,000 sends.
func rounds() uint64 { return uint64(sized(1, 40)) }

func personNumber(n int) string { return fmt.Sprintf("signer%d@example.com", n) }

// mailCounts waits for late work, and counts each person's mails.
func mailCounts(vendor *signpacetest.Server) map[string]int {
	time.Sleep(time.Minute)
	counts := map[string]int{}
	for _, to := range mailed(vendor) {
		counts[to]++
	}
	return counts
}

func TestTenThousandSendsUnderFaultsMailNobodyTwice(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		ends := map[string]int{}
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			errs := sendWithCrashes(t, vendor, name, seed)
			counts := mailCounts(vendor)
			for n, err := range errs {
				switch mails := counts[personNumber(n)]; {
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
		assert.Greater(t, ends["sent"], int(rounds())*sendsPerAccount*sized(98, 99)/100)
	})
}

// sendWithCrashes cuts a fifth of the calls short, and has a new client repeat them with the same key.
func sendWithCrashes(t *testing.T, vendor *signpacetest.Server, name signpacetest.Vendor, seed uint64) []error {
	t.Helper()
	template := vendor.AddTemplate(signpacetest.Template{Slots: []string{"employee"}})
	call := func(ctx context.Context, client *signpace.Client, n int, opts ...signpace.CallOption) (err error) {
		if name == signpacetest.Documenso && n%3 == 0 {
			recipients := []signpace.TemplateRecipient{{Slot: "employee", Email: personNumber(n)}}
			_, err = client.Templates.Send(ctx, signpace.TemplateSendParams{TemplateID: template, Recipients: recipients}, opts...)
		} else {
			_, err = client.Envelopes.Send(ctx, offer(personNumber(n)), opts...)
		}
		return err
	}
	client, err := vendor.NewClient()
	require.NoError(t, err)
	errs := make([]error, sendsPerAccount)
	drive(8, sendsPerAccount, func(n int) {
		random := rand.New(rand.NewPCG(seed, uint64(n)))
		if random.IntN(5) > 0 {
			errs[n] = call(t.Context(), client, n)
			return
		}
		key := signpace.WithIdempotencyKey(fmt.Sprint("offer-", n))
		crashing, crash := context.WithCancel(t.Context())
		defer time.AfterFunc(time.Duration(random.Int64N(int64(sec))), crash).Stop()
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
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		twice := 0
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			plain := &plainClient{vendor: vendor, Client: retryablehttp.NewClient()}
			plain.Logger, plain.HTTPClient = nil, &http.Client{Transport: vendor.Transport()}
			drive(8, sendsPerAccount, func(n int) { plain.send(name, personNumber(n)) })
			for _, mails := range mailCounts(vendor) {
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
		virtually(t, func(t *testing.T) {
			var log eventLog
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso}, log.hook())
			fault.Match = "/distribute"
			vendor.Inject(fault)
			assert.Equal(t, signpace.StatusPending, send(t, client, offer(signer)).Status, name)
			assert.Len(t, vendor.Outbox(), 1, name)
		})
	}
}

func TestACancelInDoubtCanBeRepeatedWithItsKey(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{}, retries(signpace.NoRetries))
		id := send(t, client, offer(signer)).ID
		vendor.Inject(signpacetest.Fault{Match: "/withdraw", LoseReply: true})
		err := client.Envelopes.Cancel(t.Context(), id)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.NoError(t, client.Envelopes.Cancel(t.Context(), id, signpace.WithIdempotencyKey(failure(t, err).IdempotencyKey)))
	})
}

// The server counts on its main database, and reads the rows from a replica.
func TestASearchThatCountsMoreThanItShowsIsNotTakenForNone(t *testing.T) {
	for lag, found := range map[time.Duration]bool{5 * sec: true, time.Hour: false} {
		virtually(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
			send(t, client, offer(signer), signpace.WithIdempotencyKey("k"))
			stale := script(reply(200, `{"data":[],"count":1,"totalPages":1}`))
			client, err := vendor.NewClient(signpace.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if req.URL.Query().Has("query") && time.Since(stale.started) < lag {
					return stale.RoundTrip(req)
				}
				return vendor.Transport().RoundTrip(req)
			})}))
			require.NoError(t, err)
			_, err = client.Envelopes.Send(t.Context(), offer(signer), signpace.WithIdempotencyKey("k"))
			if found {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, "does not show the new draft yet")
				assert.True(t, failure(t, err).RetryAt.After(time.Now()))
			}
			assert.Len(t, mailCounts(vendor), 1)
			assert.Len(t, vendor.Outbox(), 1)
		})
	}
}
