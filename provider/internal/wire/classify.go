package wire

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/signpace/signpace"
)

// Text decodes a string or a list of strings, and ignores anything else.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	var one string
	var many []string
	if json.Unmarshal(data, &one) == nil {
		*t = Text(one)
	} else if json.Unmarshal(data, &many) == nil {
		*t = Text(strings.Join(many, "; "))
	}
	return nil
}

type problem struct {
	Code    Text            `json:"code"`
	Message Text            `json:"message"`
	Error   json.RawMessage `json:"error"` // a text, or a nested problem
}

// Kinds maps a vendor's error codes to signpace's Err values.
type Kinds map[string]error

// Classify reads the common error body: a code and a message, flat or nested under
// "error". It looks the code up in own, and then among the codes that several vendors
// share. For any other code or body the Kind is nil, so the HTTP status decides.
func Classify(body []byte, own Kinds) signpace.Verdict {
	var flat, nested problem
	var text Text
	_ = json.Unmarshal(body, &flat)
	_ = json.Unmarshal(flat.Error, &nested)
	_ = json.Unmarshal(flat.Error, &text)
	code := string(cmp.Or(flat.Code, nested.Code))
	kind := cmp.Or(own[code], sharedKind(code))
	return signpace.Verdict{Kind: kind, Code: code, Message: string(cmp.Or(flat.Message, nested.Message, text))}
}

func sharedKind(code string) error {
	switch code {
	case "rate_limited":
		return signpace.ErrRateLimited
	case "idempotency_in_progress":
		return signpace.ErrIdempotencyInProgress
	case "idempotency_key_reuse", "key_reused":
		return signpace.ErrIdempotencyConflict
	case "not_ready":
		return signpace.ErrNotReady
	}
	return nil
}
