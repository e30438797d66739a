package mockserver

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// GenericAPI is embedded by the mock of a vendor that documents its limits but not its endpoints. It
// serves made-up endpoints, so that tests have requests to pace and mail to count.
type GenericAPI struct{ *Account }

// HonoursIdempotencyKey reports true for every method but GET.
func (GenericAPI) HonoursIdempotencyKey(r *Request) bool { return r.Method != http.MethodGet }

// RefuseExpiredKey answers as for an unknown key.
func (s GenericAPI) RefuseExpiredKey(r *Request) *Reply { return s.RefuseInvalidKey(r) }

// Announce sends no webhooks.
func (GenericAPI) Announce(string, *Envelope, *Recipient) {}

// The routes that a vendor may limit separately.
const (
	GenericRemind      = "POST /v1/envelopes/{id}/remind"
	GenericResend      = "POST /v1/envelopes/{id}/recipients/{recipient}/resend"
	GenericTestWebhook = "POST /v1/webhooks/{id}/test"
)

// Routes lists the made-up endpoints.
func (s GenericAPI) Routes() Routes {
	return Routes{
		"GET /v1/envelopes":      func(*Request) *Reply { return OK(Object{"count": len(s.Envelopes)}) },
		"POST /v1/envelopes":     s.create,
		"GET /v1/envelopes/{id}": s.get,
		GenericRemind:            s.remind,
		GenericResend:            s.remind,
		GenericTestWebhook:       func(*Request) *Reply { return OK(Object{}) },
	}
}

// NotFound returns the vendor's 404 reply.
func (s GenericAPI) NotFound(r *Request) *Reply {
	return s.vendor.Failure(r, http.StatusNotFound, "", "Not found.")
}

func (s GenericAPI) get(r *Request) *Reply {
	e := s.EnvelopeByID[r.PathValue("id")]
	if e == nil {
		return s.NotFound(r)
	}
	return OK(describeGeneric(e))
}

func (s GenericAPI) create(r *Request) *Reply {
	var body struct{ Signers []struct{ Email string } }
	if err := json.Unmarshal([]byte(cmp.Or(string(r.Body), "{}")), &body); err != nil {
		return s.vendor.Failure(r, http.StatusBadRequest, "", `Want {"signers":[{"email":"..."}]}.`)
	}
	e := &Envelope{ID: s.NewUUID(), Lifetime: 14 * Day}
	for _, signer := range body.Signers {
		s.AddRecipient(e, Recipient{Email: signer.Email})
	}
	s.SendWithoutDraft(e)
	return JSONReply(http.StatusCreated, describeGeneric(e))
}

// remind mails everyone whose turn it is, or only the recipient that the path names.
func (s GenericAPI) remind(r *Request) *Reply {
	e := s.EnvelopeByID[r.PathValue("id")]
	if e == nil {
		return s.NotFound(r)
	}
	only := r.PathValue("recipient")
	found := only == ""
	for _, p := range e.Recipients {
		if p.Awaited() && (only == "" || only == p.ID) {
			s.MailToSign(p, true)
			found = true
		}
	}
	if !found {
		return s.NotFound(r)
	}
	return OK(Object{})
}

func describeGeneric(e *Envelope) Object {
	recipients := []Object{}
	for _, r := range e.Recipients {
		recipients = append(recipients, Object{"id": r.ID, "email": r.Email, "status": r.State})
	}
	return Object{"id": e.ID, "status": e.State, "recipients": recipients}
}

// CommonErrorCode returns a typical error code for an HTTP status.
func CommonErrorCode(status int) string {
	return cmp.Or(map[int]string{
		http.StatusBadRequest: "invalid_request", http.StatusUnauthorized: "invalid_key", http.StatusPaymentRequired: "tier_required",
		http.StatusNotFound: "not_found", http.StatusTooManyRequests: "rate_limited",
	}[status], "error")
}
