// Package signkoi is the mock of SignKoi.
package signkoi

import (
	"cmp"
	"net/http"

	"github.com/signpace/signpace/internal/mockserver"
)

// Model returns the mock of SignKoi. The kind of window is not documented, so the mock's
// opens at the first request.
func Model() mockserver.Model {
	return mockserver.Model{Name: "signkoi", BasePath: "/api", Limit: 60, NewLimiter: mockserver.NewFixed, NewVendor: newMock}
}

type mock struct {
	mockserver.GenericAPI
	routeLimiters map[string]mockserver.Limiter // by pattern
}

func newMock(a *mockserver.Account) mockserver.Vendor {
	return &mock{mockserver.GenericAPI{Account: a}, map[string]mockserver.Limiter{
		mockserver.GenericRemind:      mockserver.NewFixed(6, a.Config.Window),
		mockserver.GenericResend:      mockserver.NewFixed(10, a.Config.Window),
		mockserver.GenericTestWebhook: mockserver.NewFixed(10, a.Config.Window),
	}}
}

func (k *mock) Admit(r *mockserver.Request) *mockserver.Reply {
	r.Decision = k.Limiter.Take(r.Now)
	verdict := r.Decision
	limiter := k.routeLimiters[r.Pattern()]
	if verdict.Allowed && limiter != nil {
		verdict = limiter.Take(r.Now)
	}
	if !verdict.Allowed {
		return k.Failure(r, http.StatusTooManyRequests, "", "Too many requests.").WithRetryAfter(verdict.RetryAt.Sub(r.Now))
	}
	return nil
}

func (k *mock) Finish(r *mockserver.Request, rep *mockserver.Reply) {
	rep.Header.Set("X-Request-Id", k.NewUUID())
	if r.Decision.Limit > 0 {
		rep.SetLimitHeaders("X-RateLimit", "", r.Decision)
	}
}

func (*mock) Failure(_ *mockserver.Request, status int, code, message string) *mockserver.Reply {
	problem := mockserver.Object{"code": cmp.Or(code, mockserver.CommonErrorCode(status)), "message": message}
	if status == http.StatusTooManyRequests {
		problem["type"] = "rate_limit_error"
	}
	return mockserver.JSONReply(status, mockserver.Object{"error": problem})
}
