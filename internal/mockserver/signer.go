package mockserver

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// signingPath comes before the token in a signing link.
const signingPath = "/sign/"

// Token returns the secret part of r's signing link.
func (r *Recipient) Token() string {
	return "token" + strings.Repeat("n", r.linksEnded) + r.ID[:8] + strconv.Itoa(r.Number)
}

// ReplaceLink gives r a new signing link, and makes the old one unknown.
func (s *Server) ReplaceLink(r *Recipient) {
	s.RevokeLink(r)
	r.linksEnded++
	s.ActivateLink(r)
}

// ActivateLink makes r's signing link work.
func (s *Server) ActivateLink(r *Recipient) { s.byToken[r.Token()] = r }

// RevokeLink stops r's signing link from working.
func (s *Server) RevokeLink(r *Recipient) { delete(s.byToken, r.Token()) }

// Link returns the signing link that is mailed to r.
func (r *Recipient) Link(host string) string { return "http://" + host + signingPath + r.Token() }

// act runs change under the lock, and delivers its webhooks before it returns.
func (s *Server) act(change func() error) (err error) {
	var hooks []webhook
	s.locked(func() {
		err = change()
		hooks = s.takeWebhooks()
	})
	s.deliver(hooks)
	return err
}

// actAs calls change through act. It picks the first eligible recipient with the given address in a
// pending envelope.
func (s *Server) actAs(envelopeID, email string, eligible func(*Recipient) bool, change func(*Account, *Recipient)) error {
	return s.act(func() error {
		a := s.ownerOf(envelopeID)
		e := a.EnvelopeByID[envelopeID]
		if e == nil || e.State != Pending {
			return fmt.Errorf("the mock has no pending envelope %q", envelopeID)
		}
		i := slices.IndexFunc(e.Recipients, func(r *Recipient) bool { return strings.EqualFold(r.Email, email) && eligible(r) })
		if i < 0 {
			return fmt.Errorf("envelope %q is not waiting for %q", envelopeID, email)
		}
		change(a, e.Recipients[i])
		return nil
	})
}

func (s *Server) canSign(r *Recipient) bool { return r.Awaited() && !r.Expired(s.Now()) }

// Decline is Sign for a refusal.
func (s *Server) Decline(envelopeID, email string) error {
	return s.DeclineWithReason(envelopeID, email, "")
}

// DeclineWithReason is Decline with the signer's reason.
func (s *Server) DeclineWithReason(envelopeID, email, reason string) error {
	return s.actAs(envelopeID, email, s.canSign, func(a *Account, r *Recipient) {
		r.Reason = reason
		a.record(r, Declined)
	})
}

// View opens a recipient's link.
func (s *Server) View(envelopeID, email string) error {
	return s.actAs(envelopeID, email, s.canSign, (*Account).view)
}

func (a *Account) view(r *Recipient) {
	if r.Opened.IsZero() {
		r.Opened = a.Now()
		a.PublishEvent(EventViewed, r.Envelope, r)
	}
	if r.Viewer && r.AccessCode == "" { // one with a code has not seen the files until they give it
		a.record(r, Signed)
	}
}

// Expire ends a recipient's link now. As a vendor's periodic job would, it reports that
// link together with the envelope's other links that have run out.
func (s *Server) Expire(envelopeID, email string) error {
	unreported := func(r *Recipient) bool { return r.State == Pending && r.ExpiryReported.IsZero() }
	return s.actAs(envelopeID, email, unreported, func(a *Account, r *Recipient) {
		now := a.Now()
		if !r.Expired(now) {
			r.Expires = now
		}
		due := slices.DeleteFunc(slices.Clone(r.Envelope.Recipients), func(p *Recipient) bool { return !unreported(p) || !p.Expired(now) })
		for _, p := range due {
			p.ExpiryReported = now
		}
		for _, p := range due {
			a.PublishEvent(EventExpired, p.Envelope, p)
		}
	})
}

// openLink finds the recipient whom token belongs to, and records that they viewed the envelope. It
// returns an error if the link no longer works.
func (s *Server) openLink(token string) (*Account, *Recipient, error) {
	if brief := s.briefLinks[token]; brief != nil {
		if !s.Now().Before(brief.Expires) {
			return nil, nil, errors.New("the signing link has expired")
		}
		token = brief.token
	}
	r := s.byToken[token]
	if r == nil {
		return nil, nil, errors.New("the signing link is unknown, or its recipient was removed")
	}
	e := r.Envelope
	switch {
	case e.State != Pending || !e.Deleted.IsZero():
		return nil, nil, fmt.Errorf("the mock has no pending envelope %q", e.ID)
	case r.Expired(s.Now()):
		return nil, nil, errors.New("the signing link has expired")
	case !r.Awaited():
		return nil, nil, fmt.Errorf("envelope %q is not waiting for %q", e.ID, r.Email)
	}
	a := s.ownerOf(e.ID)
	a.view(r)
	return a, r, nil
}

// SignAt opens a signing link and signs. It returns the URL where the signer lands, if there is one.
func (s *Server) SignAt(link string) (returnURL string, err error) { return s.signAt(link, nil) }

func (s *Server) signAt(link string, values map[string]string) (returnURL string, err error) {
	parsed, err := url.Parse(link)
	if err != nil || !strings.HasPrefix(parsed.Path, signingPath) {
		return "", errors.New("the URL is not one of the mock's signing links")
	}
	err = s.act(func() error {
		token := strings.TrimPrefix(parsed.Path, signingPath)
		a, r, err := s.openLink(token)
		if err == nil && r.State == Pending { // a viewer is done by now
			err = a.sign(r, values)
		}
		if err != nil {
			return err
		}
		returnURL = r.Envelope.ReturnURL
		if brief := s.briefLinks[token]; brief != nil {
			returnURL = brief.ReturnURL
		}
		return nil
	})
	return returnURL, err
}

// record stores that r has signed or declined, and moves the envelope on.
func (a *Account) record(r *Recipient, outcome string) {
	e := r.Envelope
	r.State, r.Acted = outcome, a.Now()
	for _, other := range e.Recipients { // keep signing times a millisecond apart, even in virtual time
		if other != r && !other.Acted.Before(r.Acted.Truncate(time.Millisecond)) {
			r.Acted = other.Acted.Add(time.Millisecond)
		}
	}
	if outcome == Declined {
		e.State, e.Finished = Declined, r.Acted
	}
	for i, f := range e.Fields {
		if outcome == Signed && f.RecipientNumber == r.Number {
			e.Fields[i].Filled, e.Fields[i].Entered, e.Fields[i].Submitted = true, f.Current(), true
		}
	}
	a.PublishEvent(outcome, e, r)
	everyoneSigned := !slices.ContainsFunc(e.Recipients, func(r *Recipient) bool { return r.State != Signed })
	switch {
	case everyoneSigned && e.sealable():
		e.State, e.Finished = Signed, r.Acted
		a.PublishEvent(EventCompleted, e, r)
	case e.Sequential && outcome == Signed:
		a.InviteAwaited(e)
	}
}

// After runs work under the server's lock after a delay, and delivers the webhooks that work queues.
// Closing the server cancels it.
func (s *Server) After(delay time.Duration, work func()) {
	s.busy.Go(func() {
		s.sleep(delay)
		select {
		case <-s.closed:
		default:
			_ = s.act(func() error {
				work()
				return nil
			})
		}
	})
}
