package mockserver

import (
	"cmp"
	"net/http"
)

// signKoi's kind of window is not documented; the mock's opens at the first request.
type signKoi struct {
	sparse
	routes map[string]Limiter
}

func newSignKoi(s *Server) *signKoi {
	return &signKoi{sparse{s}, map[string]Limiter{
		"POST /v1/envelopes/*/remind":              NewFixed(6, s.cfg.Window),
		"POST /v1/envelopes/*/recipients/*/resend": NewFixed(10, s.cfg.Window),
		"POST /v1/webhooks/*/test":                 NewFixed(10, s.cfg.Window),
	}}
}

func (k *signKoi) admit(r *request) *reply {
	r.decision = k.limiter.Take(r.now)
	verdict := r.decision
	for pattern, limiter := range k.routes {
		if verdict.Allowed && r.is(pattern) {
			verdict = limiter.Take(r.now)
		}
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
