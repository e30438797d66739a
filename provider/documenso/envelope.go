package documenso

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// envelope covers the full form, the list form and the reply to distribute.
type envelope struct {
	ID         string      `json:"id"`
	Type       string      `json:"type"`
	ExternalID string      `json:"externalId"`
	Title      string      `json:"title"`
	Status     string      `json:"status"`
	CreatedAt  string      `json:"createdAt"`
	DeletedAt  string      `json:"deletedAt"`
	Recipients []recipient `json:"recipients"`
	Fields     []field     `json:"fields"`
	Items      []item      `json:"envelopeItems"`
	Meta       struct {
		SigningOrder string `json:"signingOrder"`
	} `json:"documentMeta"`
}

type recipient struct {
	ID            int    `json:"id"`
	Email         string `json:"email"`
	Name          string `json:"name"`
	Role          string `json:"role"`
	SigningOrder  int    `json:"signingOrder"`
	ReadStatus    string `json:"readStatus"`
	SigningStatus string `json:"signingStatus"`
	SendStatus    string `json:"sendStatus"`
	SignedAt      string `json:"signedAt"`
	ExpiresAt     string `json:"expiresAt"`
	LapseNotedAt  string `json:"expirationNotifiedAt"`
	SigningURL    string `json:"signingUrl"`
}

type field struct {
	ID          int    `json:"id"`
	RecipientID int    `json:"recipientId"`
	Type        string `json:"type"`
	Meta        struct {
		Label string `json:"label"`
	} `json:"fieldMeta"`
}

type item struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Order int    `json:"order"`
}

// sort restores the order of creation, which replies do not keep.
func (e *envelope) sort() {
	slices.SortFunc(e.Recipients, func(a, b recipient) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortStableFunc(e.Items, func(a, b item) int { return cmp.Compare(a.Order, b.Order) })
}

func (e *envelope) draft() bool { return e.Status == "DRAFT" }

func toEnvelope(reply wire.Kept[envelope]) *signpace.Envelope {
	e := reply.Value
	e.sort()
	key, _ := parseExternalID(e.ExternalID)
	env := &signpace.Envelope{
		ID: e.ID, Title: e.Title, Status: toStatus(e.Status), RawStatus: e.Status, IdempotencyKey: key,
		CreatedAt: wire.Time(e.CreatedAt), Deleted: e.DeletedAt != "", Raw: reply.Raw,
	}
	for _, it := range e.Items {
		env.Files = append(env.Files, signpace.EnvelopeFile{ID: it.ID, Name: it.Title})
	}
	for _, r := range e.Recipients {
		status := e.statusOf(r)
		env.Recipients = append(env.Recipients, signpace.Recipient{
			ID: strconv.Itoa(r.ID), Email: r.Email, Name: r.Name, Role: r.Role, CC: r.Role == "CC", Order: r.SigningOrder,
			Status: status, RawStatus: r.SigningStatus, Mail: r.mail(), ExpiresAt: wire.Time(r.ExpiresAt), SigningURL: r.SigningURL,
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

func (e *envelope) statusOf(r recipient) signpace.Status {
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
	case e.queued(r):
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

// queued follows the server, which invites by number, those without one last, and then
// by id. Lists don't give the signing order, so there only rising numbers count.
func (e *envelope) queued(r recipient) bool {
	turn := func(r recipient) int { return cmp.Or(r.SigningOrder, math.MaxInt) }
	return e.Meta.SigningOrder != parallel && r.SendStatus != "SENT" && slices.ContainsFunc(e.Recipients, func(other recipient) bool {
		before := other.SigningOrder > 0 && other.SigningOrder < r.SigningOrder
		if e.Meta.SigningOrder == sequential {
			before = cmp.Or(cmp.Compare(turn(other), turn(r)), cmp.Compare(other.ID, r.ID)) < 0
		}
		return before && other.Role != "CC" && other.SigningStatus != "SIGNED"
	})
}

func (r recipient) expired() bool {
	at := wire.Time(r.ExpiresAt)
	return !at.IsZero() && !at.After(time.Now())
}

func (r recipient) mail() signpace.MailStatus {
	switch {
	case r.Role == "CC": // marked SENT from creation, whatever happens
		return signpace.MailUnknown
	case r.SendStatus == "SENT":
		return signpace.MailSent
	case r.SendStatus == "NOT_SENT":
		return signpace.MailNotSent
	}
	return signpace.MailUnknown
}

// externalIDPrefix starts format 1 of the externalId: "sp:<key>:<fingerprint>".
const externalIDPrefix = "sp:"

func parseExternalID(id string) (key, fingerprint string) {
	rest, ours := strings.CutPrefix(id, externalIDPrefix)
	if i := strings.LastIndexByte(rest, ':'); ours && i > 0 {
		return rest[:i], rest[i+1:]
	}
	return "", ""
}
