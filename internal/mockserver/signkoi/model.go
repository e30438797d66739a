package mockserver

import (
	"cmp"
	"net/http"
)

// SignKoi is the mock of SignKoi. The kind of window is not documented, so the mock's
// opens at the first request.
func SignKoi() Model {
	return Model{Name: "signkoi", basePath: "/api", limit: 60, newLimiter: NewFixed, newVendor: newSignKoi}
}

type signKoi struct {
	sparse
	routeLimiters map[string]Limiter // by pattern
}

func newSignKoi(a *Account) vendor {
	return &signKoi{sparse{a}, map[string]Limiter{
		sparseRemind:      NewFixed(6, a.cfg.Window),
		sparseResend:      NewFixed(10, a.cfg.Window),
		sparseTestWebhook: NewFixed(10, a.cfg.Window),
	}}
}

func (k *signKoi) admit(r *request) *reply {
	r.decision = k.limiter.Take(r.now)
	verdict := r.decision
	limiter := k.routeLimiters[r.route.pattern]
	if verdict.Allowed && limiter != nil {
		verdict = limiter.Take(r.now)
	}
	if !verdict.Allowed {
		return k.failure(r, http.StatusTooManyRequests, "", "Too many requests.").retryAfter(verdict.RetryAt.Sub(r.now))
	}
	return nil
}

func (k *signKoi) finish(r *request, rep *reply) {
	rep.header.Set("X-Request-Id", k.uuid())
	if r.decision.Limit > 0 {
		rep.count("X-RateLimit", "", r.decision)
	}
}

func (*signKoi) failure(_ *request, status int, code, message string) *reply {
	problem := object{"code": cmp.Or(code, commonCode(status)), "message": message}
	if status == http.StatusTooManyRequests {
		problem["type"] = "rate_limit_error"
	}
	return jsonReply(status, object{"error": problem})
}
