package conformance

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/signpacetest"
)

// Every test in this package holds its traffic to the vendor's description, if there is one.
// The tests here add the parameters and the states that the others don't reach.

func forEachDescribed(t *testing.T, test func(*testing.T, subject)) {
	t.Helper()
	forEachSubject(t, func(t *testing.T, s subject) {
		if describe(t, s.Name) == nil {
			t.Skip("the vendor has no API description")
		}
		virtually(t, "described", func(t *testing.T) { test(t, s) })
	})
}

func TestEveryParameterAndStateHasTheVendorsNames(t *testing.T) {
	forEachDescribed(t, func(t *testing.T, s subject) {
		a := s.open(t, mockserver.Config{})
		var fields []signpace.Field
		for i, kind := range []signpace.FieldType{signpace.FieldSignature, signpace.FieldInitials, signpace.FieldDate, signpace.FieldText} {
			fields = append(fields, signpace.Field{Type: kind, File: i % 2, Page: 1, X: 10, Y: float64(10 + 10*i), Width: 30, Height: 5, PageWidth: 595, PageHeight: 842})
		}
		params := signpace.SendParams{
			Files:   []signpace.File{signpacetest.PDF("Offer"), signpacetest.PDF("Terms")},
			Signers: []signpace.Signer{{Email: signer, Name: "Sam", Fields: fields}, {Email: otherSigner, Fields: fields[:1]}},
			CC:      []string{copied}, Sequential: true, Title: "Offer", Subject: "Your offer", Message: "Please sign", ExpiresInDays: 7, Reference: "order-1",
		}
		for want, end := range map[signpace.Status]func(id string) error{
			signpace.StatusPending:   func(id string) error { return a.mock.Bounce(id, otherSigner) },
			signpace.StatusDeclined:  func(id string) error { return a.mock.DeclineWithReason(id, otherSigner, "No") },
			signpace.StatusExpired:   func(id string) error { return a.mock.Expire(id, otherSigner) },
			signpace.StatusCompleted: func(id string) error { return a.mock.Sign(id, otherSigner) },
		} {
			env, err := a.client.Envelopes.Send(t.Context(), params)
			require.NoError(t, err)
			require.NoError(t, a.mock.View(env.ID, signer))
			require.NoError(t, a.mock.Sign(env.ID, signer))
			require.NoError(t, end(env.ID))
			assert.Equal(t, want, a.read(env.ID).Status)
		}
		found, err := collect(a.client.Envelopes.List(t.Context(), signpace.ListParams{Status: signpace.StatusCompleted, Search: "Offer"}))
		require.NoError(t, err)
		assert.Len(t, found, 1)

		a.template = a.mock.AddTemplate(mockserver.Template{Title: "Offer", Slots: []string{slot}, Labels: []string{"Salary"}})
		fromTemplate := a.templateParams()
		fromTemplate.Values, fromTemplate.Subject, fromTemplate.Message = map[string]string{"Salary": "50,000"}, "Your offer", "Please sign"
		env, err := a.client.Templates.Send(t.Context(), fromTemplate)
		require.NoError(t, err)
		assert.Equal(t, fromTemplate.Values, a.mock.Values(env.ID))
		time.Sleep(time.Minute)
		templates, err := collect(a.client.Templates.List(t.Context(), signpace.TemplateListParams{Search: "Offer"}))
		require.NoError(t, err)
		assert.Len(t, templates, 1)
	})
}

func TestAMisspeltFieldFailsTheCheck(t *testing.T) {
	forEachDescribed(t, func(t *testing.T, s subject) {
		a := s.open(t, mockserver.Config{})
		a.addPending()
		var faults []string
		check := func(next http.RoundTripper) {
			faults = nil
			a.transport = describedTransport{describe(t, s.Name), next, func(fault string) { faults = append(faults, fault) }}
			a.connect(apiKey)
		}

		check(a.mock)
		params := sendParams()
		params.Signers[0].Extra = map[string]any{"signerNam": "Sam"}
		_, err := a.client.Envelopes.Send(t.Context(), params)
		require.ErrorContains(t, err, "has no field signerNam", "the mock refuses it too")
		assert.Regexp(t, "has no field signerNam", faults)

		check(rewriting{a.mock, regexp.MustCompile(`(?i)subject":`), `subjcet":`})
		a.read(a.envelope)
		assert.Regexp(t, `reply.* has no field \w*subjcet`, faults)

		check(rewriting{a.mock, regexp.MustCompile(`"` + signer + `"`), "7"})
		a.read(a.envelope)
		assert.Regexp(t, `reply.* is not of type "string"`, faults)
	})
}

// rewriting changes the text of each reply.
type rewriting struct {
	next http.RoundTripper
	from *regexp.Regexp
	to   string
}

func (r rewriting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(r.from.ReplaceAllString(string(body), r.to))), -1
	return resp, err
}
