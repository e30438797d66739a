package estimate

import (
	"cmp"
	"math"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

const vouchedByFall, mostVouched = 8, 100

// crowd measures what others take from a limit. Tokens that have come back stay back, so when the
// acknowledged token falls, someone else has spent the difference.
type crowd struct {
	floor   int     // the acknowledged token was at least this
	floorAt Instant // when; zero if there is no floor

	// These fade by the length of a window.
	taken       float64 // by others
	watched     float64 // in windows
	own, urgent float64 // our requests, and the urgent ones among them
	fadedAt     Instant

	// Where tokens come back all the time they hide most falls, so each fall vouches for others
	// during several more of our replies.
	vouched int
	peak    int           // the highest Remaining, which is far below Limit if that is a rate
	cycle   time.Duration // between the last two refills of the whole limit

	met   bool    // others have been seen at some time, if only by what was gone at the first reply
	since Instant // of the first reply, or of the last that showed others
}

func (c *crowd) fade(now Instant, window time.Duration) {
	if now <= c.fadedAt {
		return
	}
	if c.fadedAt != 0 {
		kept := math.Exp(-float64(now-c.fadedAt) / float64(window))
		c.taken, c.own, c.urgent = c.taken*kept, c.own*kept, c.urgent*kept
		c.watched = c.watched*kept + 1 - kept
	}
	c.fadedAt = now
}

func (c *crowd) noteOwn(r Reply, window time.Duration) {
	c.fade(r.Ended, window)
	c.own++
	c.vouched = max(c.vouched-1, 0)
	if r.Urgent {
		c.urgent++
	}
}

// observe compares only readings that are certain to be in order, which is once in a round trip.
// promised says that a Reset had promised a token by the time that the request left.
func (c *crowd) observe(r Reply, a acknowledged, window time.Duration, promised bool) {
	c.fade(r.Ended, window)
	if c.since == 0 {
		c.since, c.met = r.Ended, a.most < 0
	}
	// Without that promise, a refusal may only mean that we guessed wrongly.
	crowdedOut := r.Refused && r.Remaining == 0 && c.met && (promised && 5*(c.peak+1) > 2*r.Limit || c.taken > 0)
	if r.Sent >= c.floorAt && (c.floorAt != 0 && a.most < c.floor || crowdedOut) {
		c.vouched = min(c.vouched+vouchedByFall, mostVouched)
	}
	switch {
	case c.floorAt == 0:
		c.floor = a.least
	case r.Sent < c.floorAt:
		return
	case a.most < c.floor:
		c.taken += float64(c.floor - a.most)
		c.floor, c.since, c.met = a.most, r.Ended, true
	default:
		c.floor = max(c.floor, a.least)
	}
	c.floorAt = r.Ended
}

func (c *crowd) forgetFloor() { c.floorAt = 0 }

// present holds for at least two windows after a single token has gone.
func (c *crowd) present() bool { return c.taken > 0.13 || c.vouched > 0 }

// perWindow turns a fading count into a rate.
func (c *crowd) perWindow(count float64) float64 { return count / max(c.watched, 0.002) }

// expectOthers fills in what others take, and what that changes for our own tokens.
func (l *Limit) expectOthers(f *Forecast) {
	c, r := &l.crowd, &l.shown
	if !c.present() {
		return
	}
	f.Depth = min(r.size, 3*(c.peak+1))
	f.Others, f.Own = c.perWindow(max(c.taken, 0.13)), c.perWindow(c.own)
	if r.gradual && f.Heard { // what is in use and is not ours shows them better than the falls do
		f.Others = max(f.Others, float64(l.usedByOthers(l.readAt)))
	}
	f.Patience = max(2*(l.readAt-l.spentAt(l.spent-1)), f.Window)
	if fruitless := l.readAt - l.spentAt(l.spent); fruitless > 0 {
		f.Shut, f.Patience = fruitless > 4*f.Window, max(fruitless, f.Window*3/4) // not a whole window, or it would meet the same moment again
	}
	f.Patience = min(f.Patience, 8*f.Window)
	// One request for each token of ours that comes back adds nothing to the load. To lighten the
	// load when little is left, some of those tokens are passed up.
	if token := l.spentBy(l.lastSent-f.Window, l.spent) + 1 + max(min(r.size/3, 3)-f.Left, 0); token < l.spent {
		f.Patience = min(f.Patience, l.spentAt(token)+f.Window-l.lastSent)
	}
}

// observeSharedRefill corrects what a reading seemed to show of the refill. Others hide a part of
// each rise, so its size says less than Reset does.
func (l *Limit) observeSharedRefill(r Reply, before *refill) {
	c, now := &l.crowd, &l.shown
	c.peak = max(c.peak, r.Remaining)
	if before.risen && now.back-before.back > now.size/2 {
		c.cycle = min(now.rose-before.rose, limitheader.LongWindow)
	}
	turned := r.Ended >= before.reset.earliest && now.reset.latest-before.reset.earliest > scale(l.Window(), 0.9)
	if (c.taken > 0 || c.met && 2*c.peak >= now.size) && now.gradual && (now.stated > 0 || now.reset.moves) && l.usedByOthers(r.Sent-l.slowest) > r.InFlight {
		c.taken = max(c.taken, 1)
	}
	if told := max(now.stated, now.reset.longest); (now.stated > 0 || now.reset.moves || told == 0) && c.present() {
		now.tooShort = min(now.tooShort, cmp.Or(told, assumedWindow)) // their tokens may have passed for ours
	}
	switch {
	case !c.present():
	case now.reset.moves:
		now.gradual = true
	case turned && c.perWindow(c.own+c.taken) > float64(now.size)/3 && now.rose > before.rose:
		now.gradual = before.gradual && now.gradual
	}
}

// believableReset drops a Reset that may only say when another client's token comes back, which that
// client will take again. On a busy rolling window, Reset is always a second or so away. It is in doubt
// while we join a key that is in use, and shows others once it has passed often with no token for us.
func (l *Limit) believableReset(r Reply) limitheader.Reset {
	const brief = 2 * time.Second
	f := &l.shown
	joining := !f.risen && r.Remaining > 0 && (l.crowd.met || !l.heard() && r.Remaining < r.Limit/2)
	theirs := f.reset.theirs || f.dry >= 4*brief
	if !r.Reset.Given || max(r.Reset.In, f.reset.longest) > brief || max(f.stated, r.Window) > 0 || !joining && !theirs {
		return r.Reset
	}
	f.reset = reset{theirs: theirs}
	if theirs && l.usedByOthers(r.Sent-l.slowest) > r.InFlight {
		l.crowd.taken, f.gradual = max(l.crowd.taken, 1), true
	}
	return limitheader.Reset{}
}

// usedByOthers counts the tokens in use that our requests in the window before t don't explain.
func (l *Limit) usedByOthers(t Instant) int {
	return l.shown.size - l.left() - l.spentSince(t-l.Window())
}
