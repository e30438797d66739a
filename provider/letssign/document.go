package letssign

import (
	"cmp"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// document is the reply to create and to get, which name the ids differently.
type document struct {
	ID         string   `json:"id"`
	DocumentID string   `json:"documentId"`
	Filename   string   `json:"filename"`
	Status     string   `json:"status"`
	CreatedAt  string   `json:"createdAt"`
	Observers  []string `json:"observers"`
	Signers    []struct {
		ID               string `json:"id"`
		SigningRequestID string `json:"signingRequestId"`
		Email            string `json:"email"`
		Role             string `json:"role"`
		Status           string `json:"status"`
		Order            int    `json:"order"`
		ExpiresAt        string `json:"expiresAt"`
		SigningURL       string `json:"signingUrl"`
	} `json:"signers"`
}

func toEnvelope(reply wire.Kept[document]) *signpace.Envelope {
	d := reply.Value
	env := &signpace.Envelope{
		ID: cmp.Or(d.DocumentID, d.ID), Title: d.Filename, Status: toStatus(d.Status), RawStatus: d.Status,
		CreatedAt: wire.Time(d.CreatedAt), Raw: reply.Raw,
	}
	if d.Filename != "" {
		env.Files = []signpace.EnvelopeFile{{ID: env.ID, Name: d.Filename}}
	}
	for _, s := range d.Signers {
		status := toStatus(s.Status)
		env.Recipients = append(env.Recipients, signpace.Recipient{
			ID: cmp.Or(s.SigningRequestID, s.ID), Email: s.Email, Role: s.Role, Order: s.Order,
			Status: status, RawStatus: s.Status, Mail: mailOf(status), ExpiresAt: wire.Time(s.ExpiresAt), SigningURL: s.SigningURL,
		})
	}
	if env.Status == signpace.StatusPending {
		env.Status = rollUp(env.Recipients)
	}
	for _, email := range d.Observers {
		env.Recipients = append(env.Recipients, signpace.Recipient{Email: email, CC: true, Status: signpace.StatusCompleted})
	}
	return env
}

func toStatus(raw string) signpace.Status {
	switch raw {
	case "awaiting_placement":
		return signpace.StatusDraft
	case "pending", "partial":
		return signpace.StatusPending
	case "signed":
		return signpace.StatusCompleted
	case "withdrawn":
		return signpace.StatusCancelled
	case "queued", "viewed", "declined", "expired":
		return signpace.Status(raw)
	}
	return signpace.StatusUnknown
}

// rollUp ends an envelope that can no longer be completed. The vendor's own
// status does so only when all the signers end alike.
func rollUp(signers []signpace.Recipient) signpace.Status {
	for _, end := range []signpace.Status{signpace.StatusDeclined, signpace.StatusCancelled, signpace.StatusExpired} {
		if slices.ContainsFunc(signers, func(r signpace.Recipient) bool { return r.Status == end }) {
			return end
		}
	}
	return signpace.StatusPending
}

// mailOf infers from the signer's status what the vendor does not report.
func mailOf(status signpace.Status) signpace.MailStatus {
	switch status {
	case signpace.StatusQueued:
		return signpace.MailNotSent
	case signpace.StatusPending, signpace.StatusViewed, signpace.StatusCompleted, signpace.StatusDeclined:
		return signpace.MailSent
	default:
		return signpace.MailUnknown
	}
}
