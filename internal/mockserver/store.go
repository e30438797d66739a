package mockserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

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
	outbox     []*Message
}

type envelope struct {
	id, title, externalID, folder string
	number                        int
	state                         string
	template, sequential          bool
	oneAtATime                    bool // in sequence, of two recipients with one order the older goes first
	files                         []file
	recipients                    []*recipient
	fields                        []field
	lifetime                      time.Duration
	created, finished, deleted    time.Time
	subject, message              string
	returnURL                     string    // where a signer lands after signing
	silent                        bool      // nobody is mailed
	source                        *envelope // the template that it was made from, or nil
	history                       []event
	original                      *envelope // what a lagging list copied this from, or nil
}

type file struct {
	id, name string
	data     []byte
	sum      [sha256.Size]byte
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
	opened, expires   time.Time
	expiryReported    time.Time
	reason            string         // for declining
	linksEnded        int            // how many earlier links have stopped working
	sentMarks         []time.Time    // when the vendor marks the recipient as sent, once for each mail
	former            []formerPerson // oldest first
	original          *recipient     // what a lagging list copied this from, or nil
}

// event is one entry in an envelope's history.
type event struct {
	kind string
	at   time.Time
	who  recipient // a copy from that time, or zero
}

// The kinds of event that are not also states.
const (
	created     = "created"
	distributed = "distributed"
	invited     = "invited"
	reminded    = "reminded"
	viewed      = "viewed"
	lapsed      = "expired"
	bounced     = "bounced"
	completed   = "completed"
	added       = "added"
	removed     = "removed"
)

func (a *Account) log(kind string, e *envelope, r *recipient) {
	entry := event{kind: kind, at: a.now()}
	if r != nil {
		entry.who = *r
	}
	e.history = append(e.history, entry)
}

// publish adds an event to the envelope's history and queues its webhooks.
func (a *Account) publish(kind string, e *envelope, r *recipient) {
	a.log(kind, e, r)
	a.vendor.announce(kind, e, r)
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
	e.files = append(e.files, file{id, name, s.pdfs[sum], sum})
}

func (a *Account) addRecipient(e *envelope, r recipient) *recipient {
	r.envelope, r.number, r.id, r.state = e, a.next(), a.uuid(), pending
	if r.cc {
		r.state = signed
	}
	a.byToken[r.token()] = &r
	e.recipients, a.recipients[r.id] = append(e.recipients, &r), &r
	return &r
}

// recipient returns the recipient with the given number, or nil.
func (e *envelope) recipient(number int) *recipient {
	for _, r := range e.recipients {
		if r.number == number {
			return r
		}
	}
	return nil
}

func (e *envelope) isOpen() bool { return e.state == draft || e.state == pending }

// renew starts the lifetime of r's link again.
func (r *recipient) renew(now time.Time) {
	r.expires, r.expiryReported = now.Add(r.envelope.lifetime), time.Time{}
}

// awaited reports whether it is r's turn.
func (r *recipient) awaited() bool {
	e := r.envelope
	return r.state == pending && (!e.sequential || !slices.ContainsFunc(e.recipients, func(before *recipient) bool {
		earlier := before.order < r.order || e.oneAtATime && before.order == r.order && before.number < r.number
		return earlier && before.state != signed
	}))
}

func (r *recipient) expired(now time.Time) bool {
	return r.state == pending && !r.expires.IsZero() && !now.Before(r.expires)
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
		if r.awaited() && r.mailed.IsZero() && !e.silent {
			a.mail(r, false)
			a.vendor.announce(invited, e, r)
		}
	}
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

const day = 24 * time.Hour

func (f file) signed() []byte { return append(slices.Clip(f.data), "% signed at the mock\n"...) }

// shows reports whether text may be on the page. The mock does not parse PDFs, so
// it assumes that a compressed file contains any text.
func (f file) shows(text string) bool {
	return bytes.Contains(f.data, []byte(text)) || bytes.Contains(f.data, []byte("/FlateDecode"))
}

var pageCountPattern = regexp.MustCompile(`/Count (\d+)`)

// lacksPage reports whether the file is known to end before the given page. The mock
// does not parse PDFs, so it assumes that a file with no readable count has every page.
func (f file) lacksPage(page int) bool {
	if page <= 1 {
		return false
	}
	pages := 0
	for _, match := range pageCountPattern.FindAllSubmatch(f.data, -1) {
		count, _ := strconv.Atoi(string(match[1]))
		pages = max(pages, count)
	}
	return pages > 0 && page > pages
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
