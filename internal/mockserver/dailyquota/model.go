package mockserver

import (
	"cmp"
	"net/http"
)

// DailyQuota is the mock of an API with a rolling minute and a daily allowance. The
// names of the daily headers are not documented, so the mock's end in -Daily.
func DailyQuota() Model {
	return Model{Name: "dailyquota", limit: 300, newLimiter: NewRolling, newVendor: newDailyQuota}
}

type dailyQuota struct {
	sparse
	daily Limiter
}

func newDailyQuota(a *Account) vendor {
	return &dailyQuota{sparse{a}, NewClock(cmp.Or(a.cfg.Calls.Limit, 50_000), cmp.Or(a.cfg.Calls.Window, day))}
}

func (d *dailyQuota) admit(r *request) *reply {
	r.decision = d.limiter.Take(r.now)
	if !r.decision.Allowed {
		return d.failure(r, http.StatusTooManyRequests, "", "Too Many Requests").retryAfter(r.decision.RetryAt.Sub(r.now))
	}
	r.quota = d.daily.Take(r.now)
	if !r.quota.Allowed {
		return d.failure(r, http.StatusTooManyRequests, "daily-quota-exceeded", "The daily quota is used up.").retryAfter(r.quota.RetryAt.Sub(r.now))
	}
	return nil
}

func (*dailyQuota) finish(r *request, rep *reply) {
	for suffix, decision := range map[string]Decision{"": r.decision, "-Daily": r.quota} {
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
