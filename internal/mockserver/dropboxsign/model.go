// Package dropboxsign is the mock of Dropbox Sign.
package dropboxsign

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

// switchSet chooses between behaviours where the vendor's real one is not known.
type switchSet struct {
	fixedWindow      bool // a tier's budget comes back all at once, and not steadily
	sharedCounter    bool // a call in the high or the test tier also spends a standard one
	bareRefusal      bool // a 429 has no limit headers
	listLags         bool // the unfiltered list is as late as a search
	listsCancelled   bool // a cancelled request stays in the list
	refusesPastEnd   bool // a page past the end is a 400, and not empty
	refusesIdentical bool // a send with the same body as one in the last minute is a 409
	silentUpdate     bool // an update does not invite the new address
	updateKeepsID    bool // an update keeps the signature id
	refusesRecancel  bool // a second cancel is a 400 while the first is queued
	vagueReminder    bool // a reminder that is too early is a bad_request, and not an invalid_reminder
	refusesExpired   bool // the download of an expired request is a 403
	hidesBounce      bool // only a webhook tells of a bounce, and not the signer's status_code
	repeatsWebhooks  bool // each event comes twice, as it would for the account and for the app

	logins mockserver.LoginRules

	searchLag   time.Duration // until a search finds a new request
	cancelDelay time.Duration // until a queued cancel takes effect
	prepareTime time.Duration // from the last signature until the PDF can be downloaded, and until a new template can be read
}

// Model returns the mock of Dropbox Sign, with the likelier behaviour wherever the real one is not known.
func Model() mockserver.Model {
	return newModel("dropboxsign", switchSet{
		logins:    mockserver.LoginRules{AccessLifetime: time.Hour, Rotates: true, SingleUse: true},
		searchLag: 2 * time.Second, cancelDelay: 100 * time.Millisecond,
	})
}

// AlternateModel is [Model] with the other behaviour in each of those places, and longer delays.
func AlternateModel() mockserver.Model {
	return newModel("dropboxsign-alternate", switchSet{
		fixedWindow: true, sharedCounter: true, bareRefusal: true, listLags: true, listsCancelled: true, refusesPastEnd: true,
		refusesIdentical: true, silentUpdate: true, updateKeepsID: true, refusesRecancel: true, vagueReminder: true,
		refusesExpired: true, hidesBounce: true, repeatsWebhooks: true,
		logins:    mockserver.LoginRules{AccessLifetime: mockserver.Day},
		searchLag: 20 * time.Second, cancelDelay: 30 * time.Second, prepareTime: 10 * time.Second,
	})
}

func newModel(name string, switches switchSet) mockserver.Model {
	newVendor := func(a *mockserver.Account) mockserver.Vendor {
		return &mock{
			Account: a, switchSet: switches, tiers: a.Limiter.(*tierLimiters), quota: mockserver.NewQuota(a.Config.Envelopes),
			requests: map[string]*signatureRequest{}, signers: map[string]*mockserver.Recipient{},
			templates: map[string]*createdTemplate{},
			byWord:    map[string][]*signatureRequest{}, lastSent: map[[sha256.Size]byte]time.Time{},
		}
	}
	return mockserver.Model{
		Name: name, BasePath: "/v3", Limit: 100, NewLimiter: switches.newTiers, NewVendor: newVendor,
		WebhookReply: "Hello API Event Received", Description: "dropboxsign",
		AuthRoutes: authRoutes, Logins: switches.logins, AccountID: accountID,
	}
}

type mock struct {
	*mockserver.Account
	switchSet
	tiers *tierLimiters
	quota mockserver.Quota

	templates map[string]*createdTemplate // those that came through the API
	requests  map[string]*signatureRequest
	signers   map[string]*mockserver.Recipient // by signature id
	listed    []*signatureRequest              // oldest first
	byWord    map[string][]*signatureRequest   // by each word that a search finds them by, oldest first
	lastSent  map[[sha256.Size]byte]time.Time  // by the hash of a send's body
}

// signatureRequest is a signature request: an envelope, and what only this vendor keeps about it.
type signatureRequest struct {
	*mockserver.Envelope
	metadata     mockserver.Object
	metadataJSON json.RawMessage
	parts        []part // of its Fields
	testMode     bool
	expires      time.Time
	appended     bool   // it had no fields, so the signers sign on an added page
	failure      string // the signers' status_code if its files could not be processed
	cancelling   bool
	lapsed       bool // its expiry has been announced
	reminded     map[*mockserver.Recipient]time.Time
	bounced      map[*mockserver.Recipient]bool
}

func (d *mock) Routes() mockserver.Routes {
	return mockserver.Routes{
		"POST /signature_request/send":                          d.send,
		"POST /signature_request/create_embedded":               d.send,
		"POST /signature_request/send_with_template":            d.send,
		"POST /signature_request/create_embedded_with_template": d.send,

		"GET /signature_request/list":         d.list,
		"GET /signature_request/{id}":         d.withRequest(d.get),
		downloadRoute:                         d.withRequest(d.download),
		"POST /signature_request/remind/{id}": d.withRequest(d.remind),
		"POST /signature_request/update/{id}": d.withRequest(d.update),
		"POST /signature_request/cancel/{id}": d.withRequest(d.cancel),
		"POST /signature_request/remove/{id}": d.withRequest(d.remove),
		"GET /embedded/sign_url/{id}":         d.signURL,
		"GET /template/list":                  d.listTemplates,
		"GET /template/{id}":                  d.getTemplate,
		createTemplateRoute:                   d.createTemplate,
		"POST /template/delete/{id}":          d.deleteTemplate,
		"GET /account":                        d.account,
	}
}

const (
	downloadRoute       = "GET /signature_request/files/{id}"
	createTemplateRoute = "POST /template/create"
)

func (*mock) HonoursIdempotencyKey(*mockserver.Request) bool { return false }

func (d *mock) RefuseExpiredKey(r *mockserver.Request) *mockserver.Reply {
	return d.RefuseInvalidKey(r)
}

func (d *mock) NotFound(r *mockserver.Request) *mockserver.Reply {
	return d.Failure(r, http.StatusNotFound, "", "Not found")
}

func (d *mock) badRequest(r *mockserver.Request, message string) *mockserver.Reply {
	return d.Failure(r, http.StatusBadRequest, "", message)
}

func (*mock) Failure(_ *mockserver.Request, status int, code, message string) *mockserver.Reply {
	usual := map[int]string{
		http.StatusBadRequest: "bad_request", http.StatusUnauthorized: "unauthorized", http.StatusPaymentRequired: "payment_required",
		http.StatusForbidden: "forbidden", http.StatusNotFound: "not_found", http.StatusMethodNotAllowed: "method_not_supported",
		http.StatusConflict: "conflict", http.StatusGone: "deleted", http.StatusUnprocessableEntity: "unprocessable_entity",
		http.StatusTooManyRequests: "exceeded_rate", http.StatusServiceUnavailable: "unavailable",
	}
	return mockserver.JSONReply(status, mockserver.Object{
		"error": mockserver.Object{"error_name": cmp.Or(code, usual[status], "unknown"), "error_msg": message},
	})
}

// Finish escapes slashes in JSON, as the vendor does.
func (d *mock) Finish(r *mockserver.Request, rep *mockserver.Reply) {
	if rep.Header.Get("Content-Type") == "application/json" {
		rep.Body = bytes.ReplaceAll(rep.Body, []byte("/"), []byte(`\/`))
	}
	d.reportLimit(r, rep)
}
