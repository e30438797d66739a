package mockserver

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// sparse serves the vendors that document their limits but not their endpoints.
// The mock makes up the bodies, so that tests have requests to pace and mail to count.
type sparse struct{ *Account }

func (sparse) keyed(r *request) bool { return r.method != http.MethodGet }

func (s sparse) expiredKey(r *request) *reply { return s.invalidKey(r) }

func (sparse) announce(string, *envelope, *recipient) {}

// The routes that a vendor may limit separately.
const (
	sparseRemind      = "POST /v1/envelopes/{id}/remind"
	sparseResend      = "POST /v1/envelopes/{id}/recipients/{recipient}/resend"
	sparseTestWebhook = "POST /v1/webhooks/{id}/test"
)

func (s sparse) routes() routes {
	return routes{
		"GET /v1/envelopes":      func(*request) *reply { return ok(object{"count": len(s.envelopes)}) },
		"POST /v1/envelopes":     s.create,
		"GET /v1/envelopes/{id}": s.get,
		sparseRemind:             s.remind,
		sparseResend:             s.remind,
		sparseTestWebhook:        func(*request) *reply { return ok(object{}) },
	}
}

func (s sparse) notFound(r *request) *reply {
	return s.vendor.failure(r, http.StatusNotFound, "", "Not found.")
}

func (s sparse) get(r *request) *reply {
	e := s.byID[r.pathValue("id")]
	if e == nil {
		return s.notFound(r)
	}
	return ok(describeSparse(e))
}

func (s sparse) create(r *request) *reply {
	var body struct{ Signers []struct{ Email string } }
	if err := json.Unmarshal([]byte(cmp.Or(string(r.body), "{}")), &body); err != nil {
		return s.vendor.failure(r, http.StatusBadRequest, "", `Want {"signers":[{"email":"..."}]}.`)
	}
	e := &envelope{id: s.uuid(), lifetime: 14 * day}
	for _, signer := range body.Signers {
		s.addRecipient(e, recipient{email: signer.Email})
	}
	s.open(e)
	return jsonReply(http.StatusCreated, describeSparse(e))
}

// remind mails everyone whose turn it is, or only the recipient that the path names.
func (s sparse) remind(r *request) *reply {
	e := s.byID[r.pathValue("id")]
	if e == nil {
		return s.notFound(r)
	}
	only := r.pathValue("recipient")
	found := only == ""
	for _, p := range e.recipients {
		if p.awaited() && (only == "" || only == p.id) {
			s.mail(p, true)
			found = true
		}
	}
	if !found {
		return s.notFound(r)
	}
	return ok(object{})
}

func describeSparse(e *envelope) object {
	recipients := []object{}
	for _, r := range e.recipients {
		recipients = append(recipients, object{"id": r.id, "email": r.email, "status": r.state})
	}
	return object{"id": e.id, "status": e.state, "recipients": recipients}
}
