package dropboxsign

import (
	"net/http"
	"strconv"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

// tierLimiters holds an account's three limits. The embedded Limiter is the standard tier. The high
// tier allows a quarter of its limit, and the test tier a tenth.
type tierLimiters struct {
	mockserver.Limiter
	high, test mockserver.Limiter
}

func (s switchSet) newTiers(limit int, window time.Duration) mockserver.Limiter {
	newTier := func() mockserver.Limiter {
		if s.fixedWindow {
			return mockserver.NewFixed(limit, window)
		}
		return &tokenBucket{window: window}
	}
	t := &tierLimiters{newTier(), newTier(), newTier()}
	t.SetLimit(limit)
	return t
}

func (t *tierLimiters) SetLimit(limit int) {
	t.Limiter.SetLimit(limit)
	t.high.SetLimit(max(limit/4, 1))
	t.test.SetLimit(max(limit/10, 1))
}

// tokenBucket gives tokens back one at a time, evenly over the window.
type tokenBucket struct {
	limit  int
	window time.Duration
	full   time.Time // when every token is back
}

func (b *tokenBucket) SetLimit(limit int) { b.limit = limit }

// Take reports a Reset that is one token short of a full bucket, which fits the vendor's recorded replies.
func (b *tokenBucket) Take(now time.Time) mockserver.Decision {
	each := max(b.window/time.Duration(b.limit), 1)
	owed := max(b.full.Sub(now), 0)
	allowed := owed+each <= b.window
	if allowed {
		owed += each
		b.full = now.Add(owed)
	}
	return mockserver.Decision{
		Allowed: allowed, Limit: b.limit, Remaining: min(int((b.window-owed)/each), b.limit-1),
		Reset: b.full.Add(-each), RetryAt: b.full.Add(each - b.window),
	}
}

func (d *mock) Admit(r *mockserver.Request) *mockserver.Reply {
	if d.Authenticate(r) != nil { // the limits are an account's, so a bad key spends nothing
		return nil
	}
	tier := d.tierOf(r)
	r.Decision = tier.Take(r.Now)
	if r.Decision.Allowed && d.sharedCounter && tier != d.tiers.Limiter {
		r.Decision.Allowed = d.tiers.Take(r.Now).Allowed
	}
	if r.Decision.Allowed {
		return nil
	}
	return d.Failure(r, http.StatusTooManyRequests, "", "Too many requests.")
}

// tierOf returns the limiter for r: the test tier if test_mode is set, and otherwise the route's tier.
func (d *mock) tierOf(r *mockserver.Request) mockserver.Limiter {
	var params struct {
		TestMode bool `json:"test_mode"`
	}
	_ = decodeParams(r, &params) // the handler refuses a bad body
	isSend := r.Method == http.MethodPost && r.Pattern() != "" && r.PathValue("id") == "" && r.Pattern() != createTemplateRoute
	switch {
	case params.TestMode, r.Query.Get("test_mode") == "true", r.Query.Get("test_mode") == "1":
		return d.tiers.test
	case isSend, r.Pattern() == downloadRoute:
		return d.tiers.high
	}
	return d.tiers.Limiter
}

func (d *mock) reportLimit(r *mockserver.Request, rep *mockserver.Reply) {
	if r.Decision.Limit == 0 || rep.Status == http.StatusUnauthorized || rep.Status == http.StatusTooManyRequests && d.bareRefusal {
		return
	}
	rep.Header.Set("X-Ratelimit-Limit", strconv.Itoa(r.Decision.Limit))
	rep.Header.Set("X-Ratelimit-Limit-Remaining", strconv.Itoa(r.Decision.Remaining))
	reset := r.Decision.Reset
	if d.fixedWindow {
		reset = reset.Add(time.Second - 1) // rounded up
	}
	rep.Header.Set("X-Ratelimit-Reset", strconv.FormatInt(reset.Unix(), 10))
}
