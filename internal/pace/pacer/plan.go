package pacer

// Plan is the requests of one operation that have yet to leave. Once the first has left, the pacer
// keeps tokens for the others and lets them go ahead of new work. So no budget is spent on
// operations that are left half done. The zero value is an operation of one request.
type Plan struct {
	left     int
	promises []*promise // from the pacers that have admitted the operation
}

// promise is the tokens that one pacer keeps for an operation. Its pacer's mutex guards it.
type promise struct {
	pacer  *Pacer
	tokens int
}

func (pr *promise) set(tokens int) {
	pr.pacer.promised += tokens - pr.tokens
	pr.tokens = tokens
}

// Expect says that n more requests will follow.
func (pl *Plan) Expect(n int) { pl.resize(max(n, 0)) }

// Done records that one request has ended, with all its attempts.
func (pl *Plan) Done() { pl.resize(max(pl.left-1, 0)) }

// Release gives back the tokens that the operation did not need.
func (pl *Plan) Release() { pl.resize(0) }

// further is how many requests follow the present one.
func (pl *Plan) further() int { return max(pl.left-1, 0) }

// promiseOf returns nil unless p has admitted the operation.
func (pl *Plan) promiseOf(p *Pacer) *promise {
	for _, pr := range pl.promises {
		if pr.pacer == p {
			return pr
		}
	}
	return nil
}

// resize keeps a token for the next request too, until that leaves. New work could otherwise take
// it between two requests.
func (pl *Plan) resize(left int) {
	pl.left = left
	for _, pr := range pl.promises {
		pr.pacer.mu.Lock()
		pr.set(left)
		if left == 0 {
			pr.pacer.queue.wakeAskers()
		}
		pr.pacer.mu.Unlock()
	}
	if left == 0 {
		pl.promises = nil
	}
}
