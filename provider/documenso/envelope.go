package documenso

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// envelope covers the full form, the list form and the reply to distribute.
type envelope struct {
	ID          string      `json:"id"`
	Type        string      `json:"type"`
	ExternalID  string      `json:"externalId"`
	Title       string      `json:"title"`
	Status      string      `json:"status"`
	CreatedAt   string      `json:"createdAt"`
	CompletedAt string      `json:"completedAt"`
	DeletedAt   string      `json:"deletedAt"`
	Recipients  []recipient `json:"recipients"`
	Fields      []field     `json:"fields"`
	Items       []item      `json:"envelopeItems"`
	Meta        meta        `json:"documentMeta"`

	InternalVersion int `json:"internalVersion"`
	AuthOptions     struct {
		GlobalAccessAuth []string `json:"globalAccessAuth"`
	} `json:"authOptions"`
}

type meta struct {
	SigningOrder       string `json:"signingOrder"`
	DistributionMethod string `json:"distributionMethod"`
}

type recipient struct {
	ID              int    `json:"id"`
	Email           string `json:"email"`
	Name            string `json:"name"`
	Role            string `json:"role"`
	SigningOrder    int    `json:"signingOrder"`
	ReadStatus      string `json:"readStatus"`
	SigningStatus   string `json:"signingStatus"`
	SendStatus      string `json:"sendStatus"`
	SignedAt        string `json:"signedAt"`
	ExpiresAt       string `json:"expiresAt"`
	LapseNotedAt    string `json:"expirationNotifiedAt"`
	SigningURL      string `json:"signingUrl"`
	Token           string `json:"token"`
	RejectionReason string `json:"rejectionReason"`
	AuthOptions     struct {
		AccessAuth []string `json:"accessAuth"`
		ActionAuth []string `json:"actionAuth"`
	} `json:"authOptions"`
}

type field struct {
	ID          int                  `json:"id"`
	RecipientID int                  `json:"recipientId"`
	Type        string               `json:"type"`
	Inserted    bool                 `json:"inserted"`   // it has a value
	CustomText  string               `json:"customText"` // the value
	Meta        wire.Kept[fieldMeta] `json:"fieldMeta"`

	ItemID string      `json:"envelopeItemId"`
	Page   int         `json:"page"`
	X      json.Number `json:"positionX"` // a number in requests, and a string in replies
	Y      json.Number `json:"positionY"`
	Width  json.Number `json:"width"`
	Height json.Number `json:"height"`
}

type item struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Order int    `json:"order"`
}

