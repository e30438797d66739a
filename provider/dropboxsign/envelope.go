package dropboxsign

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/provider/internal/wire"
)

// signatureRequest is the vendor's envelope.
type signatureRequest struct {
	ID         string               `json:"signature_request_id"`
	Title      string               `json:"title"`
	Metadata   map[string]wire.Text `json:"metadata"`
	TestMode   bool                 `json:"test_mode"`
	CreatedAt  int64                `json:"created_at"`
	ExpiresAt  int64                `json:"expires_at"`
	IsComplete bool                 `json:"is_complete"`
	IsDeclined bool                 `json:"is_declined"`
	HasError   bool                 `json:"has_error"`
	CC         []string             `json:"cc_email_addresses"`
	Signatures []signature          `json:"signatures"`
}

// signature is the vendor's signer.
type signature struct {
	ID            string `json:"signature_id"`
	Email         string `json:"signer_email_address"`
	Name          string `json:"signer_name"`
	Role          string `json:"signer_role"`
	Order         *int   `json:"order"` // from 0
	Status        string `json:"status_code"`
	DeclineReason string `json:"decline_reason"`
	SignedAt      int64  `json:"signed_at"`
	ViewedAt      int64  `json:"last_viewed_at"`
	RemindedAt    int64  `json:"last_reminded_at"`
	Error         string `json:"error"`
}

// requestReply is the answer to a send, a get and an update.
type requestReply struct {
	Request  wire.Kept[signatureRequest] `json:"signature_request"`
	Warnings []struct {
		Name    string `json:"warning_name"`
		Message string `json:"warning_msg"`
	} `json:"warnings"`
}

// envelope also reports the one warning that means that nobody was mailed.
func (r requestReply) envelope() *signpace.Envelope {
	env := toEnvelope(r.Request)
	for _, w := range r.Warnings {
		if w.Name == "unconfirmed" {
			env.Problem = "Dropbox Sign holds the envelope until the sender confirms their own address: " + redact.Text(w.Message)
			env.SentAt = time.Time{}
			replaceMail(env, signpace.MailSent, signpace.MailNotSent)
		}
	}
	return env
}

func replaceMail(env *signpace.Envelope, from, to signpace.MailStatus) {
	for i, r := range env.Recipients {
		if r.Mail == from {
			env.Recipients[i].Mail = to
		}
	}
}

func toEnvelope(kept wire.Kept[signatureRequest]) *signpace.Envelope {
	sr := &kept.Value
	m := readMark(sr.Metadata)
	env := &signpace.Envelope{
		ID: sr.ID, Title: sr.Title, IdempotencyKey: m.key, Reference: m.reference, InApp: m.inApp,
		Files:     []signpace.EnvelopeFile{{ID: sr.ID, Name: sr.Title}}, // the merged PDF
		CreatedAt: unix(sr.CreatedAt), Raw: kept.Raw,
	}
	env.Status, env.RawStatus = sr.status()
	var lastSigned int64
	for _, s := range sr.Signatures {
		env.Recipients = append(env.Recipients, sr.recipient(s, m.inApp))
		lastSigned = max(lastSigned, s.SignedAt)
	}
	env.Recipients = append(env.Recipients, sr.copied()...)
	switch env.Status {
	case signpace.StatusCompleted:
		env.CompletedAt = unix(lastSigned)
	case signpace.StatusPending:
		env.Problem = sr.problem()
	}
	if env.Problem == "" {
		env.SentAt = env.CreatedAt
	}
	return env
}

// copied returns the CCs, to whom the vendor gives neither an id nor a name.
func (sr *signatureRequest) copied() (people []signpace.Recipient) {
	if len(sr.CC) == 0 {
		return nil
	}
	form, _ := readForm(sr.Metadata) // an envelope is still of use without the names
	for i, email := range sr.CC {
		people = append(people, signpace.Recipient{
			ID: "cc" + strconv.Itoa(i+1), Email: email, Name: form.CCNames[strings.ToLower(email)], CC: true, Status: signpace.StatusCompleted,
		})
	}
	return people
}

// status gives the name of the deciding flag as the vendor's word, since a request has no status.
func (sr *signatureRequest) status() (_ signpace.Status, raw string) {
	switch {
	case sr.IsDeclined:
		return signpace.StatusDeclined, "is_declined"
	case sr.IsComplete:
		return signpace.StatusCompleted, "is_complete"
	case slices.ContainsFunc(sr.Signatures, func(s signature) bool { return s.Status == "expired" }):
		return signpace.StatusExpired, "expired"
	case sr.HasError:
		return signpace.StatusPending, "has_error"
	}
	return signpace.StatusPending, "awaiting_signature"
}

func (sr *signatureRequest) problem() string {
	const failed = "Dropbox Sign could not process the envelope"
	for _, s := range sr.Signatures {
		switch {
		case sr.HasError && (s.Error != "" || strings.HasPrefix(s.Status, "error_")):
			return failed + ": " + redact.Text(cmp.Or(s.Error, s.Status))
		case !sr.HasError && strings.HasPrefix(s.Status, "on_hold") && !sr.queued(s):
			return "Dropbox Sign holds the envelope and has not mailed it: " + s.Status
		}
	}
	if sr.HasError {
		return failed
	}
	return ""
}

// queued reports whether someone before s has yet to sign.
func (sr *signatureRequest) queued(s signature) bool {
	return s.Order != nil && slices.ContainsFunc(sr.Signatures, func(other signature) bool {
		return other.Order != nil && *other.Order < *s.Order && other.Status != "signed"
	})
}

func (sr *signatureRequest) recipient(s signature, inApp bool) signpace.Recipient {
	r := signpace.Recipient{
		ID: s.ID, Email: s.Email, Name: s.Name, Role: s.Role, RawStatus: s.Status, DeclineReason: s.DeclineReason,
		ExpiresAt: unix(sr.ExpiresAt), ViewedAt: unix(s.ViewedAt), SignedAt: unix(s.SignedAt),
	}
	if s.Order != nil {
		r.Order = *s.Order + 1
	}
	r.Status, r.Mail = s.state()
	switch {
	case r.Status == signpace.StatusPending && sr.queued(s):
		r.Status, r.Mail = signpace.StatusQueued, signpace.MailNotSent
	case r.Status == signpace.StatusPending && s.ViewedAt != 0:
		r.Status = signpace.StatusViewed
	case r.Status == signpace.StatusPending && sr.HasError && r.Mail == signpace.MailSent:
		r.Mail = signpace.MailNotSent
	}
	if inApp {
		r.Mail = signpace.MailNone
	}
	return r
}

// state infers the mail's status, which the vendor does not report. A signer who is held, or whose
// envelope failed, is pending and not mailed, so that package bulk reports the row.
func (s signature) state() (signpace.Status, signpace.MailStatus) {
	switch s.Status {
	case "awaiting_signature":
		return signpace.StatusPending, signpace.MailSent
	case "signed":
		return signpace.StatusCompleted, signpace.MailSent
	case "declined":
		return signpace.StatusDeclined, signpace.MailSent
	case "expired":
		return signpace.StatusExpired, signpace.MailUnknown
	case "error_invalid_email":
		return signpace.StatusPending, signpace.MailBounced
	case "on_hold", "on_hold_by_requester", "error_unknown", "error_file", "error_component_position", "error_text_tag":
		return signpace.StatusPending, signpace.MailNotSent
	}
	return signpace.StatusUnknown, signpace.MailUnknown
}

func unix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
