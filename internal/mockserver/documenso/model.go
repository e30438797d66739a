// Package documenso is the mock of Documenso.
package documenso

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

// Model returns the mock of Documenso 2.17.0, including its misleading status codes.
func Model() mockserver.Model { return newModel("documenso", 1000, false) }

// LegacyModel is [Model] with the limit, headers and 429 body that the vendor
// documents for older servers.
func LegacyModel() mockserver.Model { return newModel("documenso-legacy", 100, true) }

func newModel(name string, limit int, legacy bool) mockserver.Model {
	newVendor := func(a *mockserver.Account) mockserver.Vendor {
		return &mock{
			Account: a, legacy: legacy,
			calls: mockserver.NewQuota(a.Config.Calls), documents: mockserver.NewQuota(a.Config.Envelopes), mails: mockserver.NewQuota(a.Config.Mails),
			folders: map[string]string{}, sentMarks: map[int][]time.Time{},
			accessAuth: map[int][]string{}, globalAccessAuth: map[string][]string{},
		}
	}
	return mockserver.Model{Name: name, BasePath: "/api/v2", Limit: limit, LimitByAddress: true, NewLimiter: mockserver.NewClock, NewVendor: newVendor}
}

type mock struct {
	*mockserver.Account
	legacy                  bool
	calls, documents, mails mockserver.Quota
	search                  searchIndex

	folders   map[string]string   // the folder id of each envelope, by envelope id
	sentMarks map[int][]time.Time // by recipient number: when each mail marks the recipient as SENT

	accessAuth       map[int][]string    // by recipient number
	globalAccessAuth map[string][]string // by envelope id
}

func (d *mock) Admit(r *mockserver.Request) *mockserver.Reply {
	r.Decision = d.Limiter.Take(r.Now)
	if r.Decision.Allowed {
		return nil
	}
	return d.Failure(r, http.StatusTooManyRequests, "", "").WithRetryAfter(r.Decision.RetryAt.Sub(r.Now))
}

// Finish reports the limit per IP address. If the reply already reports one of the
// organisation's limits, each header lists both, with the address's value first.
func (d *mock) Finish(r *mockserver.Request, rep *mockserver.Reply) {
	rep.Header.Set("X-Request-Id", d.NewUUID())
	if r.Decision.Limit == 0 {
		return
	}
	for name, value := range d.limitHeaders(r.Decision) {
		rep.Header.Set(name, strings.Join(append([]string{value}, rep.Header.Values(name)...), ", "))
	}
}

func (d *mock) limitHeaders(decision mockserver.Decision) map[string]string {
	reset := strconv.FormatInt(decision.Reset.Add(time.Second-1).Unix(), 10)
	if d.legacy {
		reset, _ = mockserver.Timestamp(decision.Reset).(string)
	}
	return map[string]string{
		"X-RateLimit-Limit": strconv.Itoa(decision.Limit), "X-RateLimit-Remaining": strconv.Itoa(decision.Remaining), "X-RateLimit-Reset": reset,
	}
}

func isDownload(r *mockserver.Request) bool { return strings.HasSuffix(r.Path, "/download") }

func (d *mock) Failure(r *mockserver.Request, status int, code, message string) *mockserver.Reply {
	switch {
	case status == http.StatusTooManyRequests && code == "" && d.legacy:
		return mockserver.JSONReply(status, mockserver.Object{"error": "Too Many Requests", "message": "Rate limit exceeded."})
	case status == http.StatusTooManyRequests && code == "":
		return mockserver.JSONReply(status, mockserver.Object{"error": "Too many requests, please try again later."})
	case isDownload(r) && code == "":
		return mockserver.JSONReply(status, mockserver.Object{"error": message})
	case isDownload(r):
		return mockserver.JSONReply(status, mockserver.Object{"error": message, "code": code})
	}
	code = cmp.Or(code, map[int]string{http.StatusUnauthorized: "UNAUTHORIZED", http.StatusNotFound: "NOT_FOUND"}[status], "INTERNAL_SERVER_ERROR")
	data := mockserver.Object{"code": code, "httpStatus": status}
	outer := code
	if framework := code == "BAD_REQUEST" || code == "PARSE_ERROR" || message == "Not found" || r.APIKey() == ""; !framework {
		outer = "INTERNAL_SERVER_ERROR"
	}
	if outer != code {
		data["appError"] = mockserver.Object{"code": code, "message": message}
	}
	return mockserver.JSONReply(status, mockserver.Object{"message": message, "code": outer, "data": data})
}

