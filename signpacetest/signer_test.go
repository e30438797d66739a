package signpacetest_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/signpacetest"
)

const ann = "ann@example.com"

func sendToAnn(t *testing.T, client *signpace.Client) string {
	t.Helper()
	env, err := client.Envelopes.Send(t.Context(), signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Email: ann}}})
	require.NoError(t, err)
	return env.ID
}

func TestASignersActionsSendTheVendorsWebhooks(t *testing.T) {
	for name, want := range map[signpacetest.Vendor][]string{
		signpacetest.Documenso: {"DOCUMENT_OPENED", "RECIPIENT_EXPIRED"},
		signpacetest.LetsSign:  {"signing_request.viewed", "signing_request.expired"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var events []string
			hook := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				var body struct{ Event string }
				assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
				mu.Lock()
				defer mu.Unlock()
				events = append(events, body.Event)
			})
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Webhook: hook, WebhookSecret: "secret"})
			id := sendToAnn(t, client)
			synctest.Wait()
			events = nil

			require.NoError(t, vendor.View(id, ann))
			require.NoError(t, vendor.View(id, ann))
			require.NoError(t, vendor.Bounce(id, ann))
			require.NoError(t, vendor.Expire(id, ann))
			assert.Equal(t, want, events)
			require.Error(t, vendor.Bounce(id, "other@example.com"))

			mail := vendor.Messages()[0]
			assert.True(t, mail.Bounced)
			assert.Equal(t, []signpacetest.MessageFile{{Name: "document.pdf", SHA256: fmt.Sprintf("%x", sha256.Sum256(samplepdf.New("Offer")))}}, mail.Files)
			_, err := vendor.SignAt(mail.Link)
			assert.ErrorContains(t, err, "expired")
		})
	}
}

func TestTheSigningPageSignsAndRedirects(t *testing.T) {
	client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true})
	id := sendToAnn(t, client)
	update := map[string]any{"envelopeId": id, "meta": map[string]string{"redirectUrl": "https://example.com/thanks"}}
	require.NoError(t, client.Do(t.Context(), http.MethodPost, "/envelope/update", update, nil))
	visit := func(method string) string {
		req, err := http.NewRequestWithContext(t.Context(), method, vendor.Messages()[0].Link, nil)
		require.NoError(t, err)
		resp, err := vendor.Transport().RoundTrip(req)
		require.NoError(t, err)
		defer func() { _ = resp.Body.Close() }()
		page, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return fmt.Sprintln(resp.StatusCode, resp.Header.Get("Location"), string(page))
	}
	assert.Regexp(t, `^200 .*<form method="post">`, visit(http.MethodGet))
	assert.Regexp(t, `^303 https://example.com/thanks `, visit(http.MethodPost))
	assert.Regexp(t, `^410 `, visit(http.MethodPost))
	assert.Equal(t, signpacetest.MessageCompletion, vendor.Messages()[1].Kind)
	assert.Len(t, vendor.Outbox(), 1)
}

func TestTheAuditLogNamesWhoOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		id := sendToAnn(t, client)
		time.Sleep(time.Second)
		require.NoError(t, vendor.View(id, ann))
		var log struct {
			Data []struct {
				Type string
				Data struct{ RecipientID int }
			}
		}
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope/"+id+"/audit-log", nil, &log))
		var types []string
		for _, entry := range log.Data {
			types = append(types, entry.Type)
		}
		require.Equal(t, "DOCUMENT_OPENED EMAIL_SENT DOCUMENT_SENT DOCUMENT_CREATED", strings.Join(types, " "))
		assert.NotZero(t, log.Data[0].Data.RecipientID)
	})
}

func TestATemplatesFieldsKeepTheirOwnerAndOptions(t *testing.T) {
	client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	id := vendor.AddTemplate(signpacetest.Template{Title: "Offer", Slots: []string{"Employee", "Manager"}, Fields: []signpacetest.TemplateField{
		{Label: "Site", Type: "dropdown", Slot: "Manager", Options: []string{"North"}, ReadOnly: true},
	}})
	var template struct {
		Recipients []struct{ ID int }
		Fields     []struct {
			RecipientID int
			FieldMeta   json.RawMessage
		}
	}
	require.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope/"+id, nil, &template))
	require.Len(t, template.Fields, 3)
	assert.Equal(t, template.Recipients[1].ID, template.Fields[2].RecipientID)
	assert.JSONEq(t, `{"type":"dropdown","label":"Site","readOnly":true,"values":[{"value":"North"}]}`, string(template.Fields[2].FieldMeta))
}
