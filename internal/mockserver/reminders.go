package mockserver

import (
	"slices"
	"time"
)

// reminder is one of the vendor's own reminders that has not been mailed yet.
type reminder struct {
	due     time.Time
	account *Account
	to      *Recipient
	number  int // of the reminders planned for this recipient; only the latest is mailed
}

// planReminder replaces r's next reminder with one that is due an interval after from.
func (a *Account) planReminder(r *Recipient, from time.Time) {
	if r.Envelope.RemindEvery <= 0 {
		return
	}
	r.remindersPlanned++
	next := reminder{from.Add(r.Envelope.RemindEvery), a, r, r.remindersPlanned}
	i, _ := slices.BinarySearchFunc(a.reminders, next.due, func(planned reminder, due time.Time) int {
		if planned.due.After(due) {
			return 1
		}
		return -1
	})
	a.reminders = slices.Insert(a.reminders, i, next)
}

// catchUpReminders mails the reminders that were due up to now. The server calls it whenever it takes
// its lock, so nothing has changed since they were due, and it needs no background goroutine.
func (s *Server) catchUpReminders() {
	for len(s.reminders) > 0 && !s.reminders[0].due.After(s.Now()) {
		next := s.reminders[0]
		s.reminders = s.reminders[1:]
		r, e := next.to, next.to.Envelope
		open := e.State == Pending && e.Deleted.IsZero() && !e.Silent && slices.Contains(e.Recipients, r)
		if open && next.number == r.remindersPlanned && r.Awaited() && !r.Expired(next.due) {
			next.account.MailToSign(r, true)
			e.History[len(e.History)-1].At = next.due
			next.account.planReminder(r, next.due)
		}
	}
}
