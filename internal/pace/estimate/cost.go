package estimate

import (
	"cmp"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// costSamples is how many different values of the usage it takes to settle on a cost.
const costSamples = 3

// cost is how much of a limit one call uses. The rest of the package counts in calls.
type cost struct {
	size int // the Limit header, in the server's units
	each int // zero for one

	divisor       int // of all the usage so far
	used, samples int // the last usage, and how many different ones there have been
}

// inCalls learns the cost from o, and returns o with its counts in calls.
func (c *cost) inCalls(o limitheader.Observation) limitheader.Observation {
	if o.Limit == limitheader.Absent {
		return o
	}
	c.size = max(o.Limit, 1)
	if used := o.Limit - o.Remaining; o.Remaining != limitheader.Absent && used > 0 && used != c.used {
		c.learn(used, o.Weighted)
	}
	o.Limit = max(o.Limit/c.perCall(), 1)
	if o.Remaining > 0 {
		o.Remaining /= c.perCall()
	}
	return o
}

// learn takes the common divisor of the usage for the cost. A fall in Remaining would not do, since
// other users of the key cause that too.
//
// Where the header's name says that it counts points or the like, costs vary and have no divisor.
// The first usage then stands for all, and calls that cost more look like other users.
func (c *cost) learn(used int, varies bool) {
	c.used, c.samples = used, min(c.samples+1, costSamples)
	for used != 0 {
		c.divisor, used = used, c.divisor%used
	}
	if varies {
		c.each = cmp.Or(c.each, max(min(c.used, c.size/20), 1))
	} else if c.samples == costSamples {
		c.each = c.divisor
	}
}

func (c *cost) perCall() int { return cmp.Or(c.each, 1) }

// suspected is the most that a call may cost, as a multiple of perCall.
func (c *cost) suspected() int {
	if c.each != 0 {
		return 1
	}
	return max(c.divisor, 1)
}
