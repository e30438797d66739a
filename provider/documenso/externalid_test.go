package documenso_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
)

// The externalId is stored at the vendor: every release must write and read this one.
func TestAReferenceIsKeptInFormat2OfTheExternalID(t *testing.T) {
	const stored = "sp:a;b:c:9688c557eab95da8e94882acc213de48;order%3A50%25;x"
	const draft = `{"id":"envelope_a","status":"DRAFT","externalId":"` + stored + `"}`
	s := testkit.Script(testkit.Reply(200, `{"data":[]}`), testkit.Reply(200, draft), testkit.Reply(200, `{"data":[`+draft+`]}`), testkit.Reply(200, draft))
	params := signpace.SendParams{
		Files:     []signpace.File{signpace.FileFromBytes("a.pdf", []byte("%PDF-a"))},
		Signers:   []signpace.Signer{{Email: testkit.Signer, Fields: []signpace.Field{{Page: 1, Width: 25, Height: 6}}}},
		Reference: "order:50%;x", InApp: true, ReturnURL: "https://example.com/thanks",
	}
	env := testkit.Send(t, s.Client(t, documenso.New()), params, signpace.WithIdempotencyKey("a;b:c"))
	assert.Equal(t, params.Reference, env.Reference)
	assert.Contains(t, testkit.Parts(t, s.Seen()[1])["payload"], `"externalId":"`+stored+`"`)

	event := documensoEvent(t, `{"event":"DOCUMENT_SENT","payload":{"envelopeId":"e","externalId":"`+stored+`"}}`)
	assert.Equal(t, []string{"a;b:c", params.Reference}, []string{event.IdempotencyKey, event.Reference})

	err := s.Client(t, documenso.New()).Envelopes.Check(t.Context(), params, signpace.WithIdempotencyKey(strings.Repeat("k", 200)))
	require.NoError(t, err)
	params.Reference = strings.Repeat("r", 100)
	err = s.Client(t, documenso.New()).Envelopes.Check(t.Context(), params, signpace.WithIdempotencyKey(strings.Repeat("k", 200)))
	assert.Equal(t, "Reference", testkit.Failure(t, err).Field)
}

func TestALongerLeaseIsKeptInFormat3OfTheExternalID(t *testing.T) {
	const stored = "sp:a~b:9688c557eab95da8e94882acc213de48~120;order~7"
	event := documensoEvent(t, `{"event":"DOCUMENT_SENT","payload":{"envelopeId":"e","externalId":"`+stored+`"}}`)
	assert.Equal(t, []string{"a~b", "order~7"}, []string{event.IdempotencyKey, event.Reference})
}
