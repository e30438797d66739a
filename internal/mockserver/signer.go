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

func (r *recipient) token() string {
	return "token" + strings.Repeat("n", r.linksEnded) + r.id[:8] + strconv.Itoa(r.number)
}

// endLink gives r a new signing link, and makes the old one unknown.
func (s *Server) endLink(r *recipient) {
	delete(s.byToken, r.token())
	r.linksEnded++
	s.byToken[r.token()] = r
}

func (r *recipient) link(host string) string { return "http://" + host + signingPath + r.token() }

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

// actAs is act for the first recipient of a pending envelope who has the address and is eligible.
func (s *Server) actAs(envelopeID, email string, eligible func(*recipient) bool, change func(*Account, *recipient)) error {
	return s.act(func() error {
		a := s.ownerOf(envelopeID)
		e := a.byID[envelopeID]
		if e == nil || e.state != pending {
			return fmt.Errorf("the mock has no pending envelope %q", envelopeID)
		}
		i := slices.IndexFunc(e.recipients, func(r *recipient) bool { return strings.EqualFold(r.email, email) && eligible(r) })
		if i < 0 {
			return fmt.Errorf("envelope %q is not waiting for %q", envelopeID, email)
		}
		change(a, e.recipients[i])
		return nil
	})
}

func (s *Server) canSign(r *recipient) bool { return r.awaited() && !r.expired(s.now()) }

// Sign signs for a recipient.
func (s *Server) Sign(envelopeID, email string) error {
	return s.actAs(envelopeID, email, s.canSign, func(a *Account, r *recipient) { a.record(r, signed) })
}

// Decline is Sign for a refusal.
func (s *Server) Decline(envelopeID, email string) error {
	return s.DeclineWithReason(envelopeID, email, "")
}

// DeclineWithReason is Decline with the signer's reason.
func (s *Server) DeclineWithReason(envelopeID, email, reason string) error {
	return s.actAs(envelopeID, email, s.canSign, func(a *Account, r *recipient) {
		r.reason = reason
		a.record(r, declined)
	})
}

// View opens a recipient's link.
func (s *Server) View(envelopeID, email string) error {
	return s.actAs(envelopeID, email, s.canSign, (*Account).view)
}

func (a *Account) view(r *recipient) {
	if r.opened.IsZero() {
		r.opened = a.now()
		a.publish(viewed, r.envelope, r)
	}
}

// Expire ends a recipient's link now. As a vendor's periodic job would, it reports that
// link together with the envelope's other links that have run out.
func (s *Server) Expire(envelopeID, email string) error {
	unreported := func(r *recipient) bool { return r.state == pending && r.expiryReported.IsZero() }
	return s.actAs(envelopeID, email, unreported, func(a *Account, r *recipient) {
		now := a.now()
		if !r.expired(now) {
			r.expires = now
		}
		due := slices.DeleteFunc(slices.Clone(r.envelope.recipients), func(p *recipient) bool { return !unreported(p) || !p.expired(now) })
		for _, p := range due {
			p.expiryReported = now
		}
		for _, p := range due {
			a.publish(lapsed, p.envelope, p)
		}
	})
}

// openLink views the envelope as the holder of a token, or says why the link does not work.
func (s *Server) openLink(token string) (*Account, *recipient, error) {
	if brief := s.briefLinks[token]; brief != nil {
		if !s.now().Before(brief.expires) {
			return nil, nil, errors.New("the signing link has expired")
		}
		token = brief.token
	}
	r := s.byToken[token]
	if r == nil {
		return nil, nil, errors.New("the signing link is unknown, or its recipient was removed")
	}
	e := r.envelope
	switch {
	case e.state != pending || !e.deleted.IsZero():
		return nil, nil, fmt.Errorf("the mock has no pending envelope %q", e.id)
	case r.expired(s.now()):
		return nil, nil, errors.New("the signing link has expired")
	case !r.awaited():
		return nil, nil, fmt.Errorf("envelope %q is not waiting for %q", e.id, r.email)
	}
	a := s.ownerOf(e.id)
	a.view(r)
	return a, r, nil
}

// SignAt opens a signing link and signs. It returns the URL where the signer lands, if there is one.
func (s *Server) SignAt(link string) (returnURL string, err error) {
	parsed, err := url.Parse(link)
	if err != nil || !strings.HasPrefix(parsed.Path, signingPath) {
		return "", errors.New("the URL is not one of the mock's signing links")
	}
	err = s.act(func() error {
		token := strings.TrimPrefix(parsed.Path, signingPath)
		a, r, err := s.openLink(token)
		if err != nil {
			return err
		}
		a.record(r, signed)
		returnURL = r.envelope.returnURL
		if brief := s.briefLinks[token]; brief != nil {
			returnURL = brief.returnURL
		}
		return nil
	})
	return returnURL, err
}

// record stores that r has signed or declined, and moves the envelope on.
func (a *Account) record(r *recipient, outcome string) {
	e := r.envelope
	r.state, r.acted = outcome, a.now()
	for _, other := range e.recipients { // keep signing times a millisecond apart, even in virtual time
		if other != r && !other.acted.Before(r.acted.Truncate(time.Millisecond)) {
			r.acted = other.acted.Add(time.Millisecond)
		}
	}
	if outcome == declined {
		e.state, e.finished = declined, r.acted
	}
	for i, f := range e.fields {
		e.fields[i].filled = f.filled || outcome == signed && f.recipient == r.number
	}
	a.publish(outcome, e, r)
	everyoneSigned := !slices.ContainsFunc(e.recipients, func(r *recipient) bool { return r.state != signed })
	switch {
	case everyoneSigned && e.sealable():
		e.state, e.finished = signed, r.acted
		a.publish(completed, e, r)
	case e.sequential && outcome == signed:
		a.inviteAwaited(e)
	}
}
