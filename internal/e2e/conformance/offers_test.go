package conformance

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

const thanks = "https://example.com/thanks"

// extras are the send parameters that not every vendor has.
type extras struct {
	inApp                bool
	returnURL, reference string
}

func (x extras) offeredBy(offers signpace.Offers) bool {
	return (!x.inApp || offers.InApp) && (x.returnURL == "" || offers.ReturnURL) && (x.reference == "" || offers.Reference)
}

func (x extras) sendFile(a *account) (*signpace.Envelope, error) {
	params := sendParams()
	params.InApp, params.ReturnURL, params.Reference = x.inApp, x.returnURL, x.reference
	return a.client.Envelopes.Send(a.t.Context(), params)
}

func (x extras) sendTemplate(a *account) (*signpace.Envelope, error) {
	a.addTemplate()
	params := a.templateParams()
	params.InApp, params.ReturnURL, params.Reference = x.inApp, x.returnURL, x.reference
	return a.client.Templates.Send(a.t.Context(), params)
}

func TestAnOptionalParameterIsHonouredOrRefusedBeforeAnyRequest(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for name, x := range map[string]extras{
			"InApp": {inApp: true}, "ReturnURL": {returnURL: thanks}, "InApp and ReturnURL": {inApp: true, returnURL: thanks}, "Reference": {reference: "order:1;50%3A"},
		} {
			virtually(t, name+" with a file", func(t *testing.T) { x.check(s.open(t, mockserver.Config{}), x.sendFile) })
			virtually(t, name+" with a template", func(t *testing.T) { x.check(s.open(t, mockserver.Config{}), x.sendTemplate) })
		}
	})
}

func (x extras) check(a *account, send func(*account) (*signpace.Envelope, error)) {
	t := a.t
	lost := a.mock.Inject(mockserver.Fault{Match: "POST ", LoseReply: true})
	env, err := send(a)
	// Some vendors take a return URL only in the app, and some only outside it.
	if !x.offeredBy(a.client.Profile().Offers) || x.returnURL != "" && errors.Is(err, errors.ErrUnsupported) {
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Zero(t, a.mock.Stats().Requests)
		return
	}
	require.NoError(t, err)
	assert.Equal(t, 1, lost.Hits())
	for _, env := range []*signpace.Envelope{env, a.read(env.ID)} {
		assert.Equal(t, x.inApp, env.InApp)
		assert.Equal(t, x.reference, env.Reference)
	}
	assert.Equal(t, x.inApp, a.mailsTo(signer) == 0)
	landed, err := a.mock.SignAt(a.linkOf(env.ID, env.Recipients[0]))
	require.NoError(t, err)
	if x.returnURL != "" { // otherwise the vendor may have a page of its own
		assert.Equal(t, x.returnURL, landed)
	}
}
