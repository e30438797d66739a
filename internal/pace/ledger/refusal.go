package ledger

import (
	"cmp"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// A quota is low once no more than a tenth of it is left.
const lowQuotaDivisor = 10

// Refusal describes a reply that turned a request away over a limit.
type Refusal struct {
	Refused bool
	Quota   bool
	Bucket  string        // if the reply names one
	Wait    time.Duration // what the server asked for, or zero
	Backoff time.Duration // the pause if Wait is zero
	// Repeated means that this request has been refused at least twice before.
	Repeated bool
}

// refuse stops the bucket that refused t, or every caller if b is nil. It returns the name to
// report, and whether that is a quota.
func (l *Ledger) refuse(now Instant, t Ticket, r Refusal, b *Bucket) (name string, quota bool) {
	if b == nil {
		r.Wait = l.Buckets[0].plausibleWait(now, r.Wait)
		l.Hidden.refuse(now, t, r)
		return KeyBucket, false
	}
	l.Hidden.end(now, t, false)
	b.slowEven(now, t)
	return b.Name, b.refuse(now, r)
}

// refuse stops the bucket, and reports whether the refusal is a quota's.
func (b *Bucket) refuse(now Instant, r Refusal) (quota bool) {
	// A brief refusal while a long window has room comes from some other limit.
	longSpent := b.long() && (b.believed() <= 0 || r.Wait > LongWindow || r.Bucket == b.Name)
	if r.Quota || longSpent {
		b.QuotaUntil = max(b.QuotaUntil, now+min(r.Wait, limitheader.LongestWindow))
		return true
	}
	b.pause(now, b.plausibleWait(now, cmp.Or(r.Wait, r.Backoff)))
	return false
}

// plausibleWait replaces a wait that no window could explain, such as one in milliseconds.
// It would otherwise stop every caller for hours.
func (b *Bucket) plausibleWait(now Instant, wait time.Duration) time.Duration {
	longest := LongWindow
	if b.Stated > 0 {
		longest = b.window() + time.Second
	}
	switch {
	case wait <= longest:
		return wait
	case b.Reset.known() && b.ReadAt == now && b.believed() <= 0:
		return b.Reset.Latest - now
	}
	return min(b.window(), LongWindow)
}

// pause stops the bucket for all callers.
func (b *Bucket) pause(now Instant, wait time.Duration) {
	b.PausedUntil = max(b.PausedUntil, now+wait)
	b.Unheard = 0
}

// watchQuota notes a quota that has just fallen from before to low, or to nothing.
func (n *News) watchQuota(b *Bucket, before int) {
	if !b.long() {
		return
	}
	if low := b.Limit / lowQuotaDivisor; before > low && b.believed() <= low {
		n.Low = b.Name
	}
	if before > 0 && b.believed() <= 0 {
		n.Gone = b.Name
	}
}
