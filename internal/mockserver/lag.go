package mockserver

import (
	"slices"
	"time"
)

// SetSearchLag changes how far searches and lists are behind.
func (s *Server) SetSearchLag(lag time.Duration) { s.locked(func() { s.cfg.SearchLag = lag }) }

// lagging returns the envelopes as a search or a list shows them, which is as they were
// SearchLag ago. The caller must not change the envelopes.
func (s *Server) lagging(envelopes []*envelope) []*envelope {
	if s.cfg.SearchLag <= 0 {
		return envelopes
	}
	then := s.now().Add(-s.cfg.SearchLag)
	var shown []*envelope
	for _, e := range envelopes {
		switch {
		case e.template:
			shown = append(shown, e)
		case !e.created.After(then):
			shown = append(shown, e.asOf(then))
		}
	}
	return shown
}

// asOf returns a copy of e without the sending, signing, readdressing, ending and removal that came
// after then. The mock keeps no earlier list of recipients, so the copy has those of today.
func (e *envelope) asOf(then time.Time) *envelope {
	past := *e
	past.original = e
	if e.deleted.After(then) {
		past.deleted = time.Time{}
	}
	if e.finished.After(then) {
		past.state, past.finished = pending, time.Time{}
	}
	sent := slices.IndexFunc(e.history, func(entry event) bool { return entry.kind == distributed })
	if sent >= 0 && e.history[sent].at.After(then) {
		past.state = draft
	}
	past.recipients = nil
	for _, r := range e.recipients {
		past.recipients = append(past.recipients, r.asOf(then, &past))
	}
	return &past
}

func (r *recipient) asOf(then time.Time, in *envelope) *recipient {
	past := *r
	past.original, past.envelope = r, in
	for _, former := range slices.Backward(r.former) {
		if former.until.After(then) {
			past.email, past.name = former.email, former.name
		}
	}
	if r.mailed.After(then) {
		past.mailed = time.Time{}
	}
	if r.opened.After(then) {
		past.opened = time.Time{}
	}
	if r.acted.After(then) {
		past.state, past.acted, past.reason = pending, time.Time{}, ""
	}
	return &past
}

// formerPerson is who a recipient was before a change.
type formerPerson struct {
	email, name string
	until       time.Time
}

// changePerson gives r another address and name, and remembers the old ones for a lagging list.
func (s *Server) changePerson(r *recipient, email, name string) {
	r.former = append(r.former, formerPerson{r.email, r.name, s.now()})
	r.email, r.name = email, name
}
