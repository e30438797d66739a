package docusign_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/docusign"
)

func signatureOf(body string) http.Header {
	mac := hmac.New(sha256.New, []byte("secret"))
	_, _ = io.WriteString(mac, body)
	return http.Header{"X-Docusign-Signature-1": {base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
}

// deliver returns the handler's answer, and the event if there was one.
func deliver(t *testing.T, header http.Header, body string) (status int, event *signpace.WebhookEvent) {
	t.Helper()
	handler, err := signpace.NewWebhookHandler(docusign.New(), func(_ context.Context, e *signpace.WebhookEvent) error {
		event = e
		return nil
	}, "old secret", "secret")
	require.NoError(t, err)
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
	req.Header = header
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, req)
	return answer.Code, event
}

func TestOnlyThoseWhoSignGiveWebhookSigned(t *testing.T) {
	for list, want := range map[string]signpace.WebhookType{
		"signers": signpace.WebhookSigned, "inPersonSigners": signpace.WebhookSigned, "witnesses": signpace.WebhookSigned,
		"certifiedDeliveries": signpace.WebhookUnknown, "carbonCopies": signpace.WebhookUnknown,
		"agents": signpace.WebhookUnknown, "editors": signpace.WebhookUnknown, "intermediaries": signpace.WebhookUnknown,
	} {
		body := `{"event":"recipient-completed","data":{"envelopeId":"e","recipientId":"1",
			"envelopeSummary":{"recipients":{"` + list + `":[{"recipientId":"1"}]}}}}`
		_, event := deliver(t, signatureOf(body), body)
		require.NotNil(t, event, list)
		assert.Equal(t, want, event.Type, list)
	}
}

// withPDF puts what the event needs after the document, and escapes on both sides of it.
func withPDF(encoded string) string {
	return `{"data":{"envelopeSummary":{"envelopeDocuments":[{"name":"a \"b\" \\","PDFBytes":"` + encoded + `\"\\"}]},
		"envelopeId":"e"},"event":"envelope-completed"}`
}

func TestADeliveryWithAPDFIsVerifiedInBoundedMemory(t *testing.T) {
	for _, size := range []int{2 << 20, 64 << 20} {
		body := withPDF(strings.Repeat(`JVBERi\/`, size/8))
		header := signatureOf(body)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		status, event := deliver(t, header, body)
		runtime.ReadMemStats(&after)

		require.Equal(t, http.StatusOK, status)
		assert.Equal(t, signpace.WebhookCompleted, event.Type)
		assert.Equal(t, "e", event.EnvelopeID)
		assert.Contains(t, string(event.Raw), `{"name":"a \"b\" \\","PDFBytes":""}`)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
	}
}

func TestTheSignatureCoversThePDF(t *testing.T) {
	encoded := strings.Repeat("A", 2<<20)
	body := withPDF(encoded + "A")
	_, err := signpace.VerifyWebhook(docusign.New(), signatureOf(body), []byte(body), "secret")
	require.NoError(t, err)

	status, event := deliver(t, signatureOf(body), withPDF(encoded+"B"))
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.Nil(t, event)
}

func TestASmallDeliveryIsKeptWhole(t *testing.T) {
	body := withPDF(strings.Repeat("A", 100<<10))
	_, event := deliver(t, signatureOf(body), body)
	require.NotNil(t, event)
	assert.Len(t, event.Raw, len(body))
}

func TestADeliveryThatIsLargeWithoutDocumentsIsRefused(t *testing.T) {
	body := "[" + strings.Repeat("1,", 1<<20) + "1]"
	status, _ := deliver(t, signatureOf(body), body)
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
}

func TestTheTenantIsFoundByTheAccountOfADeliveryOfAnySize(t *testing.T) {
	tenants, err := signpace.NewTenants(docusign.New())
	require.NoError(t, err)
	var got []string
	handler, err := tenants.NewWebhookHandler(
		func(_ *http.Request, accountID string) (signpace.WebhookTenant, error) {
			return signpace.WebhookTenant{Name: accountID, Secrets: []string{"secret"}}, nil
		},
		func(_ context.Context, tenant signpace.WebhookTenant, e *signpace.WebhookEvent) error {
			got = append(got, tenant.Name+" "+e.EnvelopeID)
			return nil
		})
	require.NoError(t, err)
	for _, size := range []int{0, 3 << 20} {
		body := `{"event":"envelope-completed","other":{"accountId":"wrong"},"data":{"userId":"u","accountId":"acme","envelopeId":"e",
			"envelopeSummary":{"envelopeDocuments":[{"PDFBytes":"` + strings.Repeat("A", size) + `"}]}}}`
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		req.Header = signatureOf(body)
		handler.ServeHTTP(httptest.NewRecorder(), req)
	}
	assert.Equal(t, []string{"acme e", "acme e"}, got)
}
