package dropboxsign

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// The vendor says of a request that it turns away for maintenance, as of a 429, that it did not run
// and can be repeated. It does not say when.
const (
	maintenance      = "maintenance"
	maintenancePause = 15 * time.Second
)

func (p *provider) Classify(resp *http.Response, body []byte) signpace.Verdict {
	var reply struct {
		Error struct {
			Name    wire.Text `json:"error_name"`
			Message wire.Text `json:"error_msg"`
			Path    wire.Text `json:"error_path"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &reply) // any other body leaves the verdict to the status
	e := reply.Error
	v := signpace.Verdict{Kind: kindOf(string(e.Name), resp.StatusCode), Code: string(e.Name), Message: string(e.Message)}
	if e.Path != "" {
		v.Message = string(e.Path) + ": " + v.Message
	}
	switch {
	case e.Name == maintenance:
		v.RetryAfter = maintenancePause
	case errors.Is(v.Kind, signpace.ErrRateLimited):
		v.Bucket, v.RetryAfter = p.tierOf(resp.Request), refusalTime(resp.Header)
	case errors.Is(v.Kind, signpace.ErrQuotaExceeded):
		v.Bucket = quotaBucket
	case errors.Is(v.Kind, signpace.ErrNotReady) && isSend(resp.Request):
		v.Kind = signpace.ErrOutcomeUnknown // the vendor is working on this send, or on an identical one
	}
	return v
}

// kindOf goes by the status only for a name that it does not know.
func kindOf(name string, status int) error {
	switch name {
	case "bad_request", "invalid_recipient", "invalid_reminder", "method_not_supported",
		"signature_request_cancel_failed", "signature_request_remove_failed", "signature_request_expired":
		return signpace.ErrInvalidRequest
	case "unauthorized", "forbidden":
		return signpace.ErrUnauthorized
	case "payment_required":
		return signpace.ErrQuotaExceeded
	case "not_found", deleted:
		return signpace.ErrNotFound
	case "conflict", "unprocessable_entity":
		return signpace.ErrNotReady
	case "exceeded_rate", maintenance:
		return signpace.ErrRateLimited
	case "unknown", "unavailable":
		return signpace.ErrOutcomeUnknown
	}
	switch status {
	case http.StatusPaymentRequired:
		return signpace.ErrQuotaExceeded
	case http.StatusConflict:
		return signpace.ErrNotReady
	case http.StatusTooManyRequests:
		return signpace.ErrRateLimited
	}
	return nil
}

// refusalTime stands in for Retry-After, which the vendor does not send. Reset can be the current
// second, so the wait is at least the time in which one call comes back.
func refusalTime(h http.Header) time.Duration {
	limit, _ := strconv.Atoi(h.Get("X-Ratelimit-Limit"))
	if limit <= 0 {
		return 0
	}
	wait := time.Minute / time.Duration(limit)
	reset, resetErr := strconv.ParseInt(h.Get("X-Ratelimit-Reset"), 10, 64)
	now, dateErr := http.ParseTime(h.Get("Date"))
	if resetErr != nil || dateErr != nil {
		return wait
	}
	return max(wait, time.Unix(reset, 0).Sub(now))
}

// deleted is the error name for an envelope that was cancelled or removed.
const deleted = "deleted"

func isDeleted(err error) bool {
	e, ok := errors.AsType[*signpace.Error](err)
	return ok && e.Code == deleted
}
