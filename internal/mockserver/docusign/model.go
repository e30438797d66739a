package mockserver

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const docusignAccountID = "00000000-0000-4000-8000-000000000001"

// Docusign keeps its limits on one envelope secret, so the mock makes those two up.
const (
	docusignBurstWindow    = 30 * time.Second
	docusignPollInterval   = 15 * time.Minute
	docusignEnvelopeBurst  = 30
	docusignEnvelopeHourly = 250
)

// DocusignSwitches chooses between behaviours where Docusign's own is not known. The zero value has
// the likelier one of each.
type DocusignSwitches struct {
	DemoBurst        bool // the burst limit is the demo server's 200, not 500
	SlidingBurst     bool // the burst window slides, and is not fixed
	Refuse429        bool // the account's limits refuse with 429 and a code in mixed case, not with 400
	BareRefusals     bool // refusals have no limit headers
	RefusalsSpend    bool // a burst refusal counts against the hourly limit
	ListsCount       bool // a list by ids counts against the limits of each envelope in it
	NotFound404      bool // an unknown id gives 404, not 400
	UnknownIDFails   bool // an unknown id fails a whole list, and is not left out
	OmitEmptyList    bool // an empty page has no list
	RefuseRepeat     bool // a repeated transactionId is refused, and makes no second envelope
	ReplayRepeat     bool // a repeated transactionId gives the first envelope; RefuseRepeat comes first
	HideDrafts       bool // a transactionId finds no draft
	StatusesOnly     bool // a search by transactionId answers only in envelopeTransactionStatuses
	SecondSendMails  bool // sending a sent envelope mails again, and is not ignored
	SecondSendFails  bool // sending a sent envelope is refused; SecondSendMails comes first
	CheckOnSend      bool // tabs and the allowance are checked when a draft is sent, not when it is created
	RenumberRoles    bool // an envelope's recipients don't keep their ids from the template
	ResendNeedsEmail bool // a resend to a recipient who is named only by id mails nobody
	LateCertificate  bool // only a completed envelope has a certificate
	ExactSearch      bool // a search minds case
	WebhookGUIDs     bool // a webhook names a recipient by GUID, not by the sender's id
}

// Docusign is the mock of Docusign's eSignature API v2.1, with the likelier behaviour wherever the
// real one is not known.
func Docusign() Model { return DocusignWith("docusign", DocusignSwitches{}) }

// DocusignAlternate is [Docusign] with the other behaviour wherever the real one is not known.
func DocusignAlternate() Model {
	return DocusignWith("docusign-alternate", DocusignSwitches{
		DemoBurst: true, SlidingBurst: true, Refuse429: true, BareRefusals: true, RefusalsSpend: true, ListsCount: true,
		NotFound404: true, UnknownIDFails: true, OmitEmptyList: true, RefuseRepeat: true, HideDrafts: true, StatusesOnly: true,
		SecondSendMails: true, CheckOnSend: true, RenumberRoles: true, ResendNeedsEmail: true, LateCertificate: true,
		ExactSearch: true, WebhookGUIDs: true,
	})
}

// DocusignWith is [Docusign] with any choice of behaviours.
func DocusignWith(name string, switches DocusignSwitches) Model {
	newVendor := func(a *Account) vendor {
		burstLimit, newBurst := 500, NewClock
		if switches.DemoBurst {
			burstLimit = 200
		}
		if switches.SlidingBurst {
			newBurst = NewRolling
		}
		return &docusign{
			Account: a, DocusignSwitches: switches, burst: newBurst(burstLimit, docusignBurstWindow), allowance: newAllowance(a.cfg.Envelopes),
			details: map[*envelope]*docusignEnvelope{}, people: map[*recipient]*docusignRecipient{},
			byTransaction: map[string][]*envelope{}, byCustomField: map[string][]*envelope{},
			envelopeLimits: map[string][2]Limiter{}, polled: map[string]time.Time{},
		}
	}
	return Model{Name: name, basePath: "/restapi/v2.1/accounts/" + docusignAccountID, limit: 3000, window: time.Hour, newLimiter: NewClock, newVendor: newVendor, authRoutes: docusignAuthRoutes}
}

type docusign struct {
	*Account
	DocusignSwitches
	burst     Limiter
	allowance allowance

	details       map[*envelope]*docusignEnvelope
	people        map[*recipient]*docusignRecipient
	byTransaction map[string][]*envelope
	byCustomField map[string][]*envelope // by "name=value"

	envelopeLimits map[string][2]Limiter // burst and hourly, by method and envelope id
	polled         map[string]time.Time  // when each path was last read
}

// docusignEnvelope is what only Docusign keeps about an envelope.
type docusignEnvelope struct {
	transactionID, voidedReason string
	customFields                []docusignCustomField
	sent                        time.Time
	flaw                        *reply // the refusal that is put off until the draft is sent
}

// docusignRecipient is what only Docusign keeps about a recipient.
type docusignRecipient struct {
	id, clientUserID, roleName string
	bounced                    bool
}

func (d *docusign) detailsOf(e *envelope) *docusignEnvelope {
	e = cmp.Or(e.original, e)
	if d.details[e] == nil {
		d.details[e] = &docusignEnvelope{}
	}
	return d.details[e]
}

func (d *docusign) person(r *recipient) *docusignRecipient {
	r = cmp.Or(r.original, r)
	if d.people[r] == nil {
		d.people[r] = &docusignRecipient{id: r.id}
	}
	return d.people[r]
}

