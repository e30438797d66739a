package ledger

import (
	"cmp"
	"time"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
)

// Refusal describes a reply that turned a request away over a limit.
type Refusal struct {
	Refused bool
	Quota   bool
	Bucket  string        // if the reply names one
	Wait    time.Duration // what the server asked for, or zero
	Backoff time.Duration // the pause of a bucket if Wait is zero
}

// refusedBy picks the bucket that a refusal came from. It returns nil if no bucket explains
// the refusal, which then reveals a hidden limit.
func (l *Ledger) refusedBy(now Instant, out Outcome, placed []scope.Placement, drawn []*scope.Bucket) *scope.Bucket {
	if b := l.scope.Find(out.Refusal.Bucket); b != nil {
		return b
	}
	var spent *scope.Bucket
	for i, p := range placed {
		remaining := out.Limits[i].Remaining
		if p.Bucket == nil || remaining == limitheader.Absent || remaining >= l.limits.of(p.Bucket).Cost() {
			continue
		}
		if spent == nil || l.forecast(now, p.Bucket).Latest > l.forecast(now, spent).Latest {
			spent = p.Bucket
		}
	}
	if spent != nil {
		return spent
	}
	plain := l.scope.Plain(drawn)
	if f := l.forecast(now, plain); f.Heard && f.Left <= 0 && now < f.Latest || out.Refusal.Quota || out.Refusal.Wait > limitheader.LongWindow {
		return plain
	}
	for _, b := range drawn {
		if b.Declared() && b.Preset() && l.limits.of(b).Window() <= limitheader.LongWindow {
			return b
		}
	}
	// Some limiters leave their headers off a refusal. It is then a bucket's that may have run out.
	for _, b := range drawn {
		f := l.forecast(now, b)
		mayBeSpent := !f.Heard || now >= f.Latest || f.Free <= f.Size/4
		if f.Size > 0 && !f.Long && len(out.Limits) == 0 && mayBeSpent {
			return b
		}
	}
	return nil
}

// refuse stops the bucket that refused t, or else the hidden limit that t is under. It returns the
// name to report, and whether that is a quota.
func (l *Ledger) refuse(now Instant, t Ticket, r Refusal, b *scope.Bucket) (name string, quota bool) {
	if b == nil {
		l.stall(now, t, r)
		return scope.KeyBucket, false
	}
	f := l.forecast(now, b)
	// A brief refusal under a long window comes from another limit, or from one that refills all the time.
	brief := r.Wait > 0 && r.Wait <= decide.BriefWait
	longSpent := f.Window > limitheader.LongWindow && !f.Working && !brief && (f.Left <= 0 || r.Wait > limitheader.LongWindow || r.Bucket == b.Name())
	if r.Quota || longSpent {
		l.limits.of(b).Stop(now+min(r.Wait, limitheader.LongestWindow), true)
		return b.Name(), true
	}
	l.limits.of(b).Stop(now+plausibleWait(now, f, cmp.Or(r.Wait, r.Backoff)), false)
	return b.Name(), false
}

func (l *Ledger) stall(now Instant, t Ticket, r Refusal) {
	hidden := l.hiddenOf(t.Route)
	began := hidden.Refuse(t.Sent, t.Ended, plausibleWait(now, l.forecast(now, l.scope.Buckets()[0]), r.Wait))
	if began && hidden == l.hidden[""] && l.scope.NoteStall(t.Route) {
		// All that was learnt came from this route. Its rate counted the others' requests too, so it
		// starts high and falls with the next stalls.
		l.hidden[t.Route], l.hidden[""] = hidden, &estimate.Hidden{}
		hidden.Remeasure()
	}
}

// plausibleWait replaces a wait that no window could explain, such as one in milliseconds.
// It would otherwise stop every caller for hours.
func plausibleWait(now Instant, f estimate.Forecast, wait time.Duration) time.Duration {
	longest := limitheader.LongWindow
	if f.WindowStated {
		longest = 2 * f.Window // a sliding counter can take two windows to empty
	}
	switch {
	case wait <= longest:
		return wait
	case f.Heard && f.Left <= 0 && now < f.Latest:
		return f.Latest - now
	}
	return min(f.Window, limitheader.LongWindow)
}
