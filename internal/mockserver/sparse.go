package mockserver

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

// sparse serves the vendors that document their limits but not their endpoints.
// The bodies are the mock's own, so that there is something to pace and to mail.
type sparse struct{ *Server }

func (sparse) keyed(r *request) bool { return r.method != http.MethodGet }

func (sparse) announce(string, *envelope, *recipient) {}

func (s sparse) serve(r *request) *reply {
	switch {
	case r.is("GET /v1/envelopes"):
		return ok(object{"count": len(s.envelopes)})
	case r.is("POST /v1/envelopes"):
		return s.create(r)
	case r.is("POST /v1/webhooks/*/test"):
		return ok(object{})
	case r.is("GET /v1/envelopes/*"):
		if e := s.byID[r.args[0]]; e != nil {
			return ok(describeSparse(e))
		}
	case r.is("POST /v1/envelopes/*/remind"), r.is("POST /v1/envelopes/*/recipients/*/resend"):
		if e := s.byID[r.args[0]]; e != nil && s.remind(e, r.args[1:]) {
			return ok(object{})
		}
	}
	return s.vendor.failure(r, http.StatusNotFound, "", "Not found.")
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

// remind mails those who are awaited, or only the ones given. It reports whether
// those given exist.
func (s sparse) remind(e *envelope, only []string) bool {
	found := len(only) == 0
	for _, r := range e.recipients {
		if r.awaited() && (len(only) == 0 || slices.Contains(only, r.id)) {
			s.mail(r, true)
			found = true
		}
	}
	return found
}

func describeSparse(e *envelope) object {
	recipients := []object{}
	for _, r := range e.recipients {
		recipients = append(recipients, object{"id": r.id, "email": r.email, "status": r.state})
	}
	return object{"id": e.id, "status": e.state, "recipients": recipients}
}
