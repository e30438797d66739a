package mockserver

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Documenso is the mock of Documenso 2.17.0, including its misleading status codes.
func Documenso() Model { return documensoModel("documenso", 1000, false) }

// DocumensoLegacy is [Documenso] with the limit, headers and 429 body that the vendor
// documents for older servers.
func DocumensoLegacy() Model { return documensoModel("documenso-legacy", 100, true) }

func documensoModel(name string, limit int, legacy bool) Model {
	newVendor := func(a *Account) vendor {
		return &documenso{
			Account: a, legacy: legacy,
			calls: newAllowance(a.cfg.Calls), documents: newAllowance(a.cfg.Envelopes), mails: newAllowance(a.cfg.Mails),
		}
	}
	return Model{Name: name, basePath: "/api/v2", limit: limit, limitByAddress: true, newLimiter: NewClock, newVendor: newVendor}
}

type documenso struct {
	*Account
	legacy                  bool
	calls, documents, mails allowance
	search                  searchIndex
}

func (d *documenso) admit(r *request) *reply {
	r.decision = d.limiter.Take(r.now)
	if r.decision.Allowed {
		return nil
	}
	return d.failure(r, http.StatusTooManyRequests, "", "").retryAfter(r.decision.RetryAt.Sub(r.now))
}

// finish reports the limit per IP address. If the reply already reports one of the
// organisation's limits, each header lists both, with the address's value first.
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

// expiredKey answers 400 with a body that says 401, or 500 on a download, as the real server does.
func (d *documenso) expiredKey(r *request) *reply {
	if isDownload(r) {
		return d.failure(r, http.StatusInternalServerError, "EXPIRED_CODE", "Something went wrong")
	}
	rep := d.failure(r, http.StatusUnauthorized, "EXPIRED_CODE", "Expired token")
	rep.status = http.StatusBadRequest
	return rep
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

func (d *documenso) routes() routes {
	return routes{
		"GET /envelope":                        d.metered(d.list),
		"GET /envelope/{id}":                   d.metered(d.get),
		"GET /envelope/{$}":                    d.metered(d.get), // an empty id is a 400
		"POST /envelope/create":                d.metered(d.create),
		"POST /envelope/distribute":            d.metered(d.withTarget(d.distribute)),
		"POST /envelope/field/create-many":     d.metered(d.withTarget(d.addFields)),
		"POST /envelope/field/delete":          d.metered(d.withTarget(d.removeField)),
		"POST /envelope/update":                d.metered(d.update),
		"POST /envelope/recipient/create-many": d.metered(d.withRecipients(d.addRecipients)),
		"POST /envelope/recipient/update-many": d.metered(d.withRecipients(d.updateRecipients)),
		"POST /envelope/recipient/delete":      d.metered(d.withTarget(d.removeRecipient)),
		"GET /envelope/{first}/{second}":       d.routePair,
		"POST /envelope/use":                   d.metered(d.use),
		"POST /envelope/get-many":              d.metered(d.getMany),
		"POST /envelope/redistribute":          d.metered(d.withTarget(d.redistribute)),
		"POST /envelope/cancel":                d.metered(d.withTarget(d.cancel)),
		"POST /envelope/delete":                d.metered(d.withTarget(d.remove)),
		"GET /envelope/item/{id}/download":     d.metered(d.download),
		"GET /envelope/{id}/{record}/download": d.routeRecord,
	}
}

// routeRecord serves the audit log and the certificate. They share a pattern because
// ServeMux would reject "{id}/audit-log/download" as conflicting with "item/{id}/download".
func (d *documenso) routeRecord(r *request) *reply {
	record := r.pathValue("record")
	if record != "audit-log" && record != "certificate" {
		return d.notFound(r)
	}
	return d.metered(d.downloadRecord)(r)
}

// routePair serves "recipient/{id}" and "{id}/audit-log", which ServeMux would reject as conflicting.
func (d *documenso) routePair(r *request) *reply {
	switch {
	case r.pathValue("first") == "recipient":
		return d.metered(d.getRecipient)(r)
	case r.pathValue("second") == "audit-log":
		return d.metered(d.auditLog)(r)
	}
	return d.notFound(r)
}

// metered counts a request against the organisation's limit on calls before handling it.
func (d *documenso) metered(handle handler) handler {
	return func(r *request) *reply {
		refusal := d.charge(r, d.calls)
		if refusal != nil {
			return refusal
		}
		return handle(r)
	}
}

func (d *documenso) notFound(r *request) *reply {
	return d.failure(r, http.StatusNotFound, "", "Not found")
}
