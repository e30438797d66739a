// Package letssign is the mock of letssign.now.
package letssign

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

	"github.com/signpace/signpace/internal/mockserver"
)

// Model returns the mock of letssign.now.
func Model() mockserver.Model {
	return mockserver.Model{Name: "letssign", Limit: 60, NewLimiter: mockserver.NewFixed, NewVendor: newMock}
}

type mock struct {
	*mockserver.Account
	monthlyCap mockserver.Quota
}

func newMock(a *mockserver.Account) mockserver.Vendor {
	return &mock{a, mockserver.NewQuota(a.Config.Envelopes)}
}

func (l *mock) Admit(r *mockserver.Request) *mockserver.Reply {
	if r.Pattern() == meRoute {
		return nil
	}
	r.Decision = l.Limiter.Take(r.Now)
	if !r.Decision.Allowed {
		return l.Failure(r, http.StatusTooManyRequests, "", "Rate limit exceeded.").WithRetryAfter(r.Decision.RetryAt.Sub(r.Now))
	}
	return nil
}

// Finish adds the limit headers. Of the errors only a 429 gets them, although every error counts
// against the limit.
func (l *mock) Finish(r *mockserver.Request, rep *mockserver.Reply) {
	if r.Decision.Limit == 0 || rep.Status >= http.StatusBadRequest && rep.Status != http.StatusTooManyRequests {
		return
	}
	rep.SetLimitHeaders("RateLimit", "", r.Decision)
	rep.Header.Set("RateLimit-Reset", mockserver.CeilSeconds(max(r.Decision.Reset.Sub(r.Now), 0)))
	rep.Header.Set("RateLimit-Policy", fmt.Sprintf("%d;w=%s", r.Decision.Limit, mockserver.CeilSeconds(l.Config.Window)))
}

func (*mock) Failure(_ *mockserver.Request, status int, code, message string) *mockserver.Reply {
	return mockserver.JSONReply(status, mockserver.Object{"error": message, "code": cmp.Or(code, mockserver.CommonErrorCode(status))})
}

// RefuseExpiredKey answers as for an unknown key, which is how the vendor refuses a revoked one.
func (l *mock) RefuseExpiredKey(r *mockserver.Request) *mockserver.Reply {
	return l.RefuseInvalidKey(r)
}

// The routes that the limiter, the idempotency keys or a shared handler tell apart.
const (
	meRoute       = "GET /v1/me"
	createRoute   = "POST /v1/signing-requests"
	remindRoute   = "POST /v1/signing-requests/{id}/remind"
	withdrawRoute = "POST /v1/signing-requests/{id}/withdraw"
	getRoute      = "GET /v1/documents/{id}"
	signedRoute   = "GET /v1/documents/{id}/signed"
)

func (*mock) HonoursIdempotencyKey(r *mockserver.Request) bool {
	return slices.Contains([]string{createRoute, remindRoute, withdrawRoute}, r.Pattern())
}

func (l *mock) Routes() mockserver.Routes {
	return mockserver.Routes{
		meRoute:                               func(*mockserver.Request) *mockserver.Reply { return mockserver.OK(mockserver.Object{}) },
		createRoute:                           l.create,
		remindRoute:                           l.actOnSigner,
		withdrawRoute:                         l.actOnSigner,
		getRoute:                              l.read,
		signedRoute:                           l.read,
		"GET /v1/documents/{id}/audit-trail":  l.read,
		"POST /v1/templates/{id}/instantiate": l.instantiate,
	}
}

func (l *mock) NotFound(r *mockserver.Request) *mockserver.Reply {
	return l.Failure(r, http.StatusNotFound, "", "Not found.")
}

type signerInput struct {
	Email, Name, Role string
	Order             int `json:"signing_order"`
}

var rolePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,40}$`)

func (l *mock) create(r *mockserver.Request) *mockserver.Reply {
	upload := r.Part("file")
	var signers []signerInput
	var observers []string
	days, daysErr := strconv.Atoi(cmp.Or(string(r.Part("expires_in_days").Data), "14"))
	observersErr := json.Unmarshal([]byte(cmp.Or(string(r.Part("observer_emails").Data), "[]")), &observers)
	switch {
	case upload.ContentType != "application/pdf" || !mockserver.IsPDF(upload.Data):
		return l.Failure(r, http.StatusUnsupportedMediaType, "unsupported_media_type", "Send a PDF as multipart/form-data.")
	case len(upload.Data) > 25<<20:
		return l.Failure(r, http.StatusRequestEntityTooLarge, "file_too_large", "The file is over 25 MB.")
	case cmp.Or(json.Unmarshal(r.Part("signers").Data, &signers), daysErr, observersErr) != nil, days < 1, days > 90, len(observers) > 20:
		return l.Failure(r, http.StatusBadRequest, "", "signers, observer_emails or expires_in_days is not valid.")
	}
	pdf := mockserver.File{Name: upload.Filename, Data: upload.Data}
	for _, s := range signers {
		if string(r.Part("placement").Data) == "anchors" && !pdf.MayContain(":"+s.Role) {
			return l.Failure(r, http.StatusBadRequest, "signer_has_no_anchor", "No marker names the role "+s.Role+".")
		}
	}
	e := &mockserver.Envelope{Sequential: string(r.Part("signing_mode").Data) == "sequential", Lifetime: time.Duration(days) * mockserver.Day}
	return l.send(r, e, pdf, signers, observers)
}

// instantiate takes signers and replies as create does, because the vendor does not
// document this endpoint's bodies.
func (l *mock) instantiate(r *mockserver.Request) *mockserver.Reply {
	template := l.EnvelopeByID[r.PathValue("id")]
	if template == nil || !template.IsTemplate {
		return l.NotFound(r)
	}
	var body struct{ Signers []signerInput }
	_ = json.Unmarshal(r.Body, &body) // send refuses a body with no signers
	return l.send(r, &mockserver.Envelope{Lifetime: template.Lifetime}, template.Files[0], body.Signers, nil)
}

func (l *mock) send(r *mockserver.Request, e *mockserver.Envelope, pdf mockserver.File, signers []signerInput, observers []string) *mockserver.Reply {
	malformed := func(s signerInput) bool {
		return !mockserver.EmailPattern.MatchString(s.Email) || !rolePattern.MatchString(s.Role)
	}
	if len(signers) < 1 || len(signers) > 20 || slices.ContainsFunc(signers, malformed) {
		return l.Failure(r, http.StatusBadRequest, "", "There must be 1 to 20 signers, each with an email and a role.")
	}
	if !l.monthlyCap.Take(r.Now).Allowed {
		return l.Failure(r, http.StatusPaymentRequired, "", "The monthly cap is used up.")
	}
	e.ID = l.NewUUID()
	l.AddFile(e, e.ID, pdf.Name, pdf.Data)
	for i, s := range signers {
		l.AddRecipient(e, mockserver.Recipient{Email: s.Email, Name: s.Name, Role: s.Role, Order: cmp.Or(s.Order, i+1)})
	}
	for _, email := range observers {
		l.AddRecipient(e, mockserver.Recipient{Email: email, CC: true})
	}
	l.SendWithoutDraft(e)

	var list []mockserver.Object
	for _, s := range e.Recipients[:len(signers)] {
		list = append(list, mockserver.Object{"role": s.Role, "email": s.Email, "status": l.signerStatus(s), "signingUrl": s.Link(r.Host), "signingRequestId": s.ID})
	}
	return mockserver.JSONReply(http.StatusCreated, mockserver.Object{
		"documentId": e.ID, "status": mockserver.Pending, "placement": cmp.Or(string(r.Part("placement").Data), "auto_append"),
		"presentedSha256": fmt.Sprintf("%x", sha256.Sum256(pdf.Data)), "signers": list,
	})
}

func (l *mock) signerStatus(s *mockserver.Recipient) string {
	switch {
	case s.State == mockserver.Cancelled:
		return "withdrawn"
	case s.Expired(l.Now()):
		return "expired"
	case s.State == mockserver.Pending && s.Mailed.IsZero():
		return "queued"
	case s.State == mockserver.Pending && !s.Opened.IsZero():
		return "viewed"
	}
	return s.State
}

// read serves a document, its signed PDF or its audit trail.
func (l *mock) read(r *mockserver.Request) *mockserver.Reply {
	e := l.EnvelopeByID[r.PathValue("id")]
	switch {
	case e == nil || e.IsTemplate:
		return l.NotFound(r)
	case r.Pattern() == getRoute:
		return mockserver.OK(l.document(r, e))
	case e.State != mockserver.Signed:
		return l.Failure(r, http.StatusConflict, "not_complete", "Not everyone has signed.")
	case r.Pattern() == signedRoute:
		return mockserver.PDFReply("inline", e.Files[0].Name, e.Files[0].SignedData())
	}
	return mockserver.PDFReply("inline", "audit-trail.pdf", mockserver.AuditTrail(e))
}

func (l *mock) document(r *mockserver.Request, e *mockserver.Envelope) mockserver.Object {
	signers, observers, counts := []mockserver.Object{}, []string{}, map[string]int{}
	for _, s := range e.Recipients {
		if s.CC {
			observers = append(observers, s.Email)
			continue
		}
		counts[l.signerStatus(s)]++
		signers = append(signers, mockserver.Object{
			"id": s.ID, "email": s.Email, "role": s.Role, "status": l.signerStatus(s), "order": s.Order,
			"expiresAt": mockserver.Timestamp(s.Expires), "signingUrl": s.Link(r.Host),
		})
	}
	status := mockserver.Pending // there is no rolled-up status for a decline
	if counts[mockserver.Signed] > 0 {
		status = "partial"
	}
	for _, unanimous := range []string{mockserver.Signed, "expired", "withdrawn"} {
		if counts[unanimous] == len(signers) {
			status = unanimous
		}
	}
	return mockserver.Object{
		"id": e.ID, "filename": e.Files[0].Name, "sha256": fmt.Sprintf("%x", sha256.Sum256(e.Files[0].Data)), "status": status,
		"observers": observers, "callbackConfigured": false, "createdAt": mockserver.Timestamp(e.Created), "signers": signers, "placement": nil,
	}
}

// actOnSigner reminds or withdraws one signer.
func (l *mock) actOnSigner(r *mockserver.Request) *mockserver.Reply {
	signer := l.RecipientByID[r.PathValue("id")]
	if signer == nil {
		return l.NotFound(r)
	}
	remind := r.Pattern() == remindRoute
	if signer.State != mockserver.Pending || signer.Expired(r.Now) || remind && !signer.Awaited() {
		return l.Failure(r, http.StatusConflict, "invalid_state", "The signing request is not in flight.")
	}
	if remind {
		l.MailToSign(signer, true)
	} else {
		signer.State = mockserver.Cancelled
	}
	return mockserver.OK(mockserver.Object{})
}

func (l *mock) Announce(kind string, e *mockserver.Envelope, r *mockserver.Recipient) {
	if l.Config.Webhook == nil || kind == mockserver.EventBounced { // the vendor has no event for a bounce
		return
	}
	event := cmp.Or(map[string]string{mockserver.EventInvited: "signing_request.sent", mockserver.EventCompleted: "document.completed"}[kind], "signing_request."+kind)
	id := "evt_" + l.RandomLetters()
	l.QueueJSONWebhook(mockserver.Object{"event": event, "event_id": id, "request_id": r.ID, "document_id": e.ID}, func(body []byte) http.Header {
		at := l.Now().Unix()
		mac := hmac.New(sha256.New, []byte(l.Config.WebhookSecret))
		_, _ = fmt.Fprintf(mac, "%d.%s", at, body)
		return http.Header{
			"X-Letssign-Signature": {fmt.Sprintf("t=%d,v1=%x", at, mac.Sum(nil))},
			"X-Letssign-Event":     {event},
			"X-Letssign-Event-Id":  {id},
		}
	})
}
