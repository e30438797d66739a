package mockserver

import "time"

// Limiter is a server's count of one key's requests. Times must not go backwards.
type Limiter interface {
	Take(now time.Time) Decision
	SetLimit(limit int)
}

// Decision is a limiter's answer to one request.
type Decision struct {
	Allowed          bool
	Limit, Remaining int       // Remaining is counted after this request
	Reset            time.Time // what the limiter reports as its reset
	RetryAt          time.Time // if refused, the first moment at which it would not be
}

// windowed counts requests in fixed windows. end returns when a window that opens at a given time
// ends.
type windowed struct {
	limit, used int
	ends        time.Time
	end         func(opened time.Time) time.Time
}

// NewFixed returns a limiter with fixed windows. The first request after a window has ended opens the
// next one.
func NewFixed(limit int, window time.Duration) Limiter {
	return &windowed{limit: limit, end: func(t time.Time) time.Time { return t.Add(window) }}
}

// NewClock returns a limiter whose windows are aligned to the Unix epoch.
func NewClock(limit int, window time.Duration) Limiter { return newClock(limit, window) }

func newClock(limit int, window time.Duration) *windowed {
	return &windowed{limit: limit, end: func(t time.Time) time.Time {
		return t.Add(window - time.Duration(t.UnixNano())%window)
	}}
}

func (w *windowed) SetLimit(limit int) { w.limit = limit }

func (w *windowed) Take(now time.Time) Decision {
	if !now.Before(w.ends) {
		w.used, w.ends = 0, w.end(now)
	}
	allowed := w.used < w.limit
	if allowed {
		w.used++
	}
	return Decision{Allowed: allowed, Limit: w.limit, Remaining: max(w.limit-w.used, 0), Reset: w.ends, RetryAt: w.ends}
}

// left returns how many requests the window still allows, and counts none.
func (w *windowed) left(now time.Time) int {
	if !now.Before(w.ends) {
		return w.limit
	}
	return max(w.limit-w.used, 0)
}

type rolling struct {
	limit    int
	window   time.Duration
	expiries []time.Time
}

// NewRolling returns a limiter that gives each token back one window after its use.
// Its Reset is when the oldest comes back.
func NewRolling(limit int, window time.Duration) Limiter {
	return &rolling{limit: limit, window: window}
}

func (r *rolling) SetLimit(limit int) { r.limit = limit }

func (r *rolling) Take(now time.Time) Decision {
	for len(r.expiries) > 0 && !now.Before(r.expiries[0]) {
		r.expiries = r.expiries[1:]
	}
	d := Decision{Allowed: len(r.expiries) < r.limit, Limit: r.limit}
	if d.Allowed {
		r.expiries = append(r.expiries, now.Add(r.window))
	} else {
		d.RetryAt = r.expiries[len(r.expiries)-r.limit]
	}
	d.Remaining, d.Reset = max(r.limit-len(r.expiries), 0), r.expiries[0]
	return d
}

// Allowance is documented at signpacetest.Allowance.
type Allowance struct {
	Limit  int
	Window time.Duration
}

// Quota counts what an account has used of an [Allowance]. The zero value has no limit.
type Quota struct {
	Monthly bool      // the window is the calendar month
	limiter *windowed // nil if there is no limit
}

// NewQuota returns an unused quota. Without a window, it renews each calendar month.
func NewQuota(a Allowance) Quota {
	switch {
	case a.Limit <= 0:
		return Quota{}
	case a.Window > 0:
		return Quota{limiter: newClock(a.Limit, a.Window)}
	}
	return Quota{Monthly: true, limiter: &windowed{limit: a.Limit, end: func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}}}
}

// Take counts one use, unless the quota is used up.
func (q Quota) Take(now time.Time) Decision {
	if q.limiter == nil {
		return Decision{Allowed: true}
	}
	return q.limiter.Take(now)
}

// Left returns how many uses remain, without counting one. limited is false if there is no limit.
func (q Quota) Left(now time.Time) (left int, limited bool) {
	if q.limiter == nil {
		return 0, false
	}
	return q.limiter.left(now), true
}