// RefuseExpiredKey answers 400 with a body that says 401, or 500 on a download, as the real server does.
func (d *mock) RefuseExpiredKey(r *mockserver.Request) *mockserver.Reply {
	if isDownload(r) {
		return d.Failure(r, http.StatusInternalServerError, "EXPIRED_CODE", "Something went wrong")
	}
	rep := d.Failure(r, http.StatusUnauthorized, "EXPIRED_CODE", "Expired token")
	rep.Status = http.StatusBadRequest
	return rep
}

func (d *mock) badRequest(r *mockserver.Request, code, message string) *mockserver.Reply {
	return d.Failure(r, http.StatusBadRequest, code, message)
}

func (d *mock) invalidInput(r *mockserver.Request) *mockserver.Reply {
	return d.badRequest(r, "BAD_REQUEST", "Input validation failed")
}

// mistake returns a 500, which is how the real server answers some invalid requests.
func (d *mock) mistake(r *mockserver.Request, message string) *mockserver.Reply {
	return d.Failure(r, http.StatusInternalServerError, "", message)
}

// charge counts against one of the organisation's limits, and returns its refusal or nil.
func (d *mock) charge(r *mockserver.Request, a mockserver.Quota) *mockserver.Reply {
	decision := a.Take(r.Now)
	switch {
	case decision.Allowed:
		return nil
	case isDownload(r):
		return d.Failure(r, http.StatusInternalServerError, "TOO_MANY_REQUESTS", "Something went wrong")
	case a.Monthly:
		return d.Failure(r, http.StatusTooManyRequests, "TOO_MANY_REQUESTS", "The account is over the fair use limits of its plan.")
	}
	rep := d.Failure(r, http.StatusTooManyRequests, "TOO_MANY_REQUESTS", "Too many requests, please try again later.")
	for name, value := range d.limitHeaders(decision) {
		rep.Header.Set(name, value)
	}
	return rep.WithRetryAfter(decision.RetryAt.Sub(r.Now))
}

func (*mock) HonoursIdempotencyKey(*mockserver.Request) bool { return false }

func (d *mock) Routes() mockserver.Routes {
	return mockserver.Routes{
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
func (d *mock) routeRecord(r *mockserver.Request) *mockserver.Reply {
	record := r.PathValue("record")
	if record != "audit-log" && record != "certificate" {
		return d.NotFound(r)
	}
	return d.metered(d.downloadRecord)(r)
}

// routePair serves "recipient/{id}" and "{id}/audit-log", which ServeMux would reject as conflicting.
func (d *mock) routePair(r *mockserver.Request) *mockserver.Reply {
	switch {
	case r.PathValue("first") == "recipient":
		return d.metered(d.getRecipient)(r)
	case r.PathValue("second") == "audit-log":
		return d.metered(d.auditLog)(r)
	}
	return d.NotFound(r)
}

// metered counts a request against the organisation's limit on calls before handling it.
func (d *mock) metered(handle mockserver.Handler) mockserver.Handler {
	return func(r *mockserver.Request) *mockserver.Reply {
		refusal := d.charge(r, d.calls)
		if refusal != nil {
			return refusal
		}
		return handle(r)
	}
}

func (d *mock) NotFound(r *mockserver.Request) *mockserver.Reply {
	return d.Failure(r, http.StatusNotFound, "", "Not found")
}
