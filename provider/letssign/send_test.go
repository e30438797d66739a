package letssign_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestLetsSignsTemplateSendIsNeverRepeated(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{})
		params := signpace.TemplateSendParams{TemplateID: vendor.AddTemplate(signpacetest.Template{}), Recipients: []signpace.TemplateRecipient{{Slot: "a", Email: testkit.Signer}}}
		_, err := client.Templates.Send(t.Context(), params, signpace.WithIdempotencyKey("k"))
		require.ErrorIs(t, err, errors.ErrUnsupported)

		vendor.Inject(signpacetest.Fault{LoseReply: true})
		_, err = client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.Equal(t, 1, vendor.Stats().Requests)
	})
}

func TestWhatLetsSignIsSent(t *testing.T) {
	s := testkit.Script(testkit.Reply(201, testkit.Created))
	params := testkit.Offer(" "+testkit.Signer+" ", testkit.SecondSigner)
	params.Files[0].Name = "a\"b\r\nX: ü.pdf"
	params.Signers[0].Name, params.Signers[0].Fields = "One", []signpace.Field{{Anchor: "[[ls:signature:tenant]]"}}
	params.Signers[1].Extra = map[string]any{"locale": "de"}
	params.CC, params.Sequential, params.ExpiresInDays, params.Extra = []string{"copy@example.com"}, true, 30, map[string]any{"locale": "en"}
	testkit.Send(t, s.Client(t, letssign.New()), params)
	assert.Equal(t, map[string]string{
		"file": `a"b\r\nX: ü.pdf as application/pdf;`,
		"signers": `[{"email":"signer@example.com","name":"One","role":"tenant","signing_order":1},` +
			`{"email":"second@example.com","locale":"de","role":"signer2","signing_order":2}]`,
		"observer_emails": `["copy@example.com"]`, "signing_mode": "sequential", "expires_in_days": "30", "placement": "anchors", "locale": "en",
	}, testkit.Parts(t, s.Seen()[0]))
	assert.Equal(t, " "+testkit.Signer+" ", params.Signers[0].Email, "the caller's parameters are not modified")

	testkit.Send(t, s.Client(t, letssign.New()), testkit.Offer(testkit.Signer))
	assert.NotContains(t, testkit.Parts(t, s.Seen()[1]), "placement", "naming the default would make it strict")
}

func TestWhatLetsSignDoesNotDocumentIsRefused(t *testing.T) {
	const marker = "[[ls:text:tenant:iban]]"
	s := testkit.Script(testkit.Reply(201, testkit.Created))
	client := s.Client(t, letssign.New())
	send := func(signer signpace.Signer) error {
		params := testkit.Offer(testkit.Signer)
		signer.Email = testkit.SecondSigner
		params.Signers = append(params.Signers, signer)
		_, err := client.Envelopes.Send(t.Context(), params)
		return err
	}
	for _, signer := range []signpace.Signer{
		{Role: signpace.RoleCC, Name: "An observer has no name"}, {Role: signpace.RoleApprover}, {Role: signpace.RoleViewer},
		{Protection: signpace.Protection{AccessCode: "1234"}}, {Protection: signpace.Protection{SecondFactor: true}},
		{Fields: []signpace.Field{{Type: signpace.FieldText, Anchor: marker, Value: "CH93"}}},
		{Fields: []signpace.Field{{Page: 1, Width: 20, Height: 5}}},
	} {
		require.ErrorIs(t, send(signer), errors.ErrUnsupported, "%+v", signer)
	}
	assert.Empty(t, s.Seen())
	require.NoError(t, send(signpace.Signer{Fields: []signpace.Field{{Type: signpace.FieldText, Anchor: marker}}}))
}
