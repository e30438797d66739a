package docusign

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// Docusign writes numbers and booleans as strings, so the types in this package have only strings.

type envelope struct {
	ID           string       `json:"envelopeId"`
	Status       string       `json:"status"`
	Subject      string       `json:"emailSubject"`
	CreatedAt    string       `json:"createdDateTime"`
	SentAt       string       `json:"sentDateTime"`
	CompletedAt  string       `json:"completedDateTime"`
	ExpiresAt    string       `json:"expireDateTime"`
	DeletedAt    string       `json:"deletedDateTime"`
	VoidedReason string       `json:"voidedReason"`
	Recipients   recipients   `json:"recipients"`
	Documents    []document   `json:"envelopeDocuments"`
	CustomFields customFields `json:"customFields"`
}

type document struct {
	ID   string `json:"documentId"`
	Name string `json:"name"`
}

type recipient struct {
	ID             string           `json:"recipientId"`
	GUID           string           `json:"recipientIdGuid"`
	Email          string           `json:"email"`
	Name           string           `json:"name"`
	SignerEmail    string           `json:"signerEmail"` // an in-person signer has these two instead of Email and Name
	SignerName     string           `json:"signerName"`
	RoleName       string           `json:"roleName"`
	RoutingOrder   string           `json:"routingOrder"`
	ClientUserID   string           `json:"clientUserId"` // set for one who signs in the app
	StartURL       string           `json:"embeddedRecipientStartURL"`
	Status         string           `json:"status"`
	SentAt         string           `json:"sentDateTime"`
	OpenedAt       string           `json:"deliveredDateTime"`
	SignedAt       string           `json:"signedDateTime"`
	DeclinedReason string           `json:"declinedReason"`
	Tabs           map[string][]tab `json:"tabs"`

	list string // the name of the list that holds the recipient, such as "signers"
}

const (
	signersList = "signers"
	copiesList  = "carbonCopies"

	certificateID = "certificate"
	expiredReason = "Envelope has expired."
)

// recipients is Docusign's lists of recipients, one for each kind, joined in routing order.
type recipients []recipient

// UnmarshalJSON implements [json.Unmarshaler].
func (all *recipients) UnmarshalJSON(data []byte) error {
	var lists wire.Kept[map[string][]recipient] // skips the fields that are not lists
	if err := json.Unmarshal(data, &lists); err != nil {
		return err
	}
	*all = nil
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(lists.Value))) { // signers before copies
		for _, r := range lists.Value[name] {
			r.list = name
			r.Email, r.Name = cmp.Or(r.Email, r.SignerEmail), cmp.Or(r.Name, r.SignerName)
			*all = append(*all, r)
		}
	}
	slices.SortStableFunc(*all, func(a, b recipient) int { return cmp.Compare(a.order(), b.order()) })
	return nil
}

// find returns the recipient who has either kind of id, or nil.
func (all recipients) find(id string) *recipient {
	i := slices.IndexFunc(all, func(r recipient) bool { return id != "" && (r.ID == id || r.GUID == id) })
	if i < 0 {
		return nil
	}
	return &all[i]
}

// signs reports whether r completes by signing. The other kinds get a copy, view the envelope or pass it on.
func (r recipient) signs() bool {
	return slices.Contains([]string{signersList, "inPersonSigners", "witnesses", "notaries", "seals"}, r.list)
}

// personKeys returns the names under which a request changes r's address and name.
func (r recipient) personKeys() (email, name string) {
	if r.SignerName != "" && r.list == "inPersonSigners" {
		return "signerEmail", "signerName"
	}
	return "email", "name"
}

func (r recipient) order() int { return number(r.RoutingOrder) }

// number returns zero for text that is not a number.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (e *envelope) status() signpace.Status {
	switch strings.ToLower(e.Status) {
	case "created":
		return signpace.StatusDraft
	case "sent", "delivered", "signed", "correct":
		return signpace.StatusPending
	case "completed":
		return signpace.StatusCompleted
	case "declined":
		return signpace.StatusDeclined
	case "voided":
		if e.VoidedReason == expiredReason {
			return signpace.StatusExpired
		}
		return signpace.StatusCancelled
	}
	return signpace.StatusUnknown
}

func (e *envelope) draft() bool { return e.status() == signpace.StatusDraft }

// markSent makes a draft what Docusign makes of it on sending, which saves reading it again.
func (e *envelope) markSent() {
	e.Status = "sent"
	for i := range e.Recipients {
		r := &e.Recipients[i]
		r.Status = "created"
		if r.order() == e.Recipients[0].order() {
			r.Status = "sent"
		}
	}
}

func (e *envelope) files() []signpace.EnvelopeFile {
	var files []signpace.EnvelopeFile
	for _, d := range e.Documents {
		if d.ID != certificateID {
			files = append(files, signpace.EnvelopeFile(d))
		}
	}
	return files
}

func toEnvelope(reply wire.Kept[envelope]) *signpace.Envelope {
	e := &reply.Value
	m := e.CustomFields.marks()
	env := &signpace.Envelope{
		ID: e.ID, Title: cmp.Or(m.title, e.Subject), Status: e.status(), RawStatus: e.Status,
		IdempotencyKey: m.key, Reference: m.reference, InApp: m.inApp, Files: e.files(),
		CreatedAt: wire.Time(e.CreatedAt), SentAt: wire.Time(e.SentAt), CompletedAt: wire.Time(e.CompletedAt),
		Deleted: e.DeletedAt != "", Raw: reply.Raw,
	}
	for _, r := range e.Recipients {
		env.Recipients = append(env.Recipients, e.toRecipient(r))
	}
	return env
}

func (e *envelope) toRecipient(r recipient) signpace.Recipient {
	return signpace.Recipient{
		ID: r.ID, Email: r.Email, Name: r.Name, Role: cmp.Or(r.RoleName, r.list), CC: r.list == copiesList, Order: r.order(),
		Status: e.statusOf(r), RawStatus: r.Status, Mail: r.mail(), DeclineReason: r.DeclinedReason,
		ExpiresAt: wire.Time(e.ExpiresAt), SentAt: wire.Time(r.SentAt), ViewedAt: wire.Time(r.OpenedAt), SignedAt: wire.Time(r.SignedAt),
	}
}

func (e *envelope) statusOf(r recipient) signpace.Status {
	var open signpace.Status
	switch strings.ToLower(r.Status) {
	case "signed", "completed":
		return signpace.StatusCompleted
	case "declined":
		return signpace.StatusDeclined
	case "created":
		open = signpace.StatusQueued
	case "sent", "autoresponded", "faxpending":
		open = signpace.StatusPending
	case "delivered":
		open = signpace.StatusViewed
	default:
		return signpace.StatusUnknown
	}
	// Docusign leaves a recipient's status as it was when the envelope is voided.
	if whole := e.status(); whole == signpace.StatusDraft || whole == signpace.StatusCancelled || whole == signpace.StatusExpired {
		return whole
	}
	return open
}

func (r recipient) mail() signpace.MailStatus {
	switch status := strings.ToLower(r.Status); {
	case r.ClientUserID != "" && r.StartURL == "":
		return signpace.MailNone
	case status == "autoresponded":
		return signpace.MailBounced
	case status == "created":
		return signpace.MailNotSent
	case r.SentAt != "":
		return signpace.MailSent
	}
	return signpace.MailUnknown
}
