package letssign

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// tolerance is how far a delivery's signed time may be from ours.
const tolerance = 5 * time.Minute

// VerifyWebhook implements [signpace.WebhookVerifier]. The vendor's description of
// the signed string is not known. It is inferred, from the header's form, to be the
// time, a dot and the body.
func (*provider) VerifyWebhook(header http.Header, body []byte, secrets []string) (*signpace.WebhookEvent, error) {
	signedAt, err := checkSignature(header.Get("X-LetsSign-Signature"), body, secrets)
	if err != nil {
		return nil, err
	}
	// Only the body is signed, so the event's headers are not read.
	var delivery wire.Kept[struct {
		Event      string `json:"event"`
		EventID    string `json:"event_id"`
		RequestID  string `json:"request_id"`
		DocumentID string `json:"document_id"`
		SealedAt   string `json:"tsa_signed_at"`
	}]
	if err := json.Unmarshal(body, &delivery); err != nil {
		return nil, wire.BadWebhook(err)
	}
	d := delivery.Value
	event := &signpace.WebhookEvent{Type: webhookType(d.Event), RawType: d.Event, EnvelopeID: d.DocumentID, Raw: delivery.Raw}
	event.At = cmp.Or(wire.Time(d.SealedAt), signedAt)
	perSigner := strings.HasPrefix(d.Event, "signing_request.")
	if perSigner {
		event.RecipientID = d.RequestID
	}
	who := event.RecipientID
	if who == "" && (perSigner || d.DocumentID == "") {
		who = d.EventID // the bodies of most events are not documented, and may lack the ids
	}
	event.ID = wire.EventID(event, who)
	return event, nil
}

// checkSignature returns the time that the vendor signed.
func checkSignature(header string, body []byte, secrets []string) (time.Time, error) {
	var stamp string
	var signatures [][]byte
	for element := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(element), "="); name {
		case "t":
			stamp = value
		case "v1":
			if signature, err := hex.DecodeString(value); err == nil {
				signatures = append(signatures, signature)
			}
		}
	}
	signed := slices.ContainsFunc(secrets, func(secret string) bool {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(stamp + "."))
		mac.Write(body)
		want := mac.Sum(nil)
		return slices.ContainsFunc(signatures, func(got []byte) bool { return hmac.Equal(got, want) })
	})
	if !signed {
		return time.Time{}, wire.Forged("X-LetsSign-Signature is missing or matches no secret")
	}
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > tolerance {
		return time.Time{}, wire.Forged(fmt.Sprintf("the signature's time is more than %s from this machine's", tolerance))
	}
	return time.Unix(seconds, 0).UTC(), nil
}

func webhookType(event string) signpace.WebhookType {
	switch event {
	case "signing_request.sent":
		return signpace.WebhookSent
	case "signing_request.viewed":
		return signpace.WebhookViewed
	case "signing_request.signed":
		return signpace.WebhookSigned
	case "signing_request.declined":
		return signpace.WebhookDeclined
	case "signing_request.expired":
		return signpace.WebhookExpired
	case "document.completed":
		return signpace.WebhookCompleted
	}
	return signpace.WebhookUnknown
}
