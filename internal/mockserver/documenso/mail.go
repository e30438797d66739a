package mockserver

import (
	"cmp"
	"slices"
	"time"
)

// defaultMailDelay is how long the background job takes over an invitation.
const defaultMailDelay = 500 * time.Millisecond

// markSentIn makes r show as SENT after a delay. The server does that only when a mail has left,
// so a distribute in the meantime mails r again.
func (d *documenso) markSentIn(r *recipient, delay time.Duration) {
	r.sentMarks = append(r.sentMarks, d.now().Add(delay))
}

func (d *documenso) markedSent(r *recipient) bool {
	return r.cc || slices.ContainsFunc(r.sentMarks, d.hasPassed)
}

// markNotSent does not stop a mail in flight, which still marks r as SENT when it has left.
func (d *documenso) markNotSent(r *recipient) {
	r.mailed, r.sentMarks = time.Time{}, slices.DeleteFunc(r.sentMarks, d.hasPassed)
}

func (d *documenso) hasPassed(at time.Time) bool { return !d.now().Before(at) }

// mailTime is how long an invitation or a reminder is in flight.
func (d *documenso) mailTime(kind string) time.Duration {
	if kind == reminded {
		return d.cfg.MailDelay
	}
	return cmp.Or(d.cfg.MailDelay, defaultMailDelay)
}

// loggedAt is when an entry appears in the audit log. For a mail, that is when it has left.
func (d *documenso) loggedAt(entry event) time.Time {
	if entry.kind == invited || entry.kind == reminded {
		return entry.at.Add(d.mailTime(entry.kind))
	}
	return entry.at
}
