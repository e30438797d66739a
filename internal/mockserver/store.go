package mockserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/samplepdf"
)

// Mail is documented at signpacetest.Mail.
type Mail struct {
	To         string `json:"to"`
	EnvelopeID string `json:"envelopeId"`
	Reminder   bool   `json:"reminder"`
}

// The states of envelopes and recipients, which each vendor puts in its own words.
const (
	draft     = "draft"
	pending   = "pending"
	signed    = "signed"
	declined  = "declined"
	cancelled = "cancelled"
)

// store holds one account's data.
type store struct {
	envelopes  []*envelope // oldest first
	byID       map[string]*envelope
	recipients map[string]*recipient
	outbox     []Mail
}

type envelope struct {
	id, title, externalID, folder string
	number                        int
	state                         string
	template, sequential          bool
	files                         []file
	recipients                    []*recipient
	fields                        []field
	lifetime                      time.Duration
	created, deleted              time.Time
}

type file struct {
	id, name string
	data     []byte
}

type recipient struct {
	envelope          *envelope
	number            int
	id                string
	email, name, role string
	cc                bool
	order             int
	state             string
	mailed, acted     time.Time
	expires           time.Time
}

type field struct {
	number, recipient int
	kind, label, text string
}

func newStore() store {
	return store{byID: map[string]*envelope{}, recipients: map[string]*recipient{}}
}

func (s *Server) next() int {
	s.serial++
	return s.serial
}

func (s *Server) uuid() string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", s.random.Uint32(), s.next())
}

func (s *Server) letters() string {
	word := make([]byte, 16)
	for i := range word {
		word[i] = "abcdefhiklmnorstuvwxyz"[s.random.IntN(22)]
	}
	return string(word)
}

func (a *Account) keep(e *envelope) {
	e.number, e.created = a.next(), a.now()
	a.envelopes, a.byID[e.id] = append(a.envelopes, e), e
	if !e.template {
		a.stats.Envelopes++
	}
}

func (s *Server) addFile(e *envelope, id, name string, data []byte) {
	sum := sha256.Sum256(data)
	if s.pdfs[sum] == nil {
		s.pdfs[sum] = data
	}
	e.files = append(e.files, file{id, name, s.pdfs[sum]})
}

func (a *Account) addRecipient(e *envelope, r recipient) *recipient {
	r.envelope, r.number, r.id, r.state = e, a.next(), a.uuid(), pending
	if r.cc {
		r.state = signed
	}
	e.recipients, a.recipients[r.id] = append(e.recipients, &r), &r
	return &r
}

// awaited reports whether it is r's turn.
func (r *recipient) awaited() bool {
	e := r.envelope
	return r.state == pending && (!e.sequential || !slices.ContainsFunc(e.recipients, func(before *recipient) bool {
		return before.order < r.order && before.state != signed
	}))
}

func (r *recipient) expired(now time.Time) bool {
	return r.state == pending && !r.expires.IsZero() && !now.Before(r.expires)
}

func (a *Account) mail(r *recipient, reminder bool) {
	mail := Mail{To: r.email, EnvelopeID: r.envelope.id, Reminder: reminder}
	a.outbox = append(a.outbox, mail)
	a.allMail = append(a.allMail, mail)
	if r.mailed.IsZero() {
		r.mailed = a.now()
	}
}

// open sends an envelope on a vendor that has no drafts.
func (a *Account) open(e *envelope) {
	e.state = pending
	a.keep(e)
	for _, r := range e.recipients {
		r.expires = a.now().Add(e.lifetime)
	}
	a.inviteAwaited(e)
}

func (a *Account) inviteAwaited(e *envelope) {
	for _, r := range e.recipients {
		if r.awaited() && r.mailed.IsZero() {
			a.mail(r, false)
			a.vendor.announce("invited", e, r)
		}
	}
}

// Outbox returns every account's invitations and reminders, oldest first.
func (s *Server) Outbox() (mails []Mail) {
	s.locked(func() { mails = slices.Clone(s.allMail) })
	return mails
}

// Outbox returns the account's invitations and reminders, oldest first.
func (a *Account) Outbox() (mails []Mail) {
	a.locked(func() { mails = slices.Clone(a.outbox) })
	return mails
}

// Sign signs for a recipient, and delivers the webhooks before it returns.
func (s *Server) Sign(envelopeID, email string) error { return s.act(envelopeID, email, signed) }

