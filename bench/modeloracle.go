package main

import (
	"context"
	"sync"
	"time"

	"github.com/signpace/signpace"
)

// newOracleSender sees every limit on a request. The server accepts the request at the
// first instant that they all allow, and the worker then waits out a whole round trip.
func newOracleSender(s *modelServer, _ signpace.Store) (sender, error) {
	// Requests for one route queue up, so that only the first of them watches the limits.
	var queues sync.Map
	return func(_ context.Context, req request) error {
		entry, _ := queues.LoadOrStore(req.method+" "+req.path, make(chan struct{}, 1))
		turn := entry.(chan struct{})
		turn <- struct{}{}
		r := s.decideWhenReady(req)
		<-turn
		time.Sleep(r.serving)
		s.travel()
		s.travel()
		return nil
	}, nil
}

func (s *modelServer) decideWhenReady(req request) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		now := time.Now()
		wait := s.slotWait(now)
		for _, b := range s.budgetsFor(req) {
			wait = max(wait, b.wait(req, now))
		}
		if wait == 0 {
			return s.decide(req, now)
		}
		s.mu.Unlock()
		time.Sleep(wait)
		s.mu.Lock()
	}
}
