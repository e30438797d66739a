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

// Classify reads the common error body: a code and a message, flat or nested
// under "error". Anything else leaves the verdict to the status.
func Classify(body []byte) signpace.Verdict {
	var flat, nested problem
	var text Text
	_ = json.Unmarshal(body, &flat)
	_ = json.Unmarshal(flat.Error, &nested)
	_ = json.Unmarshal(flat.Error, &text)
	code := string(cmp.Or(flat.Code, nested.Code))
	return signpace.Verdict{Kind: kindOf(code), Code: code, Message: string(cmp.Or(flat.Message, nested.Message, text))}
}

func kindOf(code string) error {
	switch code {
	case "rate_limited":
		return signpace.ErrRateLimited
	case "daily-quota-exceeded":
		return signpace.ErrQuotaExceeded
	case "idempotency_in_progress":
		return signpace.ErrIdempotencyInProgress
	case "idempotency_key_reuse", "key_reused":
		return signpace.ErrIdempotencyConflict
	case "not_complete", "not_ready":
		return signpace.ErrNotReady
	}
	return nil
}
