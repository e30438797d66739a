package mockserver

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// documenso follows version 2.17.0, misleading statuses and all. With legacy, its
// limiter speaks as the vendor's older page says.
type documenso struct {
	*Server
	legacy                  bool
	calls, documents, mails allowance
}

func newDocumenso(s *Server, legacy bool) *documenso {
	return &documenso{s, legacy, newAllowance(s.cfg.Calls), newAllowance(s.cfg.Envelopes), newAllowance(s.cfg.Mails)}
}

func (d *documenso) admit(r *request) *reply {
	if r.decision = d.limiter.Take(r.now); r.decision.Allowed {
		return nil
	}
	return d.failure(r, http.StatusTooManyRequests, "", "").retryAfter(r.decision.RetryAt.Sub(r.now))
}

// finish puts the address limiter's values first, before any of the organisation's.
func (d *documenso) finish(r *request, rep *reply) {
	rep.header.Set("X-Request-Id", d.uuid())
	if r.decision.Limit == 0 {
		return
	}
	for name, value := range d.limitHeaders(r.decision) {
		rep.header.Set(name, strings.Join(append([]string{value}, rep.header.Values(name)...), ", "))
	}
}

func (d *documenso) limitHeaders(decision Decision) map[string]string {
	reset := strconv.FormatInt(decision.Reset.Add(time.Second-1).Unix(), 10)
	if d.legacy {
		reset, _ = stamp(decision.Reset).(string)
	}
	return map[string]string{
		"X-RateLimit-Limit": strconv.Itoa(decision.Limit), "X-RateLimit-Remaining": strconv.Itoa(decision.Remaining), "X-RateLimit-Reset": reset,
	}
}

func isDownload(r *request) bool { return strings.HasSuffix(r.path, "/download") }

func (d *documenso) failure(r *request, status int, code, message string) *reply {
	switch {
	case status == http.StatusTooManyRequests && code == "" && d.legacy:
		return jsonReply(status, object{"error": "Too Many Requests", "message": "Rate limit exceeded."})
	case status == http.StatusTooManyRequests && code == "":
		return jsonReply(status, object{"error": "Too many requests, please try again later."})
	case isDownload(r) && code == "":
		return jsonReply(status, object{"error": message})
	case isDownload(r):
		return jsonReply(status, object{"error": message, "code": code})
	}
	code = cmp.Or(code, map[int]string{http.StatusUnauthorized: "UNAUTHORIZED", http.StatusNotFound: "NOT_FOUND"}[status], "INTERNAL_SERVER_ERROR")
	data := object{"code": code, "httpStatus": status}
	outer := code
	if framework := code == "BAD_REQUEST" || code == "PARSE_ERROR" || message == "Not found" || r.apiKey() == ""; !framework {
		outer = "INTERNAL_SERVER_ERROR"
	}
	if outer != code {
		data["appError"] = object{"code": code, "message": message}
	}
	return jsonReply(status, object{"message": message, "code": outer, "data": data})
}

func (d *documenso) badRequest(r *request, code, message string) *reply {
	return d.failure(r, http.StatusBadRequest, code, message)
}

func (d *documenso) invalidInput(r *request) *reply {
	return d.badRequest(r, "BAD_REQUEST", "Input validation failed")
}

// mistake is the 500 with which the server answers some of a caller's mistakes.
func (d *documenso) mistake(r *request, message string) *reply {
	return d.failure(r, http.StatusInternalServerError, "", message)
}

// charge counts against one of the organisation's limits, and returns its refusal or nil.
func (d *documenso) charge(r *request, a allowance) *reply {
	decision := a.take(r.now)
	switch {
	case decision.Allowed:
		return nil
	case isDownload(r):
		return d.failure(r, http.StatusInternalServerError, "TOO_MANY_REQUESTS", "Something went wrong")
	case a.monthly:
		return d.failure(r, http.StatusTooManyRequests, "TOO_MANY_REQUESTS", "The account is over the fair use limits of its plan.")
	}
	rep := d.failure(r, http.StatusTooManyRequests, "TOO_MANY_REQUESTS", "Too many requests, please try again later.")
	for name, value := range d.limitHeaders(decision) {
		rep.header.Set(name, value)
	}
	return rep.retryAfter(decision.RetryAt.Sub(r.now))
}

func (*documenso) keyed(*request) bool { return false }

func (d *documenso) serve(r *request) *reply {
	for _, route := range []struct {
		pattern string
		handle  func(*request) *reply
	}{
		{"GET /envelope", d.list},
		{"GET /envelope/*", d.get},
		{"POST /envelope/create", d.create},
		{"POST /envelope/distribute", d.withTarget(d.distribute)},
		{"POST /envelope/field/create-many", d.withTarget(d.addFields)},
		{"POST /envelope/field/delete", d.withTarget(d.removeField)},
		{"POST /envelope/use", d.use},
		{"POST /envelope/get-many", d.getMany},
		{"POST /envelope/redistribute", d.withTarget(d.redistribute)},
		{"POST /envelope/cancel", d.withTarget(d.cancel)},
		{"POST /envelope/delete", d.withTarget(d.remove)},
		{"GET /envelope/item/*/download", d.download},
		{"GET /envelope/*/audit-log/download", d.downloadRecord},
		{"GET /envelope/*/certificate/download", d.downloadRecord},
	} {
		if !r.is(route.pattern) {
			continue
		}
		if refusal := d.charge(r, d.calls); refusal != nil {
			return refusal
		}
		return route.handle(r)
	}
	return d.failure(r, http.StatusNotFound, "", "Not found")
}

func (d *documenso) announce(kind string, e *envelope, _ *recipient) {
	if d.cfg.Webhook == nil {
		return
	}
	events := map[string][]string{
		"created": {"DOCUMENT_CREATED"}, "distributed": {"DOCUMENT_SENT"}, "reminded": {"DOCUMENT_REMINDER_SENT"},
		signed: {"DOCUMENT_RECIPIENT_COMPLETED", "DOCUMENT_SIGNED"}, declined: {"DOCUMENT_REJECTED"},
		"completed": {"DOCUMENT_COMPLETED"}, cancelled: {"DOCUMENT_CANCELLED"},
	}
	for _, event := range events[kind] {
		payload := d.listForm(e)
		payload["id"], payload["envelopeId"] = e.number, e.id
		d.queueWebhook(object{"event": event, "payload": payload, "createdAt": stamp(d.now())}, func([]byte) http.Header {
			return http.Header{"X-Documenso-Secret": {d.cfg.WebhookSecret}}
		})
	}
}
