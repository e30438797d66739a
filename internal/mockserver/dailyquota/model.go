// Package dailyquota is the mock of an API that has a daily quota.
package dailyquota

import (
	"cmp"
	"net/http"

	"github.com/signpace/signpace/internal/mockserver"
)

// Model returns the mock of an API with a rolling minute and a daily allowance. The
// names of the daily headers are not documented, so the mock's end in -Daily.
func Model() mockserver.Model {
	return mockserver.Model{Name: "dailyquota", Limit: 300, NewLimiter: mockserver.NewRolling, NewVendor: newMock}
}

type mock struct {
	mockserver.GenericAPI
	daily mockserver.Limiter
}

func newMock(a *mockserver.Account) mockserver.Vendor {
	return &mock{mockserver.GenericAPI{Account: a}, mockserver.NewClock(cmp.Or(a.Config.Calls.Limit, 50_000), cmp.Or(a.Config.Calls.Window, mockserver.Day))}
}

func (d *mock) Admit(r *mockserver.Request) *mockserver.Reply {
	r.Decision = d.Limiter.Take(r.Now)
	if !r.Decision.Allowed {
		return d.Failure(r, http.StatusTooManyRequests, "", "Too Many Requests").WithRetryAfter(r.Decision.RetryAt.Sub(r.Now))
	}
	r.SecondDecision = d.daily.Take(r.Now)
	if !r.SecondDecision.Allowed {
		return d.Failure(r, http.StatusTooManyRequests, "daily-quota-exceeded", "The daily quota is used up.").WithRetryAfter(r.SecondDecision.RetryAt.Sub(r.Now))
	}
	return nil
}

func (*mock) Finish(r *mockserver.Request, rep *mockserver.Reply) {
	for suffix, decision := range map[string]mockserver.Decision{"": r.Decision, "-Daily": r.SecondDecision} {
		if decision.Limit > 0 {
			rep.SetLimitHeaders("X-RateLimit", suffix, decision)
			rep.Header.Set("X-RateLimit-Reset"+suffix, mockserver.CeilSeconds(max(decision.Reset.Sub(r.Now), 0)))
		}
	}
}

func (*mock) Failure(r *mockserver.Request, status int, code, message string) *mockserver.Reply {
	body := mockserver.Object{"statusCode": status, "message": message, "error": http.StatusText(status), "timestamp": mockserver.Timestamp(r.Now), "path": r.Path}
	if code != "" {
		body["code"] = code
	}
	return mockserver.JSONReply(status, body)
}
