package mockserver

import (
	"net/http"
	"strconv"
	"time"
)

// dropboxTiers is an account's three limits. As a Limiter it is the standard tier, and the other
// two are a quarter and a tenth of that.
type dropboxTiers struct {
	Limiter
	high, test Limiter
}

func (s dropboxSwitches) newTiers(limit int, window time.Duration) Limiter {
	newTier := func() Limiter {
		if s.fixedWindow {
			return NewFixed(limit, window)
		}
		return &dropboxBucket{window: window}
	}
	t := &dropboxTiers{newTier(), newTier(), newTier()}
	t.SetLimit(limit)
	return t
}

func (t *dropboxTiers) SetLimit(limit int) {
	t.Limiter.SetLimit(limit)
	t.high.SetLimit(max(limit/4, 1))
	t.test.SetLimit(max(limit/10, 1))
}

// dropboxBucket gives tokens back one at a time, evenly over the window.
type dropboxBucket struct {
	limit  int
	window time.Duration
	full   time.Time // when every token is back
}

func (b *dropboxBucket) SetLimit(limit int) { b.limit = limit }

// Take reports a Reset that is one token short of a full bucket, which fits the vendor's recorded replies.
func (b *dropboxBucket) Take(now time.Time) Decision {
	each := max(b.window/time.Duration(b.limit), 1)
	owed := max(b.full.Sub(now), 0)
	allowed := owed+each <= b.window
	if allowed {
		owed += each
		b.full = now.Add(owed)
	}
	return Decision{
		Allowed: allowed, Limit: b.limit, Remaining: min(int((b.window-owed)/each), b.limit-1),
		Reset: b.full.Add(-each), RetryAt: b.full.Add(each - b.window),
	}
}

func (d *dropbox) admit(r *request) *reply {
	if d.authenticate(r) != nil { // the limits are an account's, so a bad key spends nothing
		return nil
	}
	tier := d.tierOf(r)
	r.decision = tier.Take(r.now)
	if r.decision.Allowed && d.sharedCounter && tier != d.tiers.Limiter {
		r.decision.Allowed = d.tiers.Take(r.now).Allowed
	}
	if r.decision.Allowed {
		return nil
	}
	return d.failure(r, http.StatusTooManyRequests, "", "Too many requests.")
}

// tierOf goes by the test_mode parameter first, and then by the route.
func (d *dropbox) tierOf(r *request) Limiter {
	var params struct {
		TestMode bool `json:"test_mode"`
	}
	_ = dropboxParams(r, &params) // the handler refuses a bad body
	isSend := r.method == http.MethodPost && r.route.handle != nil && r.pathValue("id") == ""
	switch {
	case params.TestMode, r.query.Get("test_mode") == "true", r.query.Get("test_mode") == "1":
		return d.tiers.test
	case isSend, r.route.pattern == dropboxDownload:
		return d.tiers.high
	}
	return d.tiers.Limiter
}

func (d *dropbox) reportLimit(r *request, rep *reply) {
	if r.decision.Limit == 0 || rep.status == http.StatusUnauthorized || rep.status == http.StatusTooManyRequests && d.bareRefusal {
		return
	}
	rep.header.Set("X-Ratelimit-Limit", strconv.Itoa(r.decision.Limit))
	rep.header.Set("X-Ratelimit-Limit-Remaining", strconv.Itoa(r.decision.Remaining))
	reset := r.decision.Reset
	if d.fixedWindow {
		reset = reset.Add(time.Second - 1) // rounded up
	}
	rep.header.Set("X-Ratelimit-Reset", strconv.FormatInt(reset.Unix(), 10))
}
