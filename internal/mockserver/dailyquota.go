package mockserver

import (
	"cmp"
	"net/http"
)

// dailyQuota's daily header names are not documented; the mock's end in -Daily.
type dailyQuota struct {
	sparse
	daily Limiter
}

func newDailyQuota(s *Server) *dailyQuota {
	return &dailyQuota{sparse{s}, NewClock(cmp.Or(s.cfg.Calls.Limit, 50_000), cmp.Or(s.cfg.Calls.Window, day))}
}

func (d *dailyQuota) admit(r *request) *reply {
	if r.decision = d.limiter.Take(r.now); !r.decision.Allowed {
		return d.failure(r, http.StatusTooManyRequests, "", "Too Many Requests").retryAfter(r.decision.RetryAt.Sub(r.now))
	}
	if r.daily = d.daily.Take(r.now); !r.daily.Allowed {
		return d.failure(r, http.StatusTooManyRequests, "daily-quota-exceeded", "The daily quota is used up.").retryAfter(r.daily.RetryAt.Sub(r.now))
	}
	return nil
}

func (*dailyQuota) finish(r *request, rep *reply) {
	for suffix, decision := range map[string]Decision{"": r.decision, "-Daily": r.daily} {
		if decision.Limit > 0 {
			rep.count("X-RateLimit", suffix, decision)
			rep.header.Set("X-RateLimit-Reset"+suffix, secondsUp(max(decision.Reset.Sub(r.now), 0)))
		}
	}
}

func (*dailyQuota) failure(r *request, status int, code, message string) *reply {
	body := object{"statusCode": status, "message": message, "error": http.StatusText(status), "timestamp": stamp(r.now), "path": r.path}
	if code != "" {
		body["code"] = code
	}
	return jsonReply(status, body)
}
