package wire

import "github.com/signpace/signpace"

// EventID is the same for every delivery of an event, whatever else changes in its body.
func EventID(event *signpace.WebhookEvent, who string) string {
	kind := string(event.Type)
	if event.Type == signpace.WebhookUnknown {
		kind = event.RawType
	}
	return kind + ":" + event.EnvelopeID + ":" + who
}

// Forged reports a webhook that fails its check.
func Forged(why string) error {
	return &signpace.Error{Kind: signpace.ErrUnauthorized, Field: "webhook", Message: why}
}

// BadWebhook reports one that passes it, and can't be read.
func BadWebhook(err error) error {
	return &signpace.Error{Kind: signpace.ErrInvalidRequest, Field: "webhook", Err: err}
}
