package conformance

import (
	"net/http"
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
	t        *testing.T
	provider signpace.Provider
	mock     *mockserver.Server
	client   *signpace.Client
}

func (s subject) open(t *testing.T, cfg mockserver.Config) *account {
	t.Helper()
	cfg.Key = apiKey
	mock, err := mockserver.New(s.model, cfg)
	require.NoError(t, err)
	t.Cleanup(mock.Close)
	a := &account{t: t, provider: s.Provider, mock: mock}
	a.connect(apiKey)
	return a
}

// connect replaces the account's client with a new one.
func (a *account) connect(key string, opts ...signpace.Option) {
	a.t.Helper()
	client, err := signpace.New(a.provider, key, append(opts,
		signpace.WithBaseURL("http://vendor.invalid"+a.mock.BasePath()), signpace.WithHTTPClient(&http.Client{Transport: a.mock}))...)
	require.NoError(a.t, err)
	a.client = client
}

func sendParams() signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Email: signer}}}
}

func (a *account) templateParams() signpace.TemplateSendParams {
	return signpace.TemplateSendParams{TemplateID: a.template, Recipients: []signpace.TemplateRecipient{{Slot: slot, Email: signer}}}
}

// addPending adds an envelope that waits for its signer.
func (a *account) addPending() {
	if _, sends := a.provider.(signpace.EnvelopeSender); !sends {
		a.envelope, a.recipient = a.mock.AddEnvelope(signer)
		return
	}
	env, err := a.client.Envelopes.Send(a.t.Context(), sendParams())
	require.NoError(a.t, err)
	require.Len(a.t, env.Recipients, 1)
	a.envelope, a.recipient = env.ID, env.Recipients[0].ID
	time.Sleep(time.Minute) // for a vendor that mails in the background
}

func (a *account) addCompleted() {
	a.addPending()
	require.NoError(a.t, a.mock.Sign(a.envelope, signer))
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
