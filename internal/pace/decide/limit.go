package decide

import (
	"math"
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
)

// DefaultReserve is the share of a limit that is spread out instead of sent at once.
const DefaultReserve = 0.15

// BriefWait is the longest wait under a long window that is sat out, and not reported as a spent quota.
const BriefWait = time.Minute

const (
	// A job that has had a key to itself for quietWindows keeps at most quietReserve calls back.
	// That is enough to notice a newcomer and to serve a web app.
	quietWindows, quietReserve = 3, 30
	// longestPatience is how long a slow request may hold up the ones that wait for its reply.
	longestPatience = 10 * time.Second
)

// Need is how many tokens must be free for ask to leave. A new operation leaves enough for its own
// later requests, and for those of the operations before it.
func Need(ask Ask, size int) int {
	if ask.Admitted || ask.Urgent {
		return 1
	}
	return 1 + min(ask.Further+ask.Promised, max(size-2, 0))
}

// Limit returns ask's turn under one limit. f must be the forecast for [Need] tokens.
func Limit(now Instant, f *estimate.Forecast, ask Ask) Turn {
	spare := f.Free - Need(ask, f.Size) + 1
	switch {
	case now < f.QuotaUntil:
		return Turn{f.QuotaUntil, QuotaSpent, true}
	case now < f.PausedUntil:
		return Turn{f.PausedUntil, Paused, true}
	case f.Size == 0, f.Long && (f.Free > 0 || f.Untimed): // a quota is never spread, and only the server knows an untimed one's end
		return Turn{}
	case f.Long && f.Latest > now+BriefWait:
		return Turn{f.Latest, QuotaSpent, f.Left <= 0}
	case f.Even > 0 && spare <= 0 && f.Ahead >= 2 && f.Latest > max(now, f.LastSent+f.Even):
		// Spacing keeps to a limit only if the whole window was spaced. After a burst, the spacing goes on
		// from where the burst would have ended.
		return Turn{min(f.LastSent+time.Duration(f.Ahead*float64(f.Even)), f.Latest), BudgetSpent, false}
	case f.Even > 0:
		return Turn{f.LastSent + f.Even, Spacing, true}
	case spare <= 0 && !f.Told && ask.Within > BriefWait && f.Latest > max(now, f.LastSent+ask.Within):
		// No header says when the budget is back, so a call that would otherwise fail goes to look.
		return Turn{f.LastSent + ask.Within, BudgetSpent, false}
	case spare <= 0 && f.Latest > now:
		return Turn{f.Latest, BudgetSpent, f.InFlight+ask.Promised == 0 || f.Left <= ask.Further}
	case f.Others > 0 && (spare <= 0 || f.Stale) && !ask.Urgent && !ask.Admitted && now < afterRefill(f, ask, spare):
		return Turn{afterRefill(f, ask, spare), Sharing, f.InFlight == 0}
	case spare <= 0, f.Stale: // no reply has shown a token, so one request goes and the rest wait for its reply
		return afterReplies(f, 0, Probing)
	case f.MostInFlight > 0 && f.InFlight >= f.MostInFlight:
		return afterReplies(f, 0, Probing)
	case f.Counted, ask.Urgent, ask.Admitted:
		return Turn{}
	}
	turn := spend(now, f, ask, spare)
	// If spacing would make a call miss its deadline and budget remains, send it now. Under an hourly
	// limit that would leave others nothing for most of the hour.
	if ask.Within > 0 && turn.At > now+ask.Within && turn.Reason == Spreading && !f.Working && (!f.Risen || f.Stated || occasional(now, f, ask)) {
		return Turn{}
	}
	return turn
}

// afterReplies holds a request while more than most are in flight.
func afterReplies(f *estimate.Forecast, most int, reason Reason) Turn {
	if f.InFlight <= most {
		return Turn{}
	}
	return Turn{At: f.LastSent + min(max(f.Window/6, 2*f.Trip), longestPatience), Reason: reason}
}

// occasional reports whether the call found the client idle. Such a call is not part of a batch. It is
// one that batches leave room for.
func occasional(now Instant, f *estimate.Forecast, ask Ask) bool {
	return f.InFlight == 0 && now-ask.Waited > f.LastEnd+f.Window/30
}

