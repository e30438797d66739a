package mockserver

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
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

// Inject adds faults. A request suffers the first that applies to it.
func (s *Server) Inject(faults ...Fault) {
	s.locked(func() {
		for _, f := range faults {
			if f.Rate == 0 {
				f.Times = max(f.Times, 1)
			}
			s.faults = append(s.faults, &f)
		}
	})
}

// Heal removes every fault.
func (s *Server) Heal() { s.locked(func() { s.faults = nil }) }

func (s *Server) takeFault(r *request) Fault {
	draw := s.random.Float64() // one for all, so that rates add up
	for i, f := range s.faults {
		if !strings.Contains(r.method+" "+r.path, f.Match) {
			continue
		}
		if draw -= f.Rate; f.Rate > 0 && draw >= 0 {
			continue
		}
		if f.Times--; f.Times == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return *f
	}
	return Fault{}
}

func (s *Server) scripted(r *request, f Fault) *reply {
	status := cmp.Or(f.StatusCode, http.StatusBadGateway)
	rep := s.vendor.failure(r, status, f.Code, http.StatusText(status))
	if f.RetryAfter > 0 {
		rep.retryAfter(f.RetryAfter)
	}
	return rep
}
