package documenso

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

// defaultMailDelay is how long the server's background job takes to send an invitation.
const defaultMailDelay = 500 * time.Millisecond

// markSentIn makes r show as SENT after a delay. The real server sets SENT only once the mail has
// left, so a second distribute during the delay mails r again.
func (d *mock) markSentIn(r *mockserver.Recipient, delay time.Duration) {
	d.sentMarks[r.Number] = append(d.sentMarks[r.Number], d.Now().Add(delay))
}

func (d *mock) markedSent(r *mockserver.Recipient) bool {
	return r.CC || slices.ContainsFunc(d.sentMarks[r.Number], d.hasPassed)
}

// markNotSent resets r to NOT_SENT. A mail that is still in flight marks r as SENT again when it
// leaves.
func (d *mock) markNotSent(r *mockserver.Recipient) {
	r.Mailed = time.Time{}
	d.sentMarks[r.Number] = slices.DeleteFunc(d.sentMarks[r.Number], d.hasPassed)
}

func (d *mock) hasPassed(at time.Time) bool { return !d.Now().Before(at) }

// mailTime is how long an invitation or a reminder is in flight.
func (d *mock) mailTime(kind string) time.Duration {
	if kind == mockserver.EventReminded {
		return d.Config.MailDelay
	}
	return cmp.Or(d.Config.MailDelay, defaultMailDelay)
}

// loggedAt is when an entry appears in the audit log. For a mail, that is when it has left.
func (d *mock) loggedAt(entry mockserver.Event) time.Time {
	if entry.Kind == mockserver.EventInvited || entry.Kind == mockserver.EventReminded {
		return entry.At.Add(d.mailTime(entry.Kind))
	}
	return entry.At
}