// spend sends at once what is above the reserve, and spreads the rest.
func spend(now Instant, f *estimate.Forecast, ask Ask, spare int) Turn {
	if f.Others > 0 && !occasional(now, f, ask) {
		return share(now, f, ask, spare)
	}
	reserve := reserve(now, f, ask, spare)
	if f.Urgent >= 0.5 && spare <= reserve { // urgent calls may come at any time, so the reserve must last
		at := f.Latest - f.Window*time.Duration(spare-1)/time.Duration(reserve)
		if at > now {
			return Turn{at, Spreading, f.InFlight == 0}
		}
		if f.InFlight > 0 && f.Latest <= now {
			return afterReplies(f, 0, Probing)
		}
	}
	switch room := spare - reserve; {
	case room > 0 && f.Inherited && f.Young:
		return afterReplies(f, room/(2*fewestPeers), Sharing)
	case room > 0 && f.Young: // others may have started with us, and see the same room
		return afterReplies(f, (room-1)/2, Sharing)
	case room > 0, f.Others > 0:
		return Turn{}
	}
	turn := Turn{At: watch(f, (spare+ask.Further)/(1+ask.Further)), Reason: Spreading, Sure: f.InFlight == 0}
	if spare <= forUrgent(f) && !f.Gradual {
		turn.At = max(turn.At, f.Earliest-f.Trip/2) // an urgent call may come until the refill does
	}
	if spare+f.InFlight > reserve && f.InFlight > 0 && turn.At > now+f.Trip {
		turn.Reason = Probing // the replies on their way may show that the reserve has not been reached
	}
	return turn
}

// forUrgent is how many tokens our urgent calls are expected to need in a window.
func forUrgent(f *estimate.Forecast) int { return int(headroom*f.Urgent + 0.5) }

// reserve is how many tokens are spread out. They are left for others as long as possible, and
// they watch for the refill at no risk of a refusal.
func reserve(now Instant, f *estimate.Forecast, ask Ask, spare int) int {
	reserve := max(int(ask.Reserve*float64(f.Size)), forUrgent(f))
	if ask.Reserve == 0 {
		return 0
	}
	if ask.Adaptive && !f.Working && f.Urgent < 0.5 && now > f.AloneSince+quietWindows*f.Window {
		if ask.Last > 0 && ask.Last <= spare {
			return 0 // the job's last calls fit, and nothing comes after them
		}
		reserve = min(reserve, quietReserve)
	}
	switch {
	case f.Stated:
		return reserve
	case f.Shallow && f.Urgent < 0.5: // it is soon full again, and what is held back then is lost
		return max(1-f.InFlight, 0)
	case f.Told:
		return max(reserve, min(f.Size/3, 4), looks(f))
	}
	// With no word of the window, it takes several looks to find. Each costs the share 1/size of it.
	return max(reserve, min(f.Size/2, int(1.5*math.Sqrt(float64(f.Size)))))
}

// wide reports whether the next token may take less than half as long as is likely.
func wide(f *estimate.Forecast) bool { return f.Likely-f.Spent > 2*(f.Earliest-f.Spent) }

// looks is 1 if a token is worth spending on a look while the refill is uncertain, and else 0.
func looks(f *estimate.Forecast) int {
	if f.Size > 1 && !f.Stated && (f.Vague || wide(f) || f.Likely-f.Earliest > 2*f.Window/time.Duration(f.Size)) {
		return 1
	}
	return 0
}

// watch returns when to spend the next of the last few tokens. Most are spread over the time until
// the refill can begin. If it is uncertain by more than a token is worth, the last ones narrow it down.
func watch(f *estimate.Forecast, tokens int) Instant {
	worth := f.Window / time.Duration(f.Size)
	// Some tokens wait until the refill is likely, if that is much sooner than certain. A request that
	// has a token can't be refused, so the first refill is always met with one.
	late := 0
	switch {
	case f.Stated:
	case !f.Proved && f.Latest-f.Spent > (f.Likely-f.Spent)*3/2:
		late = min(max(f.Size/10, 2), 8)
	case f.Latest-f.Likely > worth, !f.Risen && f.Size > 2:
		late = 1
	}
	if wide(f) {
		late = (late + 1) / 2 // the refill is more likely to come early than late
	}
	lookouts := late + looks(f)

	var at Instant
	switch {
	case tokens > lookouts && !wide(f):
		before := f.Earliest - f.Trip // a request that leaves by then arrives before the refill
		at = f.LastSent + (before-f.LastSent)/time.Duration(tokens-lookouts)
	case tokens <= late && f.InFlight > 0 && f.Trickle == 0: // each of these looks depends on the last
		at = f.Latest
	default:
		at = divide(f, f.Likely, max(tokens-late, 0)+1)
	}
	if f.Trickle > 0 { // tokens that are held back are lost, so only a few are
		held := min(max(float64(f.Size)/20, 0.9), 4)
		at = min(max(at, f.LastSent+f.Trickle/time.Duration(tokens)), f.LastSent+time.Duration(float64(f.Trickle)*held)/time.Duration(tokens))
	}
	return min(at, f.Latest)
}

// divide returns the end of the first of several parts of the time until end. It divides the token's
// age on a logarithmic scale, since a look that comes late costs a share of that age.
func divide(f *estimate.Forecast, end Instant, parts int) Instant {
	from := float64(max(f.Earliest-f.Spent, f.LastSent-f.Spent, min(time.Second, end-f.Spent)/2, 1))
	return f.Spent + time.Duration(from*math.Pow(max(float64(end-f.Spent)/from, 1), 1/float64(parts)))
}
