package estimate

import (
	"cmp"
	"math"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// shortWindow is the longest window in which a round trip is worth saving. Leaving a round trip
// early relies on the network being no faster than it has been.
const shortWindow = 30 * time.Second

// Forecast is what a [Limit] expects, for one request at one time. Counts are in calls.
type Forecast struct {
	Size         int // zero if no limit is known
	Window       time.Duration
	Long         bool // the window is a quota's
	WindowStated bool // by a profile or a policy header
	Stated       bool // a profile says how tokens come back
	// Working is a long window that a profile calls the ordinary limit.
	Working                 bool
	PausedUntil, QuotaUntil Instant

	// Left is the Remaining to go by. Free is how many more requests can leave.
	Left, Free, InFlight int
	// Heard says that a reply has shown the limit, and Counted that only our own count keeps to it.
	Heard, Counted bool
	// Stale says that too much may have happened since the last reply to rely on Left.
	Stale bool
	// Young says that too few replies have come to show other clients that started with us.
	Young bool
	// MostInFlight, unless zero, bounds the requests in flight while a call's cost is not known.
	MostInFlight int

	// The next token that is needed was spent at Spent. It comes back after Earliest, probably by
	// Likely, and certainly by Latest. Told says that a header or a profile gives Latest.
	Spent, Earliest, Likely, Latest Instant
	Told, Risen, Gradual, Proved    bool
	// Vague says that Likely rests on a period that another look could pin down better.
	Vague bool
	// Shallow says that Remaining never comes near Size, as in a bucket whose Limit header is its rate.
	Shallow bool
	// Untimed says that someone else spent that token, and that no Reset says when it comes back.
	Untimed bool
	// Trickle, unless zero, is the time after which the next token is expected, since they have been
	// coming back a few at a time.
	Trickle time.Duration
	// Even, unless zero, is the time between requests that keeps to the limit. It is set when replies
	// take so much of a window that they come too late to go by.
	Even time.Duration
	// Ahead is by how many requests we are ahead of an even pace. It is 1 if all were evenly spaced.
	Ahead float64

	ReadAt, LastSent, LastEnd Instant
	Trip                      time.Duration // the longest recent round trip

	// The tokens that are taken in a window: by other clients, by us, and by our urgent calls.
	Others, Own, Urgent float64
	Taken               float64       // of others' tokens, those that were seen to go
	Depth               int           // the most that may ever be left
	Shut                bool          // we have had only refusals for several windows, so the real one may be far longer
	Patience            time.Duration // the longest that is worth leaving between our requests, if others are there
	Inherited           bool          // others had used the limit before our first reply
	AloneSince          Instant       // when others were last seen, or else our first reply
}

// Forecast returns what the limit expects at now, for a request that needs the given number of
// tokens to be free.
func (l *Limit) Forecast(now Instant, inFlight, need int) Forecast {
	r, window := &l.shown, l.Window()
	f := Forecast{
		Size: r.size, Window: window, WindowStated: r.stated > 0, Taken: l.crowd.taken, Stated: l.spec.Refill != Unstated, PausedUntil: l.pausedUntil, QuotaUntil: l.quotaUntil,
		InFlight: inFlight, Heard: l.heard(), Young: l.samples < 2, Risen: r.risen, Proved: r.proved(), Gradual: r.gradual,
		ReadAt: l.readAt, LastSent: l.lastSent, LastEnd: l.lastEnd, Trip: l.slowest,
		Urgent:    l.crowd.urgent,
		Inherited: l.crowd.met && !r.risen, AloneSince: l.crowd.since,
	}
	f.Working = window > limitheader.LongWindow && l.spec.Working
	f.Shallow = r.gradual && 5*(l.crowd.peak+1) <= 2*r.size && l.crowd.taken == 0
	measured := r.stated == 0 && r.reset.longest == 0 // from the tokens' ages, which say nothing of a shallow limit
	f.Long = window > limitheader.LongWindow && !l.spec.Working && f.Heard && (!measured || !f.Shallow)
	f.Left = r.size - l.spent
	if f.Heard {
		f.Left = l.left()
	}
	old := now >= l.readAt+window
	f.Counted = !f.Heard || old && l.muted
	if suspected := l.cost.suspected(); suspected > 1 && l.samples < costSamples {
		f.MostInFlight = max(f.Left/suspected, 1)
	}

	acknowledged := l.spent + f.Left - r.size
	token := l.spent + inFlight + need - r.size // the one whose return would let the request go
	if token <= acknowledged {
		token = max(acknowledged, r.back) + 1
	}
	l.expectOthers(&f)
	l.expect(&f, token)
	f.Free = f.Left - inFlight + max(l.dueBack(now, f)-acknowledged, 0)
	f.Stale = l.outdated || old && !l.muted || f.Others > 0 && !r.gradual && now >= f.Latest
	if inFlight == 0 && r.back > acknowledged+r.size/2 { // a reply from before the refill crossed with one from after it
		f.Stale = true
	}
	f.Even, f.Ahead = l.evenGap(), float64(l.evenUntil-l.lastSent)/float64(l.evenShare())
	return f
}

// evenGap returns [Forecast.Even]. The period must have shown in a whole refill, since a Reset may
// only say when the next token is due.
func (l *Limit) evenGap() time.Duration {
	r := &l.shown
	period, out := max(r.stated, r.reset.longest), r.tooShort-l.lead()
	slow := l.slowest+2*l.jitter() > period/5 && l.slowest*time.Duration(r.size) > 2*period
	slow = slow && (period <= shortWindow || l.fastest > period/5) // a few late replies cost a long window little
	slow = slow && (r.stated > 0 || !r.reset.absolute || l.fastest > period/2)
	refilled := r.risen && (!r.gradual || l.fastest > period) || r.back-r.born > r.size
	// A period under a second is more likely the time to the next token.
	wrongPeriod := period < time.Second*9/10 || out > period*3/2 || r.gradual && r.proved() && max(r.enough, l.fastest) < period/2
	// One refusal ends the spacing if replies are quick enough to go by instead, and two end it anyway.
	refusedLately := l.spent < r.guessFrom && l.slowest < 2*period || l.spent+guessPrice < r.guessFrom
	refusedLately = refusedLately && r.size < guessPrice // a larger limit would pay for it within a window, and only burst
	if wrongPeriod || !slow || !refilled || refusedLately {
		return 0
	}
	// The network bunches requests, which matters less the more of them a window has. Even at 500 a window,
	// the number that arrive has a standard deviation of about 1%, so the margin is at least 3.5%.
	bunching := min(float64(l.jitter())/float64(period), 0.3) / math.Sqrt(float64(r.size))
	return scale(max(period, out), 1.035+bunching) / time.Duration(max(r.size, 1))
}

// expect fills in when token comes back.
func (l *Limit) expect(f *Forecast, token int) {
	r := &l.shown
	spent := min(l.spentAt(token), max(l.lastSent+l.slowest, l.lastEnd)) // it may be in flight
	if f.Others > 0 && !r.gradual && r.risen {
		spent = r.rose // the oldest token is another client's, and was spent as the window opened
	}
	if f.Heard && f.Left <= 0 && token <= 0 {
		spent, f.Untimed = max(spent, l.readings[0].at), r.reset.latest == 0 // it was not ours, so all we know is that it is out
	}
	f.Spent = spent - l.lead()
	f.Earliest = f.Spent + r.tooShort
	f.Latest = spent + l.surePeriod()
	timed := f.Others == 0 && !r.reset.hollow && (!r.uneven || !r.gradual) && r.reset.longest >= r.stated && r.resetIsPeriod(&l.counter)
	if timed {
		f.Latest = min(f.Latest, spent+r.reset.longest)
	}
	if r.reset.latest != 0 && (!timed || !r.gradual) {
		f.Latest = min(f.Latest, r.reset.latest)
		if !r.gradual && !r.reset.moves {
			f.Earliest = max(f.Earliest, r.reset.earliest)
		}
	} else if f.Others > 0 || f.Stated {
		f.Earliest = f.Latest - l.slowest - f.Window/30
	}
	mayGuess := l.spent >= r.guessFrom
	evenly := r.reset.receding >= 2 && mayGuess
	if evenly {
		f.Latest = min(f.Latest, l.readAt+scale(r.reset.in+time.Second, 1.25)/time.Duration(r.reset.used))
		mayGuess = false // that is better than any guess from the tokens' ages
	}
	if f.Window <= shortWindow && !f.Counted && !f.Stated {
		f.Latest -= max(l.lead()-2*l.jitter(), 0)
	}
	if f.Others > 0 && r.gradual {
		f.Latest = min(f.Latest, l.lastSent+f.Patience)
	}
	f.Told = r.reset.latest != 0 || r.stated > 0
	f.Likely = f.Latest
	if r.enough > 0 && f.Others == 0 && !f.Stated && !evenly {
		f.Likely = min(f.Spent+r.padded(&l.counter), f.Latest)
		f.Vague = f.Likely < f.Latest && r.enough-r.tooShort > r.enough/40+l.jitter()/2
		gain := f.Latest - f.Likely
		// A window on the clock can give tokens back early twice in a row, so that does not undercut a stated one.
		muchSooner := gain > r.enough/4 && (!r.uneven || !f.Told || mayGuess) && (r.stated == 0 || r.reset.latest != 0)
		likeALog := gain > r.enough/20 && r.gradual && !r.uneven && mayGuess
		switch {
		case r.proved() && (muchSooner || likeALog):
			f.Latest, f.Told = f.Likely, true
		case !f.Told:
			f.Latest = min(f.Latest, f.Spent+4*r.enough)
		}
	}
	if f.Others == 0 && !f.Stated && r.tooShort < r.reset.longest {
		f.Likely = min(f.Likely, spent+r.reset.longest) // a look then shows whether that is the period
	}
	f.Earliest = min(f.Earliest, f.Likely)
	// A period that nothing has contradicted says more than the trickle, while there are tokens to test it with.
	periodic := r.enough > 0 && !r.uneven && !r.reset.hollow && f.Others == 0 && !f.Shallow && (r.proved() || f.Left > 0)
	if r.gradual && !f.Stated && !timed && !periodic {
		turn := l.turn(r.size)
		f.Trickle = max(min(r.perToken, 4*turn), turn, l.readAt-r.rose, 1)
		if worth := r.reset.longest / time.Duration(max(r.size, 1)); r.reset.hollow {
			// Nothing says when a token is back, so the last one is kept until the next is overdue.
			f.Trickle = worth * 4 / 3
			f.Latest = max(r.reset.latest, l.readAt) + 2*worth
			if mayGuess && r.size < 20 { // a larger limit can afford to keep a few
				f.Latest = min(f.Latest, l.readAt+max(turn*5/4, worth*8/5))
			}
			f.Earliest, f.Likely = l.readAt, l.readAt
		} else if turns := l.turnsToGuess(f, mayGuess); turns > 0 {
			f.Latest = min(f.Latest, max(r.rose+4*r.dry, l.readAt+turns*f.Trickle))
			f.Likely, f.Earliest = min(f.Likely, f.Latest), min(f.Earliest, f.Latest)
		}
	}
}

// turnsToGuess is after how many [Forecast.Trickle]s a token that no reply has shown is taken to be
// back. It is zero if the trickle is no ground for a guess.
func (l *Limit) turnsToGuess(f *Forecast, mayGuess bool) time.Duration {
	r := &l.shown
	noPeriod := !r.statedIsPeriod(&l.counter) && (r.uneven || !r.proved() && f.Told)
	switch {
	case f.Others > 0:
		return 0
	case mayGuess && (f.Shallow || noPeriod && r.back-r.born > r.size/4):
		return 2
	case f.Shallow, noPeriod && (mayGuess || r.uneven): // the tokens' ages give no better time
		return 8
	}
	return 0
}

// surePeriod is an age at which a token is back, as far as anything but Reset says.
func (l *Limit) surePeriod() time.Duration {
	r := &l.shown
	if r.stated == 0 && r.reset.latest != 0 {
		return Never
	}
	if l.crowd.present() {
		return cmp.Or(r.stated, l.Window())
	}
	period := cmp.Or(r.stated, assumedWindow)
	if r.stated == 0 && r.reset.longest > 0 {
		period = r.reset.longest + time.Second
	}
	if l.spec.Refill == Unstated && r.tooShort > period+l.jitter() {
		period = r.tooShort * 3 / 2 // it was wrong, so back off
	}
	return period
}

// dueBack returns the last token that is back although no reply has shown it yet. Without it, the
// tokens that come back during each round trip would lie unused.
func (l *Limit) dueBack(now Instant, f Forecast) int {
	r := &l.shown
	switch {
	case f.Counted:
		return l.spentBy(now-l.surePeriod(), r.size)
	case !r.gradual || f.Others > 0 || f.InFlight == 0:
	case f.Stated:
		return l.spentBy(now-r.stated, r.size)
	case r.proved() && !r.uneven && l.spent >= r.guessFrom && l.slowest > f.Window/100: // else little is at stake
		return l.spentBy(now-r.padded(&l.counter)+l.lead(), r.size)
	}
	return l.spent + f.Left - r.size
}

// Show returns the limit as users see it, in the server's units.
func (l *Limit) Show(now Instant) (size, remaining int, resetIn time.Duration) {
	f, r := l.Forecast(now, 0, 1), &l.shown
	remaining = f.Size - l.spentSince(max(now-f.Window, r.reset.earliest))
	if f.Heard && now < l.readAt+f.Window && (r.reset.latest == 0 || now < r.reset.latest) {
		remaining, resetIn = f.Left, max(r.reset.latest-now, 0)
	}
	return cmp.Or(l.cost.size, f.Size), max(remaining, 0) * l.Cost(), resetIn
}

// QuotaLeft returns what is left of a quota. It reports false for any other limit, and once the
// quota's window has ended.
func (l *Limit) QuotaLeft(now Instant) (left int, known bool) {
	ended := l.shown.reset.latest != 0 && now >= l.shown.reset.latest
	if !l.heard() || l.spec.Working || ended || l.Window() <= limitheader.LongWindow {
		return 0, false
	}
	return l.left(), true
}

// Unmentioned reports whether replies have stopped showing the limit for that many windows.
func (l *Limit) Unmentioned(now Instant, windows int) bool {
	return l.heard() && now > max(l.readAt, l.pausedUntil, l.quotaUntil)+time.Duration(windows)*l.Window()
}

// Shows reports whether a Limit header is one that this limit has had.
func (l *Limit) Shows(size int) bool {
	calls := max(size/l.cost.perCall(), 1)
	return calls == l.shown.size || calls == l.other.size
}

// MayBeBack is the most units that can have come back between two times: by a steady refill, or
// because we spent them a window before.
func (l *Limit) MayBeBack(from, to Instant) int {
	const rounding = 1500 * time.Millisecond
	window, size := l.Window(), l.shown.size
	from -= l.slowest
	steady := int(float64(size)*float64(to-from)/float64(window)) + 1
	return max(steady, l.spentBy(to-window+rounding, 2*size)-l.spentBy(from-window-rounding, 2*size)) * l.cost.perCall()
}
