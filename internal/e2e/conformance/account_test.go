package conformance

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/signpacetest"
)

const (
	apiKey = "conformance-key"
	signer = "signer@example.com"
	slot   = "signer"

	rightSigner = "right@example.com" // what a correction changes signer to
)

// subject is a provider and one of its mocks.
type subject struct {
	vendors.Vendor
	model mockserver.Model
}

// forEachSubject runs test for every mock of every vendor.
func forEachSubject(t *testing.T, test func(*testing.T, subject)) {
	t.Helper()
	for _, vendor := range vendors.All() {
		require.NotEmpty(t, vendor.Mocks, "%s has no mock", vendor.Name)
		for _, model := range vendor.Mocks {
			t.Run(model.Name, func(t *testing.T) { test(t, subject{vendor, model}) })
		}
	}
}

// virtually runs a subtest in virtual time.
func virtually(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// ids name what an operation acts on.
type ids struct{ envelope, recipient, template string }

// account is a running mock, with a client for it and the ids of what it holds.
type account struct {
	ids
	t         *testing.T
	provider  signpace.Provider
	mock      *mockserver.Server
	client    *signpace.Client
	corrected *signpace.Correction // the last one
	transport http.RoundTripper    // to the mock
}

func (s subject) open(t *testing.T, cfg mockserver.Config) *account {
	t.Helper()
	cfg.Key = apiKey
	mock, err := mockserver.New(s.model, cfg)
	require.NoError(t, err)
	t.Cleanup(mock.Close)
	vendor, _ := vendors.All().Find(s.Name) // a provider remembers templates, so each mock gets a new one
	a := &account{t: t, provider: vendor.MockProvider(), mock: mock, transport: mock}
	if d := describe(t, s.Name); d != nil {
		a.transport = describedTransport{d, mock, func(fault string) { t.Error("not in the vendor's description:", fault) }}
	}
	a.connect(apiKey)
	return a
}

// connect replaces the account's client with a new one.
func (a *account) connect(key string, opts ...signpace.Option) {
	a.t.Helper()
	client, err := signpace.New(a.provider, key, append(opts,
		signpace.WithBaseURL("http://vendor.invalid"+a.mock.BasePath()), signpace.WithHTTPClient(&http.Client{Transport: a.transport}))...)
	require.NoError(a.t, err)
	a.client = client
}

func sendParams() signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Email: signer}}}
}

// withField is a signer who has a place to sign, without which some vendors can't correct one.
func withField(email string, x float64) signpace.Signer {
	return signpace.Signer{Email: email, Fields: []signpace.Field{{Page: 1, X: x, Y: 80, Width: 30, Height: 5, PageWidth: 595, PageHeight: 842}}}
}

// sendsDirectly reports whether one request creates and mails, with nothing at the vendor to de-duplicate it.
// Such a provider takes a caller's key only with a store.
func (s subject) sendsDirectly(t *testing.T) bool {
	t.Helper()
	a, key := s.open(t, mockserver.Config{}), signpace.WithIdempotencyKey("key")
	alone := a.client.Envelopes.Check(t.Context(), sendParams(), key)
	a.connect(apiKey, signpace.WithStore(&memoryStore{}))
	return alone != nil && a.client.Envelopes.Check(t.Context(), sendParams(), key) == nil
}

type memoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (m *memoryStore) Update(_ context.Context, key string, change func([]byte, time.Time) []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string][]byte{}
	}
	if value := change(m.values[key], time.Now()); value != nil {
		m.values[key] = value
	}
	return nil
}

func (a *account) templateParams() signpace.TemplateSendParams {
	return signpace.TemplateSendParams{TemplateID: a.template, Recipients: []signpace.TemplateRecipient{{Slot: slot, Email: signer}}}
}

// addPending adds an envelope that waits for its signer.
func (a *account) addPending() { a.addSent(sendParams()) }

func (a *account) addCorrectable() {
	params := sendParams()
	params.Signers[0] = withField(signer, 10)
	a.addSent(params)
}

// addLinkable sends in the app where it can, since some vendors give a link only then.
func (a *account) addLinkable() {
	params := sendParams()
	params.InApp = a.client.Profile().Offers.InApp
	a.addSent(params)
}

func (a *account) addSent(params signpace.SendParams) {
	if _, sends := a.provider.(signpace.EnvelopeSender); !sends {
		a.envelope, a.recipient = a.mock.AddEnvelope(signer)
		return
	}
	env, err := a.client.Envelopes.Send(a.t.Context(), params)
	require.NoError(a.t, err)
	require.Len(a.t, env.Recipients, 1)
	a.envelope, a.recipient = env.ID, env.Recipients[0].ID
	time.Sleep(time.Minute) // for a vendor that mails in the background
}

func (a *account) addCompleted() {
	a.addPending()
	require.NoError(a.t, a.mock.Sign(a.envelope, signer))
	time.Sleep(time.Minute) // for a vendor that prepares the PDF in the background
}

func (a *account) addTemplate() {
	a.template = a.mock.AddTemplate(mockserver.Template{Title: "Offer", Slots: []string{slot}})
}

func (a *account) invitations() int { return a.mails(false) }

func (a *account) reminders() int { return a.mails(true) }

func (a *account) mails(reminder bool) (count int) {
	for _, mail := range a.mock.Outbox() {
		if mail.To == signer && mail.Reminder == reminder {
			count++
		}
	}
	return count
}

// linksTo returns the link in each invitation or reminder that went to an address.
func (a *account) linksTo(email string) (links []string) {
	for _, m := range a.mock.Messages() {
		if m.To == email && m.Link != "" {
			links = append(links, m.Link)
		}
	}
	return links
}

// linkOf returns the link that a recipient got last, or asks for one if they sign in the app.
func (a *account) linkOf(envelopeID string, r signpace.Recipient) string {
	a.t.Helper()
	if mailed := a.linksTo(r.Email); len(mailed) > 0 {
		return mailed[len(mailed)-1]
	}
	link, err := a.client.Envelopes.SigningLink(a.t.Context(), envelopeID, r.ID)
	require.NoError(a.t, err)
	return link.URL
}

func (a *account) mailsTo(email string) int { return len(a.linksTo(email)) }

// signsAt signs through a link, and reports whether that worked.
func (a *account) signsAt(link string) bool {
	_, err := a.mock.SignAt(link)
	return err == nil
}

// withdrawals is 1 if the signer can no longer sign, and otherwise 0. It finds out by
// signing, so a test calls it last.
func (a *account) withdrawals() int {
	err := a.mock.Sign(a.envelope, signer)
	if err != nil {
		return 1
	}
	return 0
}

// read returns an envelope once any late work has ended.
func (a *account) read(id string) *signpace.Envelope {
	a.t.Helper()
	time.Sleep(time.Minute)
	env, err := a.client.Envelopes.Get(a.t.Context(), id)
	require.NoError(a.t, err)
	return env
}
