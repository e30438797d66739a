package signpace_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

// Extra adds to what the other parameters put in the request, and can't replace it.
func ExampleSendParams_extra() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.Documenso}))
	defer vendor.Close()
	client := must(vendor.NewClient())

	params := anOffer()
	params.Subject = "Ihr Angebot" // Documenso has the subject in the object "meta"
	params.Extra = map[string]any{"meta": map[string]any{"language": "de"}}
	fmt.Println(must(client.Envelopes.Send(context.Background(), params)).Status)

	params.Extra = map[string]any{"meta": map[string]any{"subject": "Your offer"}}
	_, err := client.Envelopes.Send(context.Background(), params)
	fmt.Println(err)
	// Output:
	// pending
	// signpace: invalid request: Extra: "meta.subject" would replace a value that another parameter sets; give only one of them
}

func TestExtraReplacesOnlyADefault(t *testing.T) {
	for vendor, extra := range map[signpacetest.Vendor]map[string]any{
		signpacetest.LetsSign:    {"expires_in_days": 9},
		signpacetest.Documenso:   {"meta": map[string]any{"envelopeExpirationPeriod": map[string]any{"unit": "day", "amount": 9}}},
		signpacetest.Docusign:    {"notification": map[string]any{"expirations": map[string]string{"expireAfter": "9"}}},
		signpacetest.DropboxSign: {"expires_at": 9},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			client, server := signpacetest.New(t, signpacetest.Config{Vendor: vendor})
			params := testkit.Offer(testkit.Signer)
			params.ExpiresInDays, params.Extra = 3, extra
			_, err := client.Envelopes.Send(t.Context(), params)
			require.ErrorContains(t, err, "would replace", vendor)

			params.Extra, params.Signers[0].Name, params.Signers[0].Extra = nil, "Ada", map[string]any{"name": "Bob"}
			_, err = client.Envelopes.Send(t.Context(), params)
			require.ErrorContains(t, err, "Signers[0].Extra", vendor)
			assert.Zero(t, server.Stats().Requests, vendor)

			params.Signers[0].Name = ""
			env := testkit.Get(t, client, testkit.Send(t, client, params).ID)
			if vendor != signpacetest.LetsSign { // which shows no names
				assert.Equal(t, "Bob", env.Recipients[0].Name, vendor)
			}
		})
	}
}

func TestExtraAddsAFieldToTheTypedOnes(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign})
		params := testkit.Offer(testkit.Signer)
		params.Signers[0].Fields = []signpace.Field{{Type: signpace.FieldText, Label: "typed", Value: "1", Page: 1, Width: 20, Height: 5}}
		params.Signers[0].Extra = map[string]any{"tabs": map[string]any{"textTabs": []map[string]string{
			{"tabLabel": "added", "value": "2", "documentId": "1", "pageNumber": "1", "xPosition": "9", "yPosition": "99"},
		}}}
		values, err := client.Envelopes.Values(t.Context(), testkit.Send(t, client, params).ID)
		require.NoError(t, err)
		assert.Regexp(t, "typed.*added|added.*typed", fmt.Sprint(values))
	})
}

