package ledger

import (
	"cmp"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

const (
	// divisorSamples is how many values of Remaining must share a divisor before it counts as
	// the cost. With a cost of one, that happens by chance once in 250 times.
	divisorSamples = 8
	// costSamples is how many calls a varying cost is averaged over.
	costSamples = 16
)

// Cost is how much of a limit one call uses. The rest of the ledger counts in calls.
type Cost struct {
	Size int // the Limit in the server's units
	Each int // zero is one

	// Divisor divides all the usage seen so far, in Samples different values.
	Divisor, Samples int
	// Used is the usage at UsedAt. For a varying cost, Samples counts the calls since then.
	Used   int
	UsedAt Instant
	// The span of the Reset that came with it.
	ResetEarliest, ResetLatest Instant
}

func (c *Cost) cost() int { return cmp.Or(c.Each, 1) }

// inCalls learns the cost from o, and returns o with its counts in calls.
func (b *Bucket) inCalls(t Ticket, o limitheader.Observation) limitheader.Observation {
	if o.Limit > 0 && o.Limit != b.Size {
		b.Cost = Cost{Size: o.Limit}
	}
	if used := o.Limit - o.Remaining; o.Remaining != limitheader.Absent && used > 0 {
		if o.Weighted {
			b.learnVaryingCost(t, used, b.reportedReset(t, o))
		} else {
			b.learnFixedCost(used)
		}
	}
	if o.Limit > 0 {
		o.Limit = max(o.Limit/b.cost(), 1)
	}
	if o.Remaining > 0 {
		o.Remaining /= b.cost()
	}
	return o
}

// learnFixedCost looks for a common divisor. A fall in Remaining alone would not do, since
// neighbours cause that too.
func (c *Cost) learnFixedCost(used int) {
	if c.Divisor == 1 {
		return
	}
	if used != c.Used {
		c.Used, c.Samples = used, min(c.Samples+1, divisorSamples)
	}
	for used != 0 {
		c.Divisor, used = used, c.Divisor%used
	}
	if c.Samples == divisorSamples {
		c.Each = c.Divisor
	}
}

// learnVaryingCost averages the rise in usage, for a limit whose name says that it counts
// something other than calls. The first guess is that the first call caused all the usage.
func (c *Cost) learnVaryingCost(t Ticket, used int, reset Span) {
	c.Each = cmp.Or(c.Each, max(min(used, c.Size/20), 1))
	c.Samples++
	if t.Ended < c.ResetEarliest {
		if c.Samples < costSamples || t.Sent < c.UsedAt {
			return
		}
		spent := float64(used - c.Used)
		if reset.Earliest > c.ResetLatest { // Reset moves, so usage has been draining away towards it
			spent += float64(c.Used) * float64(t.Ended-c.UsedAt) / float64(c.ResetLatest-c.UsedAt)
		}
		// A new cost restarts the bucket's learning, so it must differ by a good margin.
		if each := min(int(spent)/c.Samples, c.Size); each > c.Each*3/2 || each > 0 && each < c.Each/2 {
			c.Each = each
		}
	}
	c.Used, c.UsedAt, c.ResetEarliest, c.ResetLatest, c.Samples = used, t.Ended, reset.Earliest, reset.Latest, 0
}
