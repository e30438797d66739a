package mockserver

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// LetsSign is the mock of letssign.now.
func LetsSign() Model {
	return Model{Name: "letssign", limit: 60, newLimiter: NewFixed, newVendor: newLetsSign}
}

type letsSign struct {
	*Account
	monthlyCap allowance
}

func newLetsSign(a *Account) vendor { return &letsSign{a, newAllowance(a.cfg.Envelopes)} }

func (l *letsSign) admit(r *request) *reply {
	if r.route.pattern == letsSignMe {
		return nil
	}
	r.decision = l.limiter.Take(r.now)
	if !r.decision.Allowed {
		return l.failure(r, http.StatusTooManyRequests, "", "Rate limit exceeded.").retryAfter(r.decision.RetryAt.Sub(r.now))
	}
	return nil
}

// finish leaves the headers off every error but a 429, although errors spend a token.
func (l *letsSign) finish(r *request, rep *reply) {
	if r.decision.Limit == 0 || rep.status >= http.StatusBadRequest && rep.status != http.StatusTooManyRequests {
		return
	}
	rep.count("RateLimit", "", r.decision)
	rep.header.Set("RateLimit-Reset", secondsUp(max(r.decision.Reset.Sub(r.now), 0)))
	rep.header.Set("RateLimit-Policy", fmt.Sprintf("%d;w=%s", r.decision.Limit, secondsUp(l.cfg.Window)))
}

func (*letsSign) failure(_ *request, status int, code, message string) *reply {
	return jsonReply(status, object{"error": message, "code": cmp.Or(code, commonCode(status))})
}

// expiredKey answers as for an unknown key, which is how the vendor refuses a revoked one.
func (l *letsSign) expiredKey(r *request) *reply { return l.invalidKey(r) }

func commonCode(status int) string {
	return cmp.Or(map[int]string{
		http.StatusBadRequest: "invalid_request", http.StatusUnauthorized: "invalid_key", http.StatusPaymentRequired: "tier_required",
		http.StatusNotFound: "not_found", http.StatusTooManyRequests: "rate_limited",
	}[status], "error")
}

// The routes that the limiter, the idempotency keys or a shared handler tell apart.
const (
	letsSignMe       = "GET /v1/me"
	letsSignCreate   = "POST /v1/signing-requests"
	letsSignRemind   = "POST /v1/signing-requests/{id}/remind"
	letsSignWithdraw = "POST /v1/signing-requests/{id}/withdraw"
	letsSignGet      = "GET /v1/documents/{id}"
	letsSignSigned   = "GET /v1/documents/{id}/signed"
)

func (*letsSign) keyed(r *request) bool {
	return slices.Contains([]string{letsSignCreate, letsSignRemind, letsSignWithdraw}, r.route.pattern)
}

func (l *letsSign) routes() routes {
	return routes{
		letsSignMe:                            func(*request) *reply { return ok(object{}) },
		letsSignCreate:                        l.create,
		letsSignRemind:                        l.actOnSigner,
		letsSignWithdraw:                      l.actOnSigner,
		letsSignGet:                           l.read,
		letsSignSigned:                        l.read,
		"GET /v1/documents/{id}/audit-trail":  l.read,
		"POST /v1/templates/{id}/instantiate": l.instantiate,
	}
}

func (l *letsSign) notFound(r *request) *reply {
	return l.failure(r, http.StatusNotFound, "", "Not found.")
}

type letsSignSigner struct {
	Email, Name, Role string
	Order             int `json:"signing_order"`
}

var rolePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,40}$`)

func (l *letsSign) create(r *request) *reply {
	upload := r.part("file")
	var signers []letsSignSigner
	var observers []string
	days, daysErr := strconv.Atoi(cmp.Or(string(r.part("expires_in_days").data), "14"))
	observersErr := json.Unmarshal([]byte(cmp.Or(string(r.part("observer_emails").data), "[]")), &observers)
	switch {
	case upload.contentType != "application/pdf" || !isPDF(upload.data):
		return l.failure(r, http.StatusUnsupportedMediaType, "unsupported_media_type", "Send a PDF as multipart/form-data.")
	case len(upload.data) > 25<<20:
		return l.failure(r, http.StatusRequestEntityTooLarge, "file_too_large", "The file is over 25 MB.")
	case cmp.Or(json.Unmarshal(r.part("signers").data, &signers), daysErr, observersErr) != nil, days < 1, days > 90, len(observers) > 20:
		return l.failure(r, http.StatusBadRequest, "", "signers, observer_emails or expires_in_days is not valid.")
	}
	pdf := file{name: upload.filename, data: upload.data}
	for _, s := range signers {
		if string(r.part("placement").data) == "anchors" && !pdf.shows(":"+s.Role) {
			return l.failure(r, http.StatusBadRequest, "signer_has_no_anchor", "No marker names the role "+s.Role+".")
		}
	}
	e := &envelope{sequential: string(r.part("signing_mode").data) == "sequential", lifetime: time.Duration(days) * day}
	return l.send(r, e, pdf, signers, observers)
}

// instantiate takes signers and replies as create does, because the vendor does not
// document this endpoint's bodies.
func (l *letsSign) instantiate(r *request) *reply {
	template := l.byID[r.pathValue("id")]
	if template == nil || !template.template {
		return l.notFound(r)
	}
	var body struct{ Signers []letsSignSigner }
	_ = json.Unmarshal(r.body, &body) // send refuses a body with no signers
	return l.send(r, &envelope{lifetime: template.lifetime}, template.files[0], body.Signers, nil)
}

func (l *letsSign) send(r *request, e *envelope, pdf file, signers []letsSignSigner, observers []string) *reply {
	malformed := func(s letsSignSigner) bool {
		return !emailPattern.MatchString(s.Email) || !rolePattern.MatchString(s.Role)
	}
	if len(signers) < 1 || len(signers) > 20 || slices.ContainsFunc(signers, malformed) {
		return l.failure(r, http.StatusBadRequest, "", "There must be 1 to 20 signers, each with an email and a role.")
	}
	if !l.monthlyCap.take(r.now).Allowed {
		return l.failure(r, http.StatusPaymentRequired, "", "The monthly cap is used up.")
	}
	e.id = l.uuid()
	l.addFile(e, e.id, pdf.name, pdf.data)
	for i, s := range signers {
		l.addRecipient(e, recipient{email: s.Email, name: s.Name, role: s.Role, order: cmp.Or(s.Order, i+1)})
	}
	for _, email := range observers {
		l.addRecipient(e, recipient{email: email, cc: true})
	}
	l.open(e)

	var list []object
	for _, s := range e.recipients[:len(signers)] {
		list = append(list, object{"role": s.role, "email": s.email, "status": l.signerStatus(s), "signingUrl": signingURL(r, s), "signingRequestId": s.id})
	}
	return jsonReply(http.StatusCreated, object{
		"documentId": e.id, "status": pending, "placement": cmp.Or(string(r.part("placement").data), "auto_append"),
		"presentedSha256": fmt.Sprintf("%x", sha256.Sum256(pdf.data)), "signers": list,
	})
}

func signingURL(r *request, s *recipient) string { return s.link(r.host) }

func (l *letsSign) signerStatus(s *recipient) string {
	switch {
	case s.state == cancelled:
		return "withdrawn"
	case s.expired(l.now()):
		return "expired"
	case s.state == pending && s.mailed.IsZero():
		return "queued"
	case s.state == pending && !s.opened.IsZero():
		return viewed
	}
	return s.state
}

// read serves a document, its signed PDF or its audit trail.
func (l *letsSign) read(r *request) *reply {
	e := l.byID[r.pathValue("id")]
	switch {
	case e == nil || e.template:
		return l.notFound(r)
	case r.route.pattern == letsSignGet:
		return ok(l.document(r, e))
	case e.state != signed:
		return l.failure(r, http.StatusConflict, "not_complete", "Not everyone has signed.")
	case r.route.pattern == letsSignSigned:
		return pdfReply("inline", e.files[0].name, e.files[0].signed())
	}
	return pdfReply("inline", "audit-trail.pdf", auditTrail(e))
}

func (l *letsSign) document(r *request, e *envelope) object {
	signers, observers, counts := []object{}, []string{}, map[string]int{}
	for _, s := range e.recipients {
		if s.cc {
			observers = append(observers, s.email)
			continue
		}
		counts[l.signerStatus(s)]++
		signers = append(signers, object{
			"id": s.id, "email": s.email, "role": s.role, "status": l.signerStatus(s), "order": s.order,
			"expiresAt": stamp(s.expires), "signingUrl": signingURL(r, s),
		})
	}
	status := pending // there is no rolled-up status for a decline
	if counts[signed] > 0 {
		status = "partial"
	}
	for _, unanimous := range []string{signed, "expired", "withdrawn"} {
		if counts[unanimous] == len(signers) {
			status = unanimous
		}
	}
	return object{
		"id": e.id, "filename": e.files[0].name, "sha256": fmt.Sprintf("%x", sha256.Sum256(e.files[0].data)), "status": status,
		"observers": observers, "callbackConfigured": false, "createdAt": stamp(e.created), "signers": signers, "placement": nil,
	}
}

// actOnSigner reminds or withdraws one signer.
func (l *letsSign) actOnSigner(r *request) *reply {
	signer := l.recipients[r.pathValue("id")]
	if signer == nil {
		return l.notFound(r)
	}
	remind := r.route.pattern == letsSignRemind
	if signer.state != pending || signer.expired(r.now) || remind && !signer.awaited() {
		return l.failure(r, http.StatusConflict, "invalid_state", "The signing request is not in flight.")
	}
	if remind {
		l.mail(signer, true)
	} else {
		signer.state = cancelled
	}
	return ok(object{})
}

func (l *letsSign) announce(kind string, e *envelope, r *recipient) {
	if l.cfg.Webhook == nil || kind == bounced { // the vendor has no event for a bounce
		return
	}
	event := cmp.Or(map[string]string{invited: "signing_request.sent", completed: "document.completed"}[kind], "signing_request."+kind)
	id := "evt_" + l.letters()
	l.queueWebhook(object{"event": event, "event_id": id, "request_id": r.id, "document_id": e.id}, func(body []byte) http.Header {
		at := l.now().Unix()
		mac := hmac.New(sha256.New, []byte(l.cfg.WebhookSecret))
		_, _ = fmt.Fprintf(mac, "%d.%s", at, body)
		return http.Header{
			"X-Letssign-Signature": {fmt.Sprintf("t=%d,v1=%x", at, mac.Sum(nil))},
			"X-Letssign-Event":     {event},
			"X-Letssign-Event-Id":  {id},
		}
	})
}