// Decline is Sign for a refusal.
func (s *Server) Decline(envelopeID, email string) error { return s.act(envelopeID, email, declined) }

func (s *Server) act(envelopeID, email, outcome string) (err error) {
	var hooks []webhook
	s.locked(func() {
		err = s.ownerOf(envelopeID).record(envelopeID, email, outcome)
		hooks = s.takeWebhooks()
	})
	s.deliver(hooks)
	return err
}

func (a *Account) record(envelopeID, email, outcome string) error {
	e := a.byID[envelopeID]
	if e == nil || e.state != pending {
		return fmt.Errorf("the mock has no pending envelope %q", envelopeID)
	}
	i := slices.IndexFunc(e.recipients, func(r *recipient) bool {
		return strings.EqualFold(r.email, email) && r.awaited() && !r.expired(a.now())
	})
	if i < 0 {
		return fmt.Errorf("envelope %q is not waiting for %q", envelopeID, email)
	}
	r := e.recipients[i]
	r.state, r.acted = outcome, a.now()
	for _, other := range e.recipients { // keep signing times a millisecond apart, even in virtual time
		if other != r && !other.acted.Before(r.acted.Truncate(time.Millisecond)) {
			r.acted = other.acted.Add(time.Millisecond)
		}
	}
	if outcome == declined {
		e.state = declined
	}
	a.vendor.announce(outcome, e, r)
	if !slices.ContainsFunc(e.recipients, func(r *recipient) bool { return r.state != signed }) {
		e.state = signed
		a.vendor.announce("completed", e, r)
	} else if e.sequential && outcome == signed {
		a.inviteAwaited(e)
	}
	return nil
}

// AddEnvelope stores a pending envelope with one signer in the first account, and mails
// the signer. It is for tests of a provider that can act on envelopes but can't send one.
func (s *Server) AddEnvelope(email string) (envelopeID, recipientID string) {
	var hooks []webhook
	s.locked(func() {
		e := &envelope{id: s.uuid(), lifetime: 14 * day}
		s.addFile(e, e.id, "document.pdf", samplepdf.New())
		signer := s.first.addRecipient(e, recipient{email: email})
		s.first.open(e)
		envelopeID, recipientID = e.id, signer.id
		hooks = s.takeWebhooks()
	})
	s.deliver(hooks)
	return envelopeID, recipientID
}

// Template is documented at signpacetest.Template.
type Template struct {
	Title  string
	Slots  []string
	Labels []string
}

// AddTemplate stores a template in the first account and returns its id.
func (s *Server) AddTemplate(t Template) string { return s.first.AddTemplate(t) }

// AddTemplate stores a template and returns its id.
func (a *Account) AddTemplate(t Template) (id string) {
	a.locked(func() {
		e := &envelope{id: "envelope_" + a.letters(), title: t.Title, template: true, state: draft, lifetime: 14 * day}
		a.addFile(e, "envelope_item_"+a.letters(), t.Title+".pdf", samplepdf.New(t.Title))
		for _, slot := range t.Slots {
			r := a.addRecipient(e, recipient{email: "placeholder@example.com", name: slot, role: "SIGNER"})
			e.fields = append(e.fields, field{number: a.next(), recipient: r.number, kind: "SIGNATURE"})
		}
		for _, label := range t.Labels {
			e.fields = append(e.fields, field{number: a.next(), kind: "TEXT", label: label})
		}
		a.keep(e)
		id = e.id
	})
	return id
}

const day = 24 * time.Hour

func (f file) signed() []byte { return append(slices.Clip(f.data), "% signed at the mock\n"...) }

// shows reports whether text may be on the page. The mock does not parse PDFs, so
// it assumes that a compressed file contains any text.
func (f file) shows(text string) bool {
	return bytes.Contains(f.data, []byte(text)) || bytes.Contains(f.data, []byte("/FlateDecode"))
}

func auditTrail(e *envelope) []byte {
	lines := []string{"Audit trail of " + e.id}
	for _, r := range e.recipients {
		lines = append(lines, r.email+": "+r.state)
	}
	return samplepdf.New(lines...)
}

func isPDF(data []byte) bool { return bytes.Contains(data[:min(len(data), 1024)], []byte("%PDF-")) }

var emailPattern = regexp.MustCompile(`^[^@\s]+@[^@\s]+\.[^@\s]+$`)
