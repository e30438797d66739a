package limiters

import (
	"slices"
	"time"
)

// timing says when a job's calls ended, counted from its beginning.
type timing struct {
	last  time.Duration
	total float64 // seconds, summed over the calls
}

func (t *timing) add(ended time.Duration) {
	t.last = max(t.last, ended)
	t.total += ended.Seconds()
}

// oracle plays a draw with the same workers and network as a client, but each request waits at the
// server and takes the first free token. It leaves a neighbour its whole share, so a client can be
// faster only by luck on the network or at the neighbour's expense.
func oracle(d *Draw) timing {
	s := newServer(d)
	s.neighbourInsists = true
	var requests []moment // when each worker's request reaches the server, in order
	sent := 0
	send := func(workerFree moment) {
		at := max(workerFree, d.arrival(sent)) + s.oneWay()
		i, _ := slices.BinarySearch(requests, at)
		requests = slices.Insert(requests, i, at)
		sent++
	}
	for range d.Workers {
		send(d.Begin)
	}
	var best timing
	now := d.Begin
	for range d.Calls {
		now = max(now, requests[0])
		requests = requests[1:]
		s.runNeighbour(now)
		for !s.hasToken(now) {
			now += s.untilToken(now)
			if d.neighbourShare > 0 {
				now += 2 * time.Microsecond // the neighbour wins a tie
			}
			s.runNeighbour(now)
		}
		s.serve(now)
		replied := now + s.oneWay()
		best.add(replied - d.Begin)
		send(replied)
	}
	return best
}
