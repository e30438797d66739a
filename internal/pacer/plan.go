package pacer

// Plan is the requests of one operation that have yet to leave. Once the first has left, the pacer
// keeps tokens for the others and lets them go ahead of new work. So no budget is spent on
// operations that are left half done. The zero value is an operation of one request.
type Plan struct {
	left   int
	pacers []*Pacer // those that have admitted the operation
}

// Expect says that n more requests will follow.
func (pl *Plan) Expect(n int) { pl.resize(max(n, 0)) }

// Done records that one request has ended, with all its attempts.
func (pl *Plan) Done() { pl.resize(max(pl.left-1, 0)) }

// Release gives back the tokens that the operation did not need.
func (pl *Plan) Release() { pl.resize(0) }

// further is how many requests follow the present one.
func (pl *Plan) further() int { return max(pl.left-1, 0) }

func (pl *Plan) resize(left int) {
	before := pl.further()
	pl.left = left
	for _, p := range pl.pacers {
		p.mu.Lock()
		p.promised += pl.further() - before
		if left == 0 {
			p.queue.wakeAskers()
		}
		p.mu.Unlock()
	}
	if left == 0 {
		pl.pacers = nil
	}
}
