package documenso_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/signpacetest"
)

func TestWhoseTurnItIsOnDocumenso(t *testing.T) {
	const unnumbered = `"recipients":[{"id":2,"sendStatus":"NOT_SENT"},{"id":1,"sendStatus":"SENT"}]`
	const numbered = `"recipients":[{"id":1,"signingOrder":1,"name":"A"},{"id":2,"signingOrder":2,"name":"B"}]`
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(200, `{"id":"e","status":"PENDING","documentMeta":{"signingOrder":"SEQUENTIAL"},`+unnumbered+`}`))
		require.NoError(t, s.Client(t, documenso.New()).Envelopes.Remind(t.Context(), "e"))
		assert.JSONEq(t, `{"envelopeId":"e","recipients":[1]}`, s.Seen()[1].Body)

		for order, want := range map[string]signpace.Status{"PARALLEL": signpace.StatusPending, "SEQUENTIAL": signpace.StatusQueued} {
			s = testkit.Script(testkit.Reply(200, `{"id":"t","type":"TEMPLATE","status":"DRAFT","documentMeta":{"signingOrder":"`+order+`"},`+numbered+`}`), testkit.Reply(200, `{"id":"e",`+numbered+`}`))
			env, err := s.Client(t, documenso.New()).Templates.Send(t.Context(), signpace.TemplateSendParams{
				TemplateID: "t", Recipients: []signpace.TemplateRecipient{{Slot: "A", Email: testkit.Signer}, {Slot: "B", Email: testkit.SecondSigner}},
			})
			require.NoError(t, err)
			assert.Equal(t, want, env.Recipients[1].Status)
		}
	})
}

func TestADeclinedEnvelopeHasAnAuditTrailOnDocumenso(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		id := testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID
		require.NoError(t, vendor.Decline(id, testkit.Signer))
		err := client.Envelopes.Download(t.Context(), id, io.Discard)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest, "waiting would not help")
		require.ErrorContains(t, err, "the envelope is declined")
		assert.NoError(t, client.Envelopes.DownloadAuditTrail(t.Context(), id, io.Discard))
	})
}

func TestGetManyKeepsWhatItRead(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		var ids []string
		for n := range 50 {
			ids = append(ids, testkit.Send(t, client, testkit.Offer(testkit.PersonNumber(n))).ID)
		}
		envs, err := client.Envelopes.GetMany(t.Context(), append([]string{"", "malformed"}, ids...))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.Equal(t, []string{"", "malformed"}, testkit.Failure(t, err).Unread)
		assert.Len(t, envs, 50)

		vendor.Expect(t, signpacetest.Fault{Match: "/get-many", Delay: time.Second, Times: 2}, signpacetest.Fault{Match: "/get-many", StatusCode: 401})
		envs, err = client.Envelopes.GetMany(t.Context(), ids)
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		assert.Equal(t, ids[40:], testkit.Failure(t, err).Unread)
		assert.Len(t, envs, 40)
	})
}

func TestASearchThatReachesTheServersCapSaysSo(t *testing.T) {
	s := testkit.NewStub(func(page int, _ *http.Request) testkit.Answer {
		var items []string
		for i := page * 100; i < min(page*100+100, 1000); i++ {
			items = append(items, fmt.Sprintf(`{"id":"e%d"}`, i))
		}
		return testkit.Reply(200, `{"count":1000,"totalPages":10,"data":[`+strings.Join(items, ",")+`]}`)
	})
	var listed int
	var last error
	for _, last = range s.Client(t, documenso.New()).Envelopes.List(t.Context(), signpace.ListParams{Search: "example.com"}) {
		listed++
	}
	require.ErrorIs(t, last, signpace.ErrIncompleteList)
	assert.Equal(t, 1000+1, listed)
}

// BenchmarkManyRecipients shows that the time for each recipient does not grow with their number.
func BenchmarkManyRecipients(b *testing.B) {
	for _, n := range []int{3500, 350_000} {
		recipients := make([]string, n)
		for i := range recipients {
			recipients[i] = fmt.Sprintf(`{"id":%d}`, n-i)
		}
		body := `{"id":"e","status":"PENDING","documentMeta":{"signingOrder":"SEQUENTIAL"},"recipients":[` + strings.Join(recipients, ",") + `]}`
		client, err := signpace.New(documenso.New(), testkit.APIKey, signpace.WithHTTPClient(&http.Client{Transport: testkit.Script(testkit.Reply(200, body, "X-RateLimit-Limit: 1000000", "X-RateLimit-Remaining: 999999"))}))
		require.NoError(b, err)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				_, err := client.Envelopes.Get(b.Context(), "e")
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/recipient")
		})
	}
}
