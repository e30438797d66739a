package mockserver

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Fault is documented at signpacetest.Fault.
type Fault struct {
	Match string
	Times int
	Rate  float64

	StatusCode int
	Code       string
	RetryAfter time.Duration
	AfterWork  bool

	LoseRequest, LoseReply, CutReply bool
	Delay, CommitAfter               time.Duration
}

// Injected is a fault that a server has been given.
type Injected struct {
	fault Fault
	hits  atomic.Int64
}

// Hits returns how many requests the fault has been applied to.
func (in *Injected) Hits() int { return int(in.hits.Load()) }

// Inject adds a fault. If several match a request, the one added first applies.
func (s *Server) Inject(f Fault) *Injected {
	if f.Rate == 0 {
		f.Times = max(f.Times, 1)
	}
	in := &Injected{fault: f}
	s.locked(func() { s.faults = append(s.faults, in) })
	return in
}

// Heal removes every fault.
func (s *Server) Heal() { s.locked(func() { s.faults = nil }) }

// takeFault returns the fault to apply to r, which is the zero Fault if there is none.
func (s *Server) takeFault(r *Request) Fault {
	draw := s.Random.Float64() // all faults share one draw, so that their rates add up
	for i, in := range s.faults {
		f := in.fault
		if !strings.Contains(r.Method+" "+r.Path, f.Match) || r.toOAuthServer && !strings.Contains(f.Match, authPath) {
			continue
		}
		draw -= f.Rate
		if f.Rate > 0 && draw >= 0 {
			continue
		}
		in.hits.Add(1)
		if in.Hits() == f.Times {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return f
	}
	return Fault{}
}

// scripted returns the error reply that f asks for.
func (a *Account) scripted(r *Request, f Fault) *Reply {
	status := cmp.Or(f.StatusCode, http.StatusBadGateway)
	rep := a.vendor.Failure(r, status, f.Code, http.StatusText(status))
	if f.RetryAfter > 0 {
		rep.WithRetryAfter(f.RetryAfter)
	}
	return rep
}
