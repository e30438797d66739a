package mockserver

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"time"
)

// dropboxSwitches choose a behaviour wherever the vendor's is not known.
type dropboxSwitches struct {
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

	searchLag   time.Duration // until a search finds a new request
	cancelDelay time.Duration // until a queued cancel takes effect
	prepareTime time.Duration // from the last signature until the PDF can be downloaded
}

// DropboxSign is the mock of Dropbox Sign, with the likelier behaviour wherever the real one is not known.
func DropboxSign() Model {
	return dropboxModel("dropboxsign", dropboxSwitches{searchLag: 2 * time.Second, cancelDelay: 100 * time.Millisecond})
}

// DropboxSignAlternate is [DropboxSign] with the other behaviour in each of those places, and longer delays.
func DropboxSignAlternate() Model {
	return dropboxModel("dropboxsign-alternate", dropboxSwitches{
		fixedWindow: true, sharedCounter: true, bareRefusal: true, listLags: true, listsCancelled: true, refusesPastEnd: true,
		refusesIdentical: true, silentUpdate: true, updateKeepsID: true, refusesRecancel: true, vagueReminder: true,
		refusesExpired: true, hidesBounce: true, repeatsWebhooks: true,
		searchLag: 20 * time.Second, cancelDelay: 30 * time.Second, prepareTime: 10 * time.Second,
	})
}

func dropboxModel(name string, switches dropboxSwitches) Model {
	newVendor := func(a *Account) vendor {
		return &dropbox{
			Account: a, dropboxSwitches: switches, tiers: a.limiter.(*dropboxTiers), quota: newAllowance(a.cfg.Envelopes),
			requests: map[string]*dropboxRequest{}, signers: map[string]*recipient{},
			byWord: map[string][]*dropboxRequest{}, lastSent: map[[sha256.Size]byte]time.Time{},
		}
	}
	return Model{
		Name: name, basePath: "/v3", limit: 100, newLimiter: switches.newTiers, newVendor: newVendor,
		webhookReply: "Hello API Event Received",
	}
}

type dropbox struct {
	*Account
	dropboxSwitches
	tiers *dropboxTiers
	quota allowance

	requests map[string]*dropboxRequest
	signers  map[string]*recipient           // by signature id
	listed   []*dropboxRequest               // oldest first
	byWord   map[string][]*dropboxRequest    // by each word that a search finds them by, oldest first
	lastSent map[[sha256.Size]byte]time.Time // by the hash of a send's body
}

// dropboxRequest is a signature request: an envelope, and what only this vendor keeps about it.
type dropboxRequest struct {
	*envelope
	metadata     object
	metadataJSON json.RawMessage
	testMode     bool
	expires      time.Time
	appended     bool   // it had no fields, so the signers sign on an added page
	failure      string // the signers' status_code if its files could not be processed
	cancelling   bool
	lapsed       bool // its expiry has been announced
	reminded     map[*recipient]time.Time
	bounced      map[*recipient]bool
}

func (d *dropbox) routes() routes {
	return routes{
		"POST /signature_request/send":                          d.send,
		"POST /signature_request/create_embedded":               d.send,
		"POST /signature_request/send_with_template":            d.send,
		"POST /signature_request/create_embedded_with_template": d.send,

		"GET /signature_request/list":         d.list,
		"GET /signature_request/{id}":         d.withRequest(d.get),
		dropboxDownload:                       d.withRequest(d.download),
		"POST /signature_request/remind/{id}": d.withRequest(d.remind),
		"POST /signature_request/update/{id}": d.withRequest(d.update),
		"POST /signature_request/cancel/{id}": d.withRequest(d.cancel),
		"POST /signature_request/remove/{id}": d.withRequest(d.remove),
		"GET /embedded/sign_url/{id}":         d.signURL,
		"GET /template/list":                  d.listTemplates,
		"GET /template/{id}":                  d.getTemplate,
		"GET /account":                        d.account,
	}
}

const dropboxDownload = "GET /signature_request/files/{id}"

func (*dropbox) keyed(*request) bool { return false }

func (d *dropbox) expiredKey(r *request) *reply { return d.invalidKey(r) }

func (d *dropbox) notFound(r *request) *reply {
	return d.failure(r, http.StatusNotFound, "", "Not found")
}

func (d *dropbox) badRequest(r *request, message string) *reply {
	return d.failure(r, http.StatusBadRequest, "", message)
}

func (*dropbox) failure(_ *request, status int, code, message string) *reply {
	usual := map[int]string{
		http.StatusBadRequest: "bad_request", http.StatusUnauthorized: "unauthorized", http.StatusPaymentRequired: "payment_required",
		http.StatusForbidden: "forbidden", http.StatusNotFound: "not_found", http.StatusMethodNotAllowed: "method_not_supported",
		http.StatusConflict: "conflict", http.StatusGone: "deleted", http.StatusUnprocessableEntity: "unprocessable_entity",
		http.StatusTooManyRequests: "exceeded_rate", http.StatusServiceUnavailable: "unavailable",
	}
	return jsonReply(status, object{"error": object{"error_name": cmp.Or(code, usual[status], "unknown"), "error_msg": message}})
}

// finish escapes slashes in JSON, as the vendor does.
func (d *dropbox) finish(r *request, rep *reply) {
	if rep.header.Get("Content-Type") == "application/json" {
		rep.body = bytes.ReplaceAll(rep.body, []byte("/"), []byte(`\/`))
	}
	d.reportLimit(r, rep)
}
