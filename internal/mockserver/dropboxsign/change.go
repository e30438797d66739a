package dropboxsign

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

func (d *mock) remind(r *mockserver.Request, sr *signatureRequest) *mockserver.Reply {
	var who personInput
	if err := decodeParams(r, &who); err != nil {
		return d.badRequest(r, "Missing parameter: email_address")
	}
	named := slices.DeleteFunc(slices.Clone(sr.Recipients), func(p *mockserver.Recipient) bool {
		return p.CC || !strings.EqualFold(p.Email, who.Email) || who.Name != "" && p.Name != who.Name
	})
	tooEarly := "invalid_reminder"
	if d.vagueReminder {
		tooEarly = "bad_request"
	}
	switch {
	case len(named) != 1:
		return d.Failure(r, http.StatusBadRequest, "invalid_recipient", "The address and the name must match one signer")
	case sr.Silent, sr.State != mockserver.Pending, sr.isExpired(r.Now), named[0].State != mockserver.Pending:
		return d.Failure(r, http.StatusBadRequest, "invalid_reminder", "The request is embedded, closed or expired")
	case !named[0].Awaited(), r.Now.Sub(sr.reminded[named[0]]) < time.Hour:
		return d.Failure(r, http.StatusBadRequest, tooEarly, "The signer can't be reminded yet")
	}
	sr.reminded[named[0]] = r.Now
	d.MailToSign(named[0], true)
	d.queueEvent("signature_request_remind", sr, named[0])
	return d.get(r, sr)
}

func (d *mock) update(r *mockserver.Request, sr *signatureRequest) *mockserver.Reply {
	var change struct {
		personInput
		ID string `json:"signature_id"`
	}
	err := decodeParams(r, &change)
	p := d.signers[change.ID]
	switch {
	case err != nil, p == nil, p.Envelope != sr.Envelope:
		return d.badRequest(r, "The request has no such signature_id")
	case sr.appended:
		return d.badRequest(r, "A request with an appended signature page can't be updated")
	case sr.State != mockserver.Pending, sr.isExpired(r.Now), p.State != mockserver.Pending:
		return d.badRequest(r, "The signer can no longer be updated")
	case change.Email == "" && change.Name == "", change.Email != "" && !mockserver.EmailPattern.MatchString(change.Email):
		return d.badRequest(r, "Give a valid email_address or a name")
	}
	p.Name = cmp.Or(change.Name, p.Name)
	if change.Email != "" {
		d.readdress(sr, p, change.Email)
	}
	d.index(sr)
	return d.get(r, sr)
}

func (d *mock) readdress(sr *signatureRequest, p *mockserver.Recipient, email string) {
	p.Email, p.Opened = email, time.Time{}
	delete(sr.bounced, p)
	d.ReplaceLink(p)
	if !d.updateKeepsID {
		delete(d.signers, signatureID(p))
		d.RevokeLink(p)
		delete(sr.reminded, p)
		p.ID = d.NewUUID()
		d.signers[signatureID(p)] = p
		d.ActivateLink(p)
	}
	if p.Awaited() && !sr.Silent && !d.silentUpdate {
		d.MailToSign(p, false)
	}
}

// cancel only queues the work, so a signer can still complete the request meanwhile.
func (d *mock) cancel(r *mockserver.Request, sr *signatureRequest) *mockserver.Reply {
	if !sr.IsOpen() || sr.cancelling && d.refusesRecancel {
		return d.Failure(r, http.StatusBadRequest, "signature_request_cancel_failed", "The request can't be cancelled")
	}
	sr.cancelling = true
	d.After(d.cancelDelay, func() {
		if sr.IsOpen() {
			sr.State = mockserver.Cancelled
			d.hide(sr)
			d.PublishEvent(mockserver.Cancelled, sr.Envelope, nil)
		}
	})
	return emptyReply()
}

func (d *mock) remove(r *mockserver.Request, sr *signatureRequest) *mockserver.Reply {
	if sr.IsOpen() && !sr.isExpired(r.Now) {
		return d.Failure(r, http.StatusBadRequest, "signature_request_remove_failed", "Only a finished request can be removed")
	}
	d.hide(sr)
	return emptyReply()
}

func (d *mock) hide(sr *signatureRequest) {
	sr.Deleted = d.Now()
	if !d.isListed(sr) {
		d.listed = slices.DeleteFunc(d.listed, func(other *signatureRequest) bool { return other == sr })
	}
}

func emptyReply() *mockserver.Reply {
	return &mockserver.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/html"}}}
}
