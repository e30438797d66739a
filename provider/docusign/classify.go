package docusign

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/provider/internal/wire"
)

// statusDropped is Docusign's own status for a connection that it has blocked or dropped.
const statusDropped = 444

type problem struct {
	Code    wire.Text `json:"errorCode"`
	Message wire.Text `json:"message"`
}

// Classify goes by the error code, because Docusign answers 400 for most failures, limits included.
func (*provider) Classify(resp *http.Response, body []byte) signpace.Verdict {
	var p problem
	_ = json.Unmarshal(body, &p) // any other body leaves the verdict to the status
	v := p.verdict(serverTime(resp))
	switch {
	case v.Kind == nil && resp.StatusCode == statusDropped:
		v.Kind = signpace.ErrOutcomeUnknown
	case v.Bucket == hourlyBucket && resp.Header.Get("X-RateLimit-Reset") != "" && resp.Header.Get("X-RateLimit-Remaining") == "0":
		v.RetryAfter = 0 // the header says when
	}
	return v
}

func serverTime(resp *http.Response) time.Time {
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return date
}

func (p problem) verdict(now time.Time) signpace.Verdict {
	v := signpace.Verdict{Kind: signpace.ErrRateLimited, Code: string(p.Code), Message: string(p.Message)}
	switch code := strings.ToUpper(v.Code); code {
	case "HOURLY_APIINVOCATION_LIMIT_EXCEEDED":
		v.Bucket, v.RetryAfter = hourlyBucket, hourlyWait(now)
	case "BURST_APIINVOCATION_LIMIT_EXCEEDED":
		v.Bucket, v.RetryAfter = burstBucket, burstWindow
	case "HOURLY_ENVELOPE_POLLING_LIMIT_EXCEEDED", "HOURLY_APIINVOCATION_ENVELOPE_LIMIT_EXCEEDED":
		v.PerID, v.RetryAfter = true, hourlyWait(now)
	case "BURST_ENVELOPE_POLLING_LIMIT_EXCEEDED", "BURST_APIINVOCATION_ENVELOPE_LIMIT_EXCEEDED", "API_REQUEST_IS_THROTTLED":
		v.PerID, v.RetryAfter = true, burstWindow
	case "ENVELOPE_ALLOWANCE_EXCEEDED", "ENVELOPE_SEND_LIMIT_EXCEEDED":
		v.Kind, v.Bucket = signpace.ErrQuotaExceeded, envelopesBucket
	default:
		v.Kind = kindOf(code)
	}
	return v
}

// hourlyWait returns how long an hourly refusal lasts. One in the hour's first minute is probably about
// the hour before, since clocks differ. Waiting for the next hour would then waste this one.
func hourlyWait(now time.Time) time.Duration {
	elapsed := now.Sub(now.Truncate(time.Hour))
	if elapsed < time.Minute {
		return time.Minute
	}
	return time.Hour - elapsed
}

// kindOf takes an error code in upper case. It returns nil for one that it does not know.
func kindOf(code string) error {
	switch code {
	case "USER_AUTHENTICATION_FAILED", "AUTHORIZATION_INVALID_TOKEN", "PARTNER_AUTHENTICATION_FAILED",
		"USER_LACKS_PERMISSIONS", "ACCOUNT_LACKS_PERMISSIONS", "USER_LACKS_MEMBERSHIP", "USER_DOES_NOT_BELONG_TO_SPECIFIED_ACCOUNT",
		"ACCOUNT_NOT_AUTHORIZED_FOR_ENVELOPE", "USER_NOT_ENVELOPE_SENDER_OR_RECIPIENT", "PLAN_ITEM_NOT_ENABLED":
		return signpace.ErrUnauthorized
	case "ENVELOPE_DOES_NOT_EXIST", "DOCUMENT_DOES_NOT_EXIST", "RESOURCE_NOT_FOUND", "TEMPLATE_ID_INVALID":
		return signpace.ErrNotFound
	case "EDIT_LOCK_NOT_LOCK_OWNER": // someone is editing the envelope
		return signpace.ErrNotReady
	case "ENVELOPE_INVALID_STATUS", "ENVELOPE_CANNOT_VOID_INVALID_STATE", "RECIPIENT_NOT_IN_SEQUENCE", "RECIPIENT_UPDATE_FAILED",
		"INVALID_REQUEST_PARAMETER", "INVALID_EMAIL_ADDRESS_FOR_RECIPIENT", "INVALID_RECIPIENT_ID", "UNKNOWN_ENVELOPE_RECIPIENT",
		"UNABLE_TO_LOAD_DOCUMENT", "UNSUPPORTED_PDF_CONTENT", "ONESIGNALLSIGN_NOT_SATISFIED", "ENVELOPE_IS_INCOMPLETE",
		"ENVELOPE_HAS_DUPLICATE_RECIPIENTS", "TAB_OUT_OF_BOUNDS", "TAB_REFERS_TO_MISSING_DOCUMENT", "TAB_PAGENUMBER_IS_NOT_IN_DOCUMENT":
		return signpace.ErrInvalidRequest
	case "UNSPECIFIED_ERROR":
		return signpace.ErrOutcomeUnknown
	}
	return nil
}

// hiddenFailure returns the first failure that the body of a 200 or 201 reports, or nil.
func hiddenFailure(body json.RawMessage) error {
	var tree any
	_ = json.Unmarshal(body, &tree) // it has been decoded once already
	p, found := findProblem(tree)
	if !found {
		return nil
	}
	v := p.verdict(time.Now())
	e := &signpace.Error{Kind: v.Kind, Code: redact.Text(v.Code), Message: redact.Text(v.Message)}
	switch {
	case errors.Is(v.Kind, signpace.ErrOutcomeUnknown):
		e.Kind, e.OutcomeUnknown = nil, true
	case v.Kind == nil:
		e.Kind = signpace.ErrInvalidRequest
	case v.RetryAfter > 0:
		e.RetryAt = time.Now().Add(v.RetryAfter)
	}
	return e
}

// findProblem searches at any depth, since each item of a write has its own errorDetails.
func findProblem(node any) (p problem, found bool) {
	children, _ := node.([]any)
	if object, isObject := node.(wire.Object); isObject {
		code, _ := object["errorCode"].(string)
		message, _ := object["message"].(string)
		if code != "" && !strings.EqualFold(code, "SUCCESS") {
			return problem{wire.Text(code), wire.Text(message)}, true
		}
		for _, name := range slices.Sorted(maps.Keys(object)) {
			children = append(children, object[name])
		}
	}
	for _, child := range children {
		if p, found = findProblem(child); found {
			break
		}
	}
	return p, found
}
