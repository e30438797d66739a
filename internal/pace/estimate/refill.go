package estimate

import (
	"math"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// turningTime is how long to allow a window whose Reset is zero to turn.
const turningTime = 500 * time.Millisecond

// guessPrice is how many successes pay for one refusal at a limit that is shown.
const guessPrice = 120

// refill is what has been learnt about how the tokens of one Limit header come back.
type refill struct {
	size int // in calls
	born int // the last token before this Limit was first shown

	// The period is how long a token stays out.
	stated    time.Duration // by a profile or a policy header
	tooShort  time.Duration // a token has been seen still out at this age
	enough    time.Duration // one has been seen back at this age, and none out since; zero if none has
	confirmed int           // the tokens that have been seen back by that age since
	misses    int           // how many times in a row enough was too short
	uneven    bool          // a token has come back younger than another was seen out, so there is no one period

	// The last time that tokens came back.
	back     int           // the last token that may have come back
	rose     Instant       // when that was seen
	risen    bool          // it has happened at all
	gradual  bool          // a few came back while older ones stayed out
	perToken time.Duration // the time since the rise before, over the tokens that came back
	dry      time.Duration // the longest recent time without a rise

	// A request that leaves on a guess may be refused. Guesses stop until this token has been spent.
	guessFrom int

	reset reset
}

// reset is what the Reset headers have said. Whatever a server means by Reset, a token is back by then.
type reset struct {
	earliest, latest Instant       // of the next one; zero if it is not known
	longest          time.Duration // of those believed
	moves            bool          // it has moved away while no token came back, so tokens may return before it
	hollow           bool          // it has passed and brought no token, as a sliding counter's does
	theirs           bool          // it only says when other clients' tokens come back
	absolute         bool          // it is a moment, so longest may be out by two seconds of rounding

	// The last header, and the usage that came with it.
	in       time.Duration
	used     int
	receding int // for how many replies in a row it has moved away in step with the usage
}

// observe learns from one reading. previous is when the one before arrived. While others use the
// limit, their tokens would pass for ours, so the period is not learnt.
func (f *refill) observe(c *counter, r Reply, a acknowledged, previous Instant, shared bool) {
	age := func(token int) time.Duration { return min(r.Sent-c.spentAt(token)+c.lead(), limitheader.LongestWindow) }
	if !shared {
		f.seenOut(age(a.most+1), r.Refused, c)
	}
	if r.Refused && r.Remaining == 0 {
		f.guessFrom = min(max(f.guessFrom, c.spent)+guessPrice, c.spent+2*guessPrice)
	}
	rose, turned := a.least > f.back, f.reset.latest != 0 && r.Ended >= f.reset.earliest
	f.reset.observe(r, f.size, previous, a.mayHaveRisen, rose)
	f.reset.hollow = f.reset.hollow && !shared // others may have taken the tokens
	f.gradual = f.gradual || f.reset.hollow
	if !rose {
		f.back, f.dry = min(f.back, a.most), max(f.dry, r.Sent-f.rose)
		return
	}
	returned := a.least - f.back
	if ours := f.back+1 >= f.born; ours && !shared {
		f.seenBack(age(f.back+1), returned, c)
	}
	f.dry -= scale(f.dry, min(float64(returned)/float64(2*f.size), 0.5))
	if !f.risen && returned <= f.size/8 && turned && !f.reset.moves {
		f.dry = 0 // a new window that gives back only a few is a sliding counter's, which pauses only once
	}
	olderStayedOut := c.spentAt(a.most+1) <= previous && previous <= r.Sent || c.spentAt(a.most+1) < r.Sent-c.slowest
	f.gradual = f.reset.hollow || olderStayedOut && returned <= f.size/2
	f.perToken = max(r.Ended-f.rose, 0) / time.Duration(returned) // processes report out of order
	f.back, f.rose, f.risen = a.most, r.Ended, true
}

// seenOut raises an enough that has turned out too short: a little at first, since it is usually
// close, and by more with each miss in a row.
func (f *refill) seenOut(age time.Duration, refused bool, c *counter) {
	f.tooShort = max(f.tooShort, age)
	switch {
	case f.enough == 0 || f.tooShort < f.enough:
	case f.tooShort < (f.enough+f.padded(c))/2 && !refused: // the network's jitter explains it
		f.enough = f.tooShort
	default:
		f.enough = scale(f.tooShort, 1+0.08*math.Pow(3, float64(f.misses)))
		f.misses, f.uneven = min(f.misses+1, 3), f.uneven || !refused
		if f.misses > 1 || !f.proved() {
			f.confirmed = 0
		}
	}
}

func (f *refill) seenBack(age time.Duration, returned int, c *counter) {
	f.uneven = f.uneven || age < f.tooShort*19/20-c.jitter()
	switch {
	case f.enough != 0 && age <= f.padded(c)*11/10:
		f.confirmed, f.misses = min(f.confirmed+returned, 2*f.size), 0
	case f.enough != 0:
		return
	}
	if age > f.tooShort && (f.enough == 0 || age < f.enough) {
		f.enough = age
	}
}

// padded is enough, with room for the errors in measuring it.
func (f *refill) padded(c *counter) time.Duration { return f.enough + f.enough/50 + c.jitter() }

// proved reports whether enough has held for more than a whole limit's worth of tokens.
func (f *refill) proved() bool { return f.confirmed > f.size }

// resetIsPeriod reports whether tokens have been seen to come back after the longest Reset, and none
// later. That is exact, while each Reset may have been rounded by a second.
func (f *refill) resetIsPeriod(c *counter) bool {
	longest := f.reset.longest
	mostCameBack := f.back-f.born+2 >= f.size*9/10 // a sliding counter gives back some at any age
	return mostCameBack && f.enough > max(longest-time.Second, 0) && f.enough <= longest+c.slowest && f.tooShort < longest+c.jitter()
}

// statedIsPeriod is resetIsPeriod for the window that a profile or a policy header states. A token's age
// is measured with an error of up to about a round trip, which must not count against that window.
func (f *refill) statedIsPeriod(c *counter) bool {
	return f.stated > 0 && (f.enough-f.stated).Abs() <= c.slowest && f.tooShort < f.stated+c.lead()+c.jitter()
}

// missReading forgets a Reset whose token the request may have taken. overdrawn says that no
// earlier reply had shown a token for it.
func (f *refill) missReading(r Reply, overdrawn bool) {
	if r.Ended >= f.reset.earliest && (overdrawn || r.Ended >= f.reset.latest) {
		f.reset.earliest, f.reset.latest = 0, 0
	}
}

// window is the best estimate of the window's length, which few servers state.
func (f *refill) window() time.Duration {
	told := max(f.stated, f.reset.longest)
	measured := f.tooShort
	switch {
	case told == 0 && f.proved():
		measured = f.enough
	case told == 0 && measured <= assumedWindow*5/4:
		return assumedWindow
	case measured <= told*21/10: // a sliding counter keeps a token for up to two windows
		return told
	}
	if measured <= 2*limitheader.LongWindow { // and so this may not be a quota's
		return min(measured, limitheader.LongWindow)
	}
	return measured
}

// observe keeps the narrowest span that the replies allow. previous is when the last reply arrived.
// mayHaveRisen and rose say whether tokens may have come back since then, and whether some certainly have.
func (s *reset) observe(r Reply, size int, previous Instant, mayHaveRisen, rose bool) {
	if !r.Reset.Given {
		s.earliest, s.latest = 0, 0
		return
	}
	earliest, latest := r.resetSpan()
	if max(r.Sent, earliest) < previous {
		// Another reply has overtaken this one, so this one may belong to a window that has already ended.
		// Its rounded Reset can overlap the current window's, so don't let it make the span end sooner.
		latest = max(latest, s.latest)
	}
	s.absolute, s.theirs = r.Reset.Absolute, false
	s.noteReceding(r.Reset.In, size-r.Remaining, earliest > s.latest)
	s.hollow = s.hollow || !mayHaveRisen && s.latest != 0 && r.Ended >= s.earliest && earliest > s.latest+s.longest/2
	pending := r.Ended < s.earliest || !mayHaveRisen && r.Sent < s.latest && !s.hollow
	switch {
	case s.latest == 0 || rose || s.receding >= 2:
		s.earliest, s.latest = earliest, latest
	case latest < s.earliest && r.Sent+s.longest/2 < s.earliest && r.Ended-r.Sent < s.earliest-latest && r.Reset.In > 0:
		// Reset never moves back, so the last one was wrong.
		s.earliest, s.latest, s.longest = earliest, latest, 0
	case pending && earliest > s.latest: // it is wrong, or it says when the limit will be full
		s.moves = true
		return
	case pending && latest >= s.earliest:
		s.earliest, s.latest = max(s.earliest, earliest), min(s.latest, latest)
	case latest >= s.earliest: // and not a late reply from an earlier window
		s.earliest, s.latest = earliest, max(s.latest, latest)
	}
	s.longest = max(s.longest, r.Reset.In)
}

// noteReceding looks for a Reset that moves away as the usage grows. Such a Reset is the time until
// the limit is full again, and the tokens come back evenly before it.
func (s *reset) noteReceding(in time.Duration, used int, moved bool) {
	const rounding = 2 * time.Second
	inStep := s.used > 0 && used > 0 && (in/time.Duration(used)-s.in/time.Duration(s.used)).Abs() < in/time.Duration(4*used)
	switch {
	case !inStep:
		s.receding = 0
	case used > s.used && in > s.in+rounding:
		s.receding = min(s.receding+1, 2)
	case used > s.used && !moved:
		s.receding = 0
	}
	s.in, s.used = in, used
}
