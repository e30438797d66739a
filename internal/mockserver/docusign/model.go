// Package docusign is the mock of Docusign.
package docusign

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

func accountID(ordinal int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", ordinal) }

// Docusign does not publish its limits per envelope, so the mock makes up those two values.
const (
	burstWindow    = 30 * time.Second
	pollInterval   = 15 * time.Minute
	envelopeBurst  = 30
	envelopeHourly = 250
)

// Switches chooses between behaviours where Docusign's real one is not known. The zero value chooses
// the likelier one each time.
type Switches struct {
	DemoBurst       bool // the burst limit is the demo server's 200, not 500
	SlidingBurst    bool // the burst window slides, and is not fixed
	Refuse429       bool // the account's limits refuse with 429 and a code in mixed case, not with 400
	BareRefusals    bool // refusals have no limit headers
	RefusalsSpend   bool // a burst refusal counts against the hourly limit
	ListsCount      bool // a list by ids counts against the limits of each envelope in it
	NotFound404     bool // an unknown id gives 404, not 400
	UnknownIDFails  bool // an unknown id fails a whole list, and is not left out
	OmitEmptyList   bool // an empty page has no list
	RefuseRepeat    bool // a repeated transactionId is refused, and makes no second envelope
	ReplayRepeat    bool // a repeated transactionId gives the first envelope; RefuseRepeat comes first
	HideDrafts      bool // a transactionId finds no draft
	StatusesOnly    bool // a search by transactionId answers only in envelopeTransactionStatuses
	SecondSendMails bool // sending a sent envelope mails again, and is not ignored
	SecondSendFails bool // sending a sent envelope is refused; SecondSendMails comes first
	CheckOnSend     bool // tabs and the allowance are checked when a draft is sent, not when it is created
	RenumberRoles   bool // an envelope's recipients don't keep their ids from the template
	LateCertificate bool // only a completed envelope has a certificate
	ExactSearch     bool // a search minds case
	WebhookGUIDs    bool // a webhook names a recipient by GUID, not by the sender's id
	OldTokensWork   bool // a refresh token goes on working after it has been used, and does not revoke the login
}

// Model returns the mock of Docusign's eSignature API v2.1, with the likelier behaviour wherever the
// real one is not known.
func Model() mockserver.Model { return ModelWith("docusign", Switches{}) }

// AlternateModel is [Model] with the other behaviour wherever the real one is not known.
func AlternateModel() mockserver.Model {
	return ModelWith("docusign-alternate", Switches{
		DemoBurst: true, SlidingBurst: true, Refuse429: true, BareRefusals: true, RefusalsSpend: true, ListsCount: true,
		NotFound404: true, UnknownIDFails: true, OmitEmptyList: true, RefuseRepeat: true, HideDrafts: true, StatusesOnly: true,
		SecondSendMails: true, CheckOnSend: true, RenumberRoles: true, LateCertificate: true,
		ExactSearch: true, WebhookGUIDs: true, OldTokensWork: true,
	})
}

// ModelWith is [Model] with any choice of behaviours.
func ModelWith(name string, switches Switches) mockserver.Model {
	newVendor := func(a *mockserver.Account) mockserver.Vendor {
		burstLimit, newBurst := 500, mockserver.NewClock
		if switches.DemoBurst {
			burstLimit = 200
		}
		if switches.SlidingBurst {
			newBurst = mockserver.NewRolling
		}
		return &mock{
			Account: a, Switches: switches, burst: newBurst(burstLimit, burstWindow), allowance: mockserver.NewQuota(a.Config.Envelopes),
			details: map[*mockserver.Envelope]*envelopeDetails{}, people: map[*mockserver.Recipient]*recipientDetails{},
			byTransaction: map[string][]*mockserver.Envelope{}, byCustomField: map[string][]*mockserver.Envelope{},
			envelopeLimits: map[string][2]mockserver.Limiter{}, polled: map[string]time.Time{},
		}
	}
	return mockserver.Model{
		Name: name, BasePath: "/restapi/v2.1/accounts/" + accountID(1), Limit: 3000, Window: time.Hour,
		NewLimiter: mockserver.NewClock, NewVendor: newVendor, AuthRoutes: authRoutes, Description: "docusign", AccountID: accountID,
		Logins: mockserver.LoginRules{
			AccessLifetime: 8 * time.Hour, RefreshLifetime: 30 * mockserver.Day, ExtendingScope: "extended",
			Rotates: true, SingleUse: !switches.OldTokensWork,
		},
	}
}

type mock struct {
	*mockserver.Account
	Switches
	burst     mockserver.Limiter
	allowance mockserver.Quota

	details       map[*mockserver.Envelope]*envelopeDetails
	people        map[*mockserver.Recipient]*recipientDetails
	byTransaction map[string][]*mockserver.Envelope
	byCustomField map[string][]*mockserver.Envelope // by "name=value"

	envelopeLimits map[string][2]mockserver.Limiter // burst and hourly, by method and envelope id
	polled         map[string]time.Time             // when each path was last read
}

// envelopeDetails is what only Docusign keeps about an envelope.
type envelopeDetails struct {
	transactionID, voidedReason string
	customFields                []customField
	sent                        time.Time
	flaw                        *mockserver.Reply // the refusal that is put off until the draft is sent
}

// recipientDetails is what only Docusign keeps about a recipient.
type recipientDetails struct {
	id, clientUserID, roleName string
	bounced                    bool
}

func (d *mock) detailsOf(e *mockserver.Envelope) *envelopeDetails {
	e = cmp.Or(e.Original, e)
	if d.details[e] == nil {
		d.details[e] = &envelopeDetails{}
	}
	return d.details[e]
}

func (d *mock) person(r *mockserver.Recipient) *recipientDetails {
	r = cmp.Or(r.Original, r)
	if d.people[r] == nil {
		d.people[r] = &recipientDetails{id: r.ID}
	}
	return d.people[r]
}

func (d *mock) Routes() mockserver.Routes {
	return mockserver.Routes{
		"POST /envelopes":     d.create,
		"GET /envelopes":      d.list,
		"GET /envelopes/{id}": d.withEnvelope(d.get),
		"PUT /envelopes/{id}": d.withEnvelope(d.update),
		"GET /envelopes/{id}/recipients": d.withEnvelope(func(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
			return mockserver.OK(d.recipientsForm(e, r.Query.Get("include_tabs") == "true"))
		}),
		"PUT /envelopes/{id}/recipients":           d.withEnvelope(d.updateRecipients),
		"POST /envelopes/{id}/views/recipient":     d.withEnvelope(d.recipientView),
		"GET /envelopes/{id}/documents/{document}": d.withEnvelope(d.download),
		"PUT /folders/recyclebin":                  d.recycle,
		"GET /identity_verification":               d.listWorkflows,
		"POST /templates":                          d.createTemplate,
		"GET /templates":                           d.listTemplates,
		"GET /templates/{id}":                      d.getTemplate,
	}
}

// Admit applies the hourly and burst limits. It stores the burst limiter's decision in
// r.SecondDecision, for Finish to report.
func (d *mock) Admit(r *mockserver.Request) *mockserver.Reply {
	r.SecondDecision = d.burst.Take(r.Now)
	if r.SecondDecision.Allowed || d.RefusalsSpend {
		r.Decision = d.Limiter.Take(r.Now)
	}
	switch {
	case !r.SecondDecision.Allowed:
		return d.refuse(r, "Burst_APIInvocation_Limit_Exceeded", fmt.Sprintf("Too many calls in 30 seconds. The burst limit is %d.", r.SecondDecision.Limit))
	case !r.Decision.Allowed:
		return d.refuse(r, "Hourly_APIInvocation_Limit_Exceeded", fmt.Sprintf("Too many calls in this hour. The hourly limit is %d.", r.Decision.Limit))
	}
	return nil
}

func (d *mock) refuse(r *mockserver.Request, code, message string) *mockserver.Reply {
	if d.Refuse429 {
		return d.Failure(r, http.StatusTooManyRequests, code, message)
	}
	return d.Failure(r, http.StatusBadRequest, strings.ToUpper(code), message)
}

func (d *mock) Finish(r *mockserver.Request, rep *mockserver.Reply) {
	rep.Header.Set("X-DocuSign-TraceToken", d.NewUUID())
	if rep.OverLimit && d.BareRefusals {
		return
	}
	if r.SecondDecision.Limit > 0 {
		rep.SetLimitHeaders("X-BurstLimit", "", r.SecondDecision)
	}
	if r.Decision.Limit > 0 {
		rep.SetLimitHeaders("X-RateLimit", "", r.Decision)
		rep.Header.Set("X-RateLimit-Reset", strconv.FormatInt(r.Decision.Reset.Add(time.Second-1).Unix(), 10))
	}
}

func (*mock) Failure(_ *mockserver.Request, status int, code, message string) *mockserver.Reply {
	usual := map[int]string{
		http.StatusBadRequest: "INVALID_REQUEST_PARAMETER", http.StatusUnauthorized: "USER_AUTHENTICATION_FAILED", http.StatusForbidden: "USER_LACKS_PERMISSIONS",
		http.StatusNotFound: "RESOURCE_NOT_FOUND", http.StatusTooManyRequests: "BURST_APIINVOCATION_LIMIT_EXCEEDED",
	}
	code = cmp.Or(code, usual[status], "UNSPECIFIED_ERROR")
	rep := mockserver.JSONReply(status, errorBody(code, message))
	rep.OverLimit = strings.HasSuffix(strings.ToUpper(code), "_EXCEEDED")
	return rep
}

func errorBody(code, message string) mockserver.Object {
	return mockserver.Object{"errorCode": code, "message": message}
}

func (d *mock) reject(code, message string) *mockserver.Reply {
	return d.Failure(nil, http.StatusBadRequest, code, message)
}

func (d *mock) invalid(parameter string) *mockserver.Reply {
	return d.reject("", "The parameter "+parameter+" is missing or not valid.")
}

func (d *mock) missing(code string) *mockserver.Reply {
	rep := d.reject(code, "The account has nothing with that id.")
	if d.NotFound404 {
		rep.Status = http.StatusNotFound
	}
	return rep
}

func (d *mock) NotFound(r *mockserver.Request) *mockserver.Reply {
	return d.Failure(r, http.StatusNotFound, "", "No resource has this URL.")
}

func (d *mock) RefuseExpiredKey(r *mockserver.Request) *mockserver.Reply {
	return d.RefuseInvalidKey(r)
}

func (*mock) HonoursIdempotencyKey(*mockserver.Request) bool { return false }

// find returns an envelope as it stands now, or nil.
func (d *mock) find(id string) *mockserver.Envelope {
	e := d.EnvelopeByID[strings.ToLower(id)]
	if e == nil || e.IsTemplate {
		return nil
	}
	d.expireIfDue(e)
	return e
}

// withEnvelope finds the path's envelope, and applies the limits and the polling rule that go with it.
func (d *mock) withEnvelope(handle func(*mockserver.Request, *mockserver.Envelope) *mockserver.Reply) mockserver.Handler {
	return func(r *mockserver.Request) *mockserver.Reply {
		e := d.find(r.PathValue("id"))
		if e == nil {
			return d.missing("ENVELOPE_DOES_NOT_EXIST")
		}
		if refusal := d.chargeEnvelope(r, e); refusal != nil {
			return refusal
		}
		if r.Method == http.MethodGet && !strings.Contains(r.Path, "/documents/") { // a download asks for no status
			if r.Now.Before(d.polled[r.Path].Add(pollInterval)) {
				d.CountEarlyPoll()
			}
			d.polled[r.Path] = r.Now
		}
		return handle(r, e)
	}
}

// chargeEnvelope counts a GET or a PUT against one envelope's limits, and returns their refusal or nil.
func (d *mock) chargeEnvelope(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	code := map[string]string{http.MethodGet: "_Envelope_Polling_Limit_Exceeded", http.MethodPut: "_APIInvocation_Envelope_Limit_Exceeded"}[r.Method]
	if code == "" {
		return nil
	}
	limits, known := d.envelopeLimits[r.Method+e.ID]
	if !known {
		limits = [2]mockserver.Limiter{mockserver.NewRolling(envelopeBurst, burstWindow), mockserver.NewClock(envelopeHourly, time.Hour)}
		d.envelopeLimits[r.Method+e.ID] = limits
	}
	for i, period := range []string{"Burst", "Hourly"} {
		if !limits[i].Take(r.Now).Allowed {
			return d.reject(period+code, "Too many calls for this envelope.")
		}
	}
	return nil
}