func TestExtraCannotFillAFieldThatValuesFills(t *testing.T) {
	for vendor, extraFor := range map[signpacetest.Vendor]func(*signpace.Template, int) map[string]any{
		signpacetest.Documenso: func(template *signpace.Template, field int) map[string]any {
			var raw struct{ Fields []struct{ ID int } }
			require.NoError(t, json.Unmarshal(template.Raw, &raw))
			id := raw.Fields[1+field].ID // after the signature
			return map[string]any{"prefillFields": []map[string]any{{"id": id, "type": "text", "value": "2"}}}
		},
		signpacetest.DropboxSign: func(template *signpace.Template, field int) map[string]any {
			return map[string]any{"custom_fields": []map[string]string{{"name": template.Labels[field], "value": "2"}}}
		},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			client, server := signpacetest.New(t, signpacetest.Config{Vendor: vendor})
			template := must(client.Templates.Get(t.Context(), server.AddTemplate(signpacetest.Template{Slots: []string{"Hire"}, Labels: []string{"Salary", "Bonus"}})))
			params := signpace.TemplateSendParams{
				TemplateID: template.ID, Recipients: []signpace.TemplateRecipient{{Slot: "Hire", Email: testkit.Signer}},
				Values: map[string]string{"Salary": "1"}, Extra: extraFor(template, 0),
			}
			_, err := client.Templates.Send(t.Context(), params)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest, vendor)
			require.ErrorContains(t, err, `"Salary"`, vendor)
			assert.Zero(t, server.Stats().Envelopes, vendor)

			params.Extra = extraFor(template, 1)
			assert.Equal(t, map[string]string{"Salary": "1", "Bonus": "2"}, server.Values(must(client.Templates.Send(t.Context(), params)).ID), vendor)
		})
	}
}

func TestExtraCannotFillATypedField(t *testing.T) {
	for vendor, add := range map[signpacetest.Vendor]func(*signpace.SendParams){
		signpacetest.Docusign: func(p *signpace.SendParams) {
			p.Signers[0].Extra = map[string]any{"tabs": map[string]any{"textTabs": []map[string]string{{"tabLabel": "Salary", "value": "2"}}}}
		},
		signpacetest.DropboxSign: func(p *signpace.SendParams) {
			p.Extra = map[string]any{"custom_fields": []map[string]string{{"name": "Salary", "value": "2"}}}
		},
	} {
		client, server := signpacetest.New(t, signpacetest.Config{Vendor: vendor})
		params := testkit.Offer(testkit.Signer)
		params.Signers[0].Fields = []signpace.Field{{Type: signpace.FieldText, Label: "Salary", Value: "1", Page: 1, Width: 20, Height: 5}}
		add(&params)
		_, err := client.Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest, vendor)
		require.ErrorContains(t, err, `"Salary"`, vendor)
		assert.Zero(t, server.Stats().Requests, vendor)
	}
}

func zipWith(t *testing.T, name string) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	_, err := w.Create(name)
	require.NoError(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

func TestAWordFileGoesOnlyToAVendorThatConvertsIt(t *testing.T) {
	docx := signpace.FileFromBytes("offer", zipWith(t, "word/document.xml"))
	doc := signpace.FileFromBytes("offer.pdf", []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1W\x00o\x00r\x00d\x00D\x00o\x00c\x00u\x00m\x00e\x00n\x00t\x00"))
	client, r := recording(t, signpace.Offers{Word: true})
	testkit.Send(t, client, withFields(doc))
	assert.Equal(t, "application/msword", r.sent.Files[0].ContentType())
	testkit.Send(t, client, withFields(docx))
	assert.Contains(t, r.sent.Files[0].ContentType(), "wordprocessingml")
	_, err := client.Envelopes.Send(t.Context(), withFields(signpace.FileFromBytes("sheet.docx", zipWith(t, "xl/workbook.xml"))))
	require.ErrorContains(t, err, "is not a PDF or a Word file")

	for vendor, converts := range map[signpacetest.Vendor]bool{
		signpacetest.LetsSign: false, signpacetest.Documenso: false, signpacetest.Docusign: true, signpacetest.DropboxSign: true,
	} {
		testkit.Virtually(t, func(t *testing.T) {
			client, server := signpacetest.New(t, signpacetest.Config{Vendor: vendor})
			_, err := client.Envelopes.Send(t.Context(), withFields(docx))
			if converts {
				require.NoError(t, err, vendor)
				return
			}
			require.ErrorIs(t, err, errors.ErrUnsupported, vendor)
			require.ErrorContains(t, err, "save it as a PDF")
			assert.Zero(t, server.Stats().Requests)
		})
	}
}