func (d *docusign) routes() routes {
	return routes{
		"POST /envelopes":                          d.create,
		"GET /envelopes":                           d.list,
		"GET /envelopes/{id}":                      d.withEnvelope(d.get),
		"PUT /envelopes/{id}":                      d.withEnvelope(d.update),
		"GET /envelopes/{id}/recipients":           d.withEnvelope(func(_ *request, e *envelope) *reply { return ok(d.recipientsForm(e)) }),
		"PUT /envelopes/{id}/recipients":           d.withEnvelope(d.updateRecipients),
		"POST /envelopes/{id}/views/recipient":     d.withEnvelope(d.recipientView),
		"GET /envelopes/{id}/documents/{document}": d.withEnvelope(d.download),
		"PUT /folders/recyclebin":                  d.recycle,
		"GET /templates":                           d.listTemplates,
		"GET /templates/{id}":                      d.getTemplate,
	}
}

// admit keeps the burst limiter's decision in r.quota, for finish to report.
func (d *docusign) admit(r *request) *reply {
	r.quota = d.burst.Take(r.now)
	if r.quota.Allowed || d.RefusalsSpend {
		r.decision = d.limiter.Take(r.now)
	}
	switch {
	case !r.quota.Allowed:
		return d.refuse(r, "Burst_APIInvocation_Limit_Exceeded", fmt.Sprintf("Too many calls in 30 seconds. The burst limit is %d.", r.quota.Limit))
	case !r.decision.Allowed:
		return d.refuse(r, "Hourly_APIInvocation_Limit_Exceeded", fmt.Sprintf("Too many calls in this hour. The hourly limit is %d.", r.decision.Limit))
	}
	return nil
}

func (d *docusign) refuse(r *request, code, message string) *reply {
	if d.Refuse429 {
		return d.failure(r, http.StatusTooManyRequests, code, message)
	}
	return d.failure(r, http.StatusBadRequest, strings.ToUpper(code), message)
}

func (d *docusign) finish(r *request, rep *reply) {
	rep.header.Set("X-DocuSign-TraceToken", d.uuid())
	if rep.overLimit && d.BareRefusals {
		return
	}
	if r.quota.Limit > 0 {
		rep.count("X-BurstLimit", "", r.quota)
	}
	if r.decision.Limit > 0 {
		rep.count("X-RateLimit", "", r.decision)
		rep.header.Set("X-RateLimit-Reset", strconv.FormatInt(r.decision.Reset.Add(time.Second-1).Unix(), 10))
	}
}

func (*docusign) failure(_ *request, status int, code, message string) *reply {
	usual := map[int]string{
		http.StatusBadRequest: "INVALID_REQUEST_PARAMETER", http.StatusUnauthorized: "USER_AUTHENTICATION_FAILED", http.StatusForbidden: "USER_LACKS_PERMISSIONS",
		http.StatusNotFound: "RESOURCE_NOT_FOUND", http.StatusTooManyRequests: "BURST_APIINVOCATION_LIMIT_EXCEEDED",
	}
	code = cmp.Or(code, usual[status], "UNSPECIFIED_ERROR")
	rep := jsonReply(status, docusignError(code, message))
	rep.overLimit = strings.HasSuffix(strings.ToUpper(code), "_EXCEEDED")
	return rep
}

func docusignError(code, message string) object { return object{"errorCode": code, "message": message} }

func (d *docusign) reject(code, message string) *reply {
	return d.failure(nil, http.StatusBadRequest, code, message)
}

func (d *docusign) invalid(parameter string) *reply {
	return d.reject("", "The parameter "+parameter+" is missing or not valid.")
}

func (d *docusign) missing(code string) *reply {
	rep := d.reject(code, "The account has nothing with that id.")
	if d.NotFound404 {
		rep.status = http.StatusNotFound
	}
	return rep
}

func (d *docusign) notFound(r *request) *reply {
	return d.failure(r, http.StatusNotFound, "", "No resource has this URL.")
}

func (d *docusign) expiredKey(r *request) *reply { return d.invalidKey(r) }

func (*docusign) keyed(*request) bool { return false }

// find returns an envelope as it stands now, or nil.
func (d *docusign) find(id string) *envelope {
	e := d.byID[strings.ToLower(id)]
	if e == nil || e.template {
		return nil
	}
	d.expireIfDue(e)
	return e
}

// withEnvelope finds the path's envelope, and applies the limits and the polling rule that go with it.
func (d *docusign) withEnvelope(handle func(*request, *envelope) *reply) handler {
	return func(r *request) *reply {
		e := d.find(r.pathValue("id"))
		if e == nil {
			return d.missing("ENVELOPE_DOES_NOT_EXIST")
		}
		if refusal := d.chargeEnvelope(r, e); refusal != nil {
			return refusal
		}
		if r.method == http.MethodGet && !strings.Contains(r.path, "/documents/") { // a download asks for no status
			if r.now.Before(d.polled[r.path].Add(docusignPollInterval)) {
				d.stats.PolledTooSoon++
			}
			d.polled[r.path] = r.now
		}
		return handle(r, e)
	}
}

// chargeEnvelope counts a GET or a PUT against one envelope's limits, and returns their refusal or nil.
func (d *docusign) chargeEnvelope(r *request, e *envelope) *reply {
	code := map[string]string{http.MethodGet: "_Envelope_Polling_Limit_Exceeded", http.MethodPut: "_APIInvocation_Envelope_Limit_Exceeded"}[r.method]
	if code == "" {
		return nil
	}
	limits, known := d.envelopeLimits[r.method+e.id]
	if !known {
		limits = [2]Limiter{NewRolling(docusignEnvelopeBurst, docusignBurstWindow), NewClock(docusignEnvelopeHourly, time.Hour)}
		d.envelopeLimits[r.method+e.id] = limits
	}
	for i, period := range []string{"Burst", "Hourly"} {
		if !limits[i].Take(r.now).Allowed {
			return d.reject(period+code, "Too many calls for this envelope.")
		}
	}
	return nil
}
