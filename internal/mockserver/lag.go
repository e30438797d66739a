package mockserver

import (
	"slices"
	"time"
)

// SetSearchLag changes how far searches and lists are behind.
func (s *Server) SetSearchLag(lag time.Duration) { s.locked(func() { s.Config.SearchLag = lag }) }

// AsListed returns the envelopes as a search or a list shows them, which is as they were
// SearchLag ago. The caller must not change the envelopes.
func (s *Server) AsListed(envelopes []*Envelope) []*Envelope {
	if s.Config.SearchLag <= 0 {
		return envelopes
	}
	then := s.Now().Add(-s.Config.SearchLag)
	var shown []*Envelope
	for _, e := range envelopes {
		switch {
		case e.IsTemplate:
			shown = append(shown, e)
		case !e.Created.After(then):
			shown = append(shown, e.asOf(then))
		}
	}
	return shown
}

// asOf returns a copy of e as it was at then: it undoes any later sending, signing, change of address,
// ending or removal. The mock keeps no earlier list of recipients, so the copy has the current ones.
func (e *Envelope) asOf(then time.Time) *Envelope {
	past := *e
	past.Original = e
	if e.Deleted.After(then) {
		past.Deleted = time.Time{}
	}
	if e.Finished.After(then) {
		past.State, past.Finished = Pending, time.Time{}
	}
	sent := slices.IndexFunc(e.History, func(entry Event) bool { return entry.Kind == EventDistributed })
	if sent >= 0 && e.History[sent].At.After(then) {
		past.State = Draft
	}
	past.Recipients = nil
	for _, r := range e.Recipients {
		past.Recipients = append(past.Recipients, r.asOf(then, &past))
	}
	return &past
}

func (r *Recipient) asOf(then time.Time, in *Envelope) *Recipient {
	past := *r
	past.Original, past.Envelope = r, in
	for _, former := range slices.Backward(r.former) {
		if former.until.After(then) {
			past.Email, past.Name = former.email, former.name
		}
	}
	if r.Mailed.After(then) {
		past.Mailed = time.Time{}
	}
	if r.Opened.After(then) {
		past.Opened = time.Time{}
	}
	if r.Acted.After(then) {
		past.State, past.Acted, past.Reason = Pending, time.Time{}, ""
	}
	return &past
}

// formerPerson is who a recipient was before a change.
type formerPerson struct {
	email, name string
	until       time.Time
}

// ChangePerson gives r another address and name, and remembers the old ones for a lagging list.
func (s *Server) ChangePerson(r *Recipient, email, name string) {
	r.former = append(r.former, formerPerson{r.Email, r.Name, s.Now()})
	r.Email, r.Name = email, name
}