// sort restores the order of creation, which replies do not keep.
func (e *envelope) sort() {
	slices.SortFunc(e.Recipients, func(a, b recipient) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(e.Fields, func(a, b field) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortStableFunc(e.Items, func(a, b item) int { return cmp.Compare(a.Order, b.Order) })
}

func (e *envelope) draft() bool { return e.Status == "DRAFT" }

// noMail is the distribution method of an envelope that is signed in the app.
const noMail = "NONE"

func (e *envelope) inApp() bool { return e.Meta.DistributionMethod == noMail }

func toEnvelope(reply wire.Kept[envelope]) *signpace.Envelope {
	e := reply.Value
	e.sort()
	external, turns := parseExternalID(e.ExternalID), e.turns()
	env := &signpace.Envelope{
		ID: e.ID, Title: e.Title, Status: toStatus(e.Status), RawStatus: e.Status, IdempotencyKey: external.key,
		Reference: external.reference, InApp: e.inApp(), Problem: e.problem(),
		CreatedAt: wire.Time(e.CreatedAt), Deleted: e.DeletedAt != "", Raw: reply.Raw,
	}
	if e.Status == "COMPLETED" { // a cancellation sets the time too
		env.CompletedAt = wire.Time(e.CompletedAt)
	}
	for _, it := range e.Items {
		env.Files = append(env.Files, signpace.EnvelopeFile{ID: it.ID, Name: it.Title})
	}
	for _, r := range e.Recipients {
		status := e.statusOf(r, turns)
		env.Recipients = append(env.Recipients, signpace.Recipient{
			ID: strconv.Itoa(r.ID), Email: r.Email, Name: r.Name, Role: r.Role, CC: r.Role == "CC", Order: r.SigningOrder,
			Status: status, RawStatus: r.SigningStatus, Mail: e.mailOf(r), ExpiresAt: wire.Time(r.ExpiresAt), SigningURL: r.SigningURL,
			SignedAt: r.signedAt(), DeclineReason: r.RejectionReason,
		})
		// The server has no status for expiry, and takes a moment to pass a rejection on.
		if e.Status == "PENDING" && env.Status != signpace.StatusDeclined && (status == signpace.StatusDeclined || status == signpace.StatusExpired) {
			env.Status = status
		}
	}
	return env
}

func toStatus(raw string) signpace.Status {
	switch raw {
	case "DRAFT":
		return signpace.StatusDraft
	case "PENDING":
		return signpace.StatusPending
	case "COMPLETED":
		return signpace.StatusCompleted
	case "REJECTED":
		return signpace.StatusDeclined
	case "CANCELLED":
		return signpace.StatusCancelled
	}
	return signpace.StatusUnknown
}

func (e *envelope) statusOf(r recipient, turns turns) signpace.Status {
	switch {
	case r.SigningStatus == "SIGNED" || r.Role == "CC":
		return signpace.StatusCompleted
	case r.SigningStatus == "REJECTED":
		return signpace.StatusDeclined
	case r.SigningStatus != "NOT_SIGNED" && r.SigningStatus != "":
		return signpace.StatusUnknown
	case e.draft():
		return signpace.StatusDraft
	case e.Status == "CANCELLED" || e.Status == "REJECTED":
		return signpace.StatusCancelled
	case turns.queued(r):
		return signpace.StatusQueued
	case r.expired():
		return signpace.StatusExpired
	case r.ReadStatus == "OPENED":
		return signpace.StatusViewed
	}
	return signpace.StatusPending
}

// The signing orders.
const (
	parallel   = "PARALLEL"
	sequential = "SEQUENTIAL"
)

// turns tells who is queued. It follows the server, which invites by number, those without one last,
// and then by id. Lists don't give the signing order, so there only rising numbers count.
type turns struct {
	order string
	next  recipient // the first who has not signed
}

func (e *envelope) turns() turns {
	t := turns{order: e.Meta.SigningOrder, next: recipient{ID: math.MaxInt}}
	for _, r := range e.Recipients {
		if r.Role != "CC" && r.SigningStatus != "SIGNED" && r.before(t.next) {
			t.next = r
		}
	}
	return t
}

func (r recipient) before(other recipient) bool {
	return cmp.Or(cmp.Compare(cmp.Or(r.SigningOrder, math.MaxInt), cmp.Or(other.SigningOrder, math.MaxInt)), cmp.Compare(r.ID, other.ID)) < 0
}

func (t turns) queued(r recipient) bool {
	switch {
	case t.order == parallel, r.SendStatus == "SENT":
		return false
	case t.order == sequential:
		return t.next.before(r)
	}
	return t.next.SigningOrder > 0 && t.next.SigningOrder < r.SigningOrder
}

// longestSealing is far more than the server needs to seal a PDF after the last signature.
const longestSealing = 15 * time.Minute

// problem notices an envelope that everyone has signed, and that the server fails to seal.
func (e *envelope) problem() string {
	var last string
	for _, r := range e.Recipients {
		if r.Role != "CC" && r.SigningStatus != "SIGNED" {
			return ""
		}
		last = max(last, r.SignedAt)
	}
	if at := wire.Time(last); e.Status != "PENDING" || at.IsZero() || time.Since(at) < longestSealing {
		return ""
	}
	return "everyone has signed, but the server has not sealed the PDF; the likely cause is a field on a page that the PDF lacks, or one that a CC owns"
}

func (r recipient) expired() bool {
	at := wire.Time(r.ExpiresAt)
	return !at.IsZero() && !at.After(time.Now())
}

// signedAt is zero for a rejection, which sets the server's time too.
func (r recipient) signedAt() time.Time {
	if r.SigningStatus != "SIGNED" {
		return time.Time{}
	}
	return wire.Time(r.SignedAt)
}

func (e *envelope) mailOf(r recipient) signpace.MailStatus {
	switch {
	case r.Role == "CC": // marked SENT from creation, whatever happens
		return signpace.MailUnknown
	case e.inApp():
		return signpace.MailNone
	case r.SendStatus == "SENT":
		return signpace.MailSent
	case r.SendStatus == "NOT_SENT":
		return signpace.MailNotSent
	}
	return signpace.MailUnknown
}
