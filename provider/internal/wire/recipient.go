package wire

import (
	"slices"
	"time"

	"github.com/signpace/signpace"
)

// Recipient returns one of env's recipients.
func Recipient(env *signpace.Envelope, id string) (signpace.Recipient, error) {
	i := slices.IndexFunc(env.Recipients, func(r signpace.Recipient) bool { return r.ID == id })
	if i < 0 {
		return signpace.Recipient{}, &signpace.Error{Kind: signpace.ErrNotFound, Field: "recipientID", Message: "the envelope has no such recipient"}
	}
	return env.Recipients[i], nil
}

// AwaitedRecipient is Recipient for one who can sign now.
func AwaitedRecipient(env *signpace.Envelope, id string) (signpace.Recipient, error) {
	r, err := Recipient(env, id)
	switch {
	case err != nil:
		return r, err
	case r.CC:
		return r, Invalid("recipientID", "the recipient gets a copy, and has nothing to sign")
	case r.Status != signpace.StatusPending && r.Status != signpace.StatusViewed:
		return r, Invalid("recipientID", "the recipient can't sign now: their status is %s", r.Status)
	case env.Status.Final() && env.Status != signpace.StatusExpired: // another's link may have lapsed
		return r, Invalid("id", "the envelope is %s", env.Status)
	}
	return r, nil
}

// Link fails if the vendor's reply had no link.
func Link(url string, expiresAt time.Time) (*signpace.SigningLink, error) {
	if url == "" {
		return nil, &signpace.Error{Message: "the reply has no signing link"}
	}
	return &signpace.SigningLink{URL: url, ExpiresAt: expiresAt}, nil
}
