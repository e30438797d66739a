package signpace

import (
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/httpx/roundtrip"
	"github.com/signpace/signpace/internal/httpx/token"
)

// Step is what a queue worker should do with a job.
type Step int

// The steps that [NextStep] returns.
const (
	StepDone   Step = iota // the call succeeded
	StepRetry              // repeat the call at the given time, with the same idempotency key
	StepGiveUp             // repeating the call would fail again, or could mail someone twice
)

// NextStep tells a queue worker what to do after a call that returned err. With StepRetry it
// also returns when: the error's RetryAt, or else a time that suits the failure.
//
// A write in doubt is retried only if the call had [WithIdempotencyKey]. Without it a repeat would
// be a new send, so NextStep gives up, and err still matches [ErrOutcomeUnknown].
//
// A context's error is retried, and so is an error that did not come from signpace.
func NextStep(err error) (Step, time.Time) {
	if err == nil {
		return StepDone, time.Time{}
	}
	e := asError(err)
	wait, passing := e.usualWait()
	switch {
	case !passing, e.OutcomeUnknown && !e.keyGiven:
		return StepGiveUp, time.Time{}
	case !e.RetryAt.IsZero():
		return StepRetry, e.RetryAt
	}
	return StepRetry, time.Now().Add(wait + jitter(wait/2))
}

// usualWait is how long a failure of this kind takes to pass, if it does.
func (e *Error) usualWait() (_ time.Duration, passing bool) {
	if errors.Is(e.Err, ErrLoginRevoked) {
		return 0, false
	}
	if errors.Is(e.Err, token.ErrNoLock) {
		return 15 * time.Second, true
	}
	if login, ok := errors.AsType[*Error](e.Err); ok && errors.Is(e.Kind, ErrUnauthorized) {
		return login.usualWait() // the token source has said why it failed
	}
	_, unreachable := errors.AsType[net.Error](e.Err)
	switch {
	case errors.Is(e.Kind, ErrQuotaExceeded):
		return time.Hour, true
	case errors.Is(e.Kind, ErrNotReady):
		return 15 * time.Minute, true // the shortest interval at which every vendor allows polling
	case errors.Is(e.Kind, ErrShuttingDown):
		return time.Second, true
	case e.Kind == nil && e.misconfigured():
		return 0, false
	case e.Kind == nil, errors.Is(e.Kind, ErrRateLimited), errors.Is(e.Kind, ErrIdempotencyInProgress), errors.Is(e.Kind, ErrIncompleteList):
		return 15 * time.Second, true
	}
	return 15 * time.Second, errors.Is(e.Kind, ErrUnauthorized) && unreachable // the token server is down
}

// misconfigured reports whether the failure comes from a wrong base URL or certificate.
func (e *Error) misconfigured() bool {
	return e.StatusCode/100 == 3 || e.StatusCode == http.StatusNotImplemented || roundtrip.Untrusted(e.Err)
}
