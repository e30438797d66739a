// Package decide says whether a request can leave now, or until when it must wait, and why.
// Its functions take a forecast and a request, and change nothing.
package decide

import (
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
)

// Instant is a point in time, as the time since the Unix epoch.
type Instant = estimate.Instant

// Ask describes a request that wants to leave.
type Ask struct {
	Urgent bool

	Reserve  float64       // the share of a limit that is spread out
	Adaptive bool          // the user did not choose Reserve
	Waited   time.Duration // how long the call has been in the queue
	Last     int           // if the job is ending, how many calls it has left
	Within   time.Duration // if above zero, the call fails unless it can leave within this time

	// For operations of several requests.
	Admitted bool // an earlier request of this one has left, and tokens have been kept for the rest
	Further  int  // otherwise, how many requests will follow this one
	Promised int  // tokens that are kept for the operations that have been admitted
}

// Turn is when a request may leave. The zero Turn lets it go at once.
type Turn struct {
	At     Instant // or when it is worth asking again, if no reply comes first
	Reason Reason
	Sure   bool // no reply that is on its way is likely to make it sooner
}

// Reason is why a request is held.
type Reason int

// The reasons.
const (
	QuotaSpent  Reason = iota + 1 // a long window has nothing left
	Paused                        // the server refused a request
	BudgetSpent                   // a short window has nothing left to use
	Probing                       // a reply must first show what is left
	Spreading                     // the reserve is spread over the time to the next refill
	Spacing                       // requests are spaced evenly to keep to a rate
	Sharing                       // what is left is shared with others
	Queued                        // other calls are ahead of it
	Ceiling                       // the user's own ceiling, which the pacer keeps
)

// String completes "the call is held because".
func (r Reason) String() string {
	return [...]string{
		"",
		"the quota is spent",
		"the server refused a request and asked for a pause",
		"the window's budget is spent",
		"a reply must first show how much is left",
		"the last of the budget is being spread over the window",
		"requests are spaced evenly to keep to its rate",
		"what is left is shared with other users of the key",
		"other calls are waiting ahead of it",
		"WithCeiling spaces the requests",
	}[r]
}

// Code is a short name for the reason, which does not change between releases.
func (r Reason) Code() string {
	return [...]string{"", "quota_spent", "paused", "budget_spent", "probing", "spreading", "spacing", "sharing", "queued", "ceiling"}[r]
}
