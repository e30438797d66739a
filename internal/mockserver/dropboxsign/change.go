package mockserver

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (d *dropbox) remind(r *request, sr *dropboxRequest) *reply {
	var who dropboxPerson
	if err := dropboxParams(r, &who); err != nil {
		return d.badRequest(r, "Missing parameter: email_address")
	}
	named := slices.DeleteFunc(slices.Clone(sr.recipients), func(p *recipient) bool {
		return p.cc || !strings.EqualFold(p.email, who.Email) || who.Name != "" && p.name != who.Name
	})
	tooEarly := "invalid_reminder"
	if d.vagueReminder {
		tooEarly = "bad_request"
	}
	switch {
	case len(named) != 1:
		return d.failure(r, http.StatusBadRequest, "invalid_recipient", "The address and the name must match one signer")
	case sr.silent, sr.state != pending, sr.isExpired(r.now), named[0].state != pending:
		return d.failure(r, http.StatusBadRequest, "invalid_reminder", "The request is embedded, closed or expired")
	case !named[0].awaited(), r.now.Sub(sr.reminded[named[0]]) < time.Hour:
		return d.failure(r, http.StatusBadRequest, tooEarly, "The signer can't be reminded yet")
	}
	sr.reminded[named[0]] = r.now
	d.mail(named[0], true)
	d.queueEvent("signature_request_remind", sr, named[0])
	return d.get(r, sr)
}

func (d *dropbox) update(r *request, sr *dropboxRequest) *reply {
	var change struct {
		dropboxPerson
		ID string `json:"signature_id"`
	}
	err := dropboxParams(r, &change)
	p := d.signers[change.ID]
	switch {
	case err != nil, p == nil, p.envelope != sr.envelope:
		return d.badRequest(r, "The request has no such signature_id")
	case sr.appended:
		return d.badRequest(r, "A request with an appended signature page can't be updated")
	case sr.state != pending, sr.isExpired(r.now), p.state != pending:
		return d.badRequest(r, "The signer can no longer be updated")
	case change.Email == "" && change.Name == "", change.Email != "" && !emailPattern.MatchString(change.Email):
		return d.badRequest(r, "Give a valid email_address or a name")
	}
	p.name = cmp.Or(change.Name, p.name)
	if change.Email != "" {
		d.readdress(sr, p, change.Email)
	}
	d.index(sr)
	return d.get(r, sr)
}

func (d *dropbox) readdress(sr *dropboxRequest, p *recipient, email string) {
	p.email, p.opened = email, time.Time{}
	delete(sr.bounced, p)
	d.endLink(p)
	if !d.updateKeepsID {
		delete(d.signers, dropboxSignatureID(p))
		delete(d.byToken, p.token())
		delete(sr.reminded, p)
		p.id = d.uuid()
		d.signers[dropboxSignatureID(p)], d.byToken[p.token()] = p, p
	}
	if p.awaited() && !sr.silent && !d.silentUpdate {
		d.mail(p, false)
	}
}

// cancel only queues the work, so a signer can still complete the request meanwhile.
func (d *dropbox) cancel(r *request, sr *dropboxRequest) *reply {
	if !sr.isOpen() || sr.cancelling && d.refusesRecancel {
		return d.failure(r, http.StatusBadRequest, "signature_request_cancel_failed", "The request can't be cancelled")
	}
	sr.cancelling = true
	d.later(d.cancelDelay, func() {
		if sr.isOpen() {
			sr.state = cancelled
			d.hide(sr)
			d.publish(cancelled, sr.envelope, nil)
		}
	})
	return dropboxEmptyReply()
}

func (d *dropbox) remove(r *request, sr *dropboxRequest) *reply {
	if sr.isOpen() && !sr.isExpired(r.now) {
		return d.failure(r, http.StatusBadRequest, "signature_request_remove_failed", "Only a finished request can be removed")
	}
	d.hide(sr)
	return dropboxEmptyReply()
}

func (d *dropbox) hide(sr *dropboxRequest) {
	sr.deleted = d.now()
	if !d.isListed(sr) {
		d.listed = slices.DeleteFunc(d.listed, func(other *dropboxRequest) bool { return other == sr })
	}
}

// later does work under the lock after a delay, and delivers its webhooks.
func (d *dropbox) later(delay time.Duration, work func()) {
	d.busy.Go(func() {
		d.sleep(delay)
		select {
		case <-d.closed:
		default:
			_ = d.act(func() error {
				work()
				return nil
			})
		}
	})
}

func dropboxEmptyReply() *reply {
	return &reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/html"}}}
}
