package signpace

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/text/plaintext"
)

// The kinds of failure, for [errors.Is]. An operation or a parameter that the
// vendor lacks matches [errors.ErrUnsupported].
var (
	// ErrRateLimited is the vendor's ordinary limit, which stayed spent for longer than the call could wait.
	ErrRateLimited = errors.New("rate limited")
	// ErrQuotaExceeded is a spent allowance for an hour, a day or a month.
	ErrQuotaExceeded = errors.New("quota exceeded")
	// ErrIdempotencyInProgress is an earlier request with the same key that is
	// still running. It comes with ErrOutcomeUnknown.
	ErrIdempotencyInProgress = errors.New("a request with this idempotency key is still running")
	// ErrIdempotencyConflict is a key that was used before, for other content.
	ErrIdempotencyConflict = errors.New("idempotency key already used for other content")
	// ErrOutcomeUnknown is a write that may or may not have been carried out. It
	// can come with any other kind, so test for it first.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrUnauthorized is a key that is wrong, expired or not allowed the call, or
	// a webhook that fails its check.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrNotFound is an id or a path that the vendor does not know.
	ErrNotFound = errors.New("not found")
	// ErrInvalidRequest is a call that signpace or the vendor turned down as it stands.
	ErrInvalidRequest = errors.New("invalid request")
	// ErrNotReady is a download from an envelope that is not completed, or a call on one that
	// the vendor is still preparing.
	ErrNotReady = errors.New("not ready")
	// ErrStuck ends a wait for an envelope that is unlikely ever to complete.
	ErrStuck = errors.New("the envelope is stuck")
	// ErrValueDropped is an envelope that was mailed without one of the send's values, because its
	// template was edited just as the request left. It comes with ErrOutcomeUnknown, since only other
	// errors promise that nobody was mailed.
	ErrValueDropped = errors.New("the envelope was sent without a value")
	// ErrShuttingDown is a send that [Client.Shutdown] turned away.
	ErrShuttingDown = errors.New("the client is shutting down")
	// ErrIncompleteList ends a list that has missed items, because it changed while it was read
	// or the vendor cut it short.
	ErrIncompleteList = errors.New("incomplete list")
)

// Error is a failed call. Fields that do not apply are zero. Its text holds no
// key, request's query string or signing link.
type Error struct {
	// Kind is [errors.ErrUnsupported] or one of the Err values, but never
	// ErrOutcomeUnknown. It is nil for a fault of the server or the network.
	Kind error
	// OutcomeUnknown makes the error match [ErrOutcomeUnknown] too.
	OutcomeUnknown bool

	Request  string // the method and the path, without the query
	Attempts int    // of that request; zero if it never left
	Field    string // the parameter at fault, such as "Signers[2].Email"

	// From the last reply.
	StatusCode int
	Code       string // the vendor's
	Message    string
	RequestID  string
	RateLimits []RateLimit

	// RetryAt is when to come back. For a call that could not have its turn in time, it is an
	// appointment: after the calls that are waiting, and those turned away before it. See [NextStep].
	RetryAt        time.Time
	IdempotencyKey string // to repeat the call with
	EnvelopeID     string // if the call got as far as making one

	Unread []string // the ids that [EnvelopeService.GetMany] did not read

	Err error // the cause, such as the context's error

	advice    string
	byLimiter bool // a 503 that came while other calls were being served
	keyGiven  bool // the caller chose IdempotencyKey, so repeating the call as it is is safe
}

// Error says on one line what failed, and what to do about it.
func (e *Error) Error() string {
	var head []string
	for _, part := range []string{"signpace", e.Request, e.kindText(), e.Field, e.Message} {
		if part != "" {
			head = append(head, part)
		}
	}
	if e.Err != nil {
		head = append(head, redact.Cause(e.Err))
	}
	text := strings.Join(head, ": ")
	if facts := e.facts(); len(facts) > 0 {
		text += " (" + strings.Join(facts, ", ") + ")"
	}
	for _, advice := range []string{e.advice, e.whatToDo()} {
		if advice != "" {
			text += "; " + advice
		}
	}
	return plaintext.Line(text)
}

func (e *Error) kindText() string {
	switch {
	case e.Kind != nil && e.OutcomeUnknown:
		return ErrOutcomeUnknown.Error() + ": " + e.Kind.Error()
	case e.Kind != nil:
		return e.Kind.Error()
	case e.OutcomeUnknown:
		return ErrOutcomeUnknown.Error()
	}
	return "failed"
}

func (e *Error) facts() []string {
	var facts []string
	if e.StatusCode != 0 {
		facts = append(facts, fmt.Sprint("status ", e.StatusCode))
	}
	for _, f := range [][2]string{{"code ", e.Code}, {"request ", e.RequestID}, {"envelope ", e.EnvelopeID}} {
		if f[1] != "" {
			facts = append(facts, f[0]+f[1])
		}
	}
	if len(e.Unread) > 0 {
		facts = append(facts, fmt.Sprintf("%d ids not read, from %q on", len(e.Unread), redact.Clip(e.Unread[0])))
	}
	if e.Attempts > 1 {
		facts = append(facts, fmt.Sprint(e.Attempts, " attempts"))
	} else if e.Attempts == 0 && e.Request != "" && !e.OutcomeUnknown {
		facts = append(facts, "nothing was sent")
	}
	return facts
}

func (e *Error) whatToDo() string {
	when := "later"
	if !e.RetryAt.IsZero() {
		when = "after " + e.RetryAt.Add(time.Second-1).UTC().Format(time.RFC3339)
	}
	switch {
	case errors.Is(e.Kind, ErrValueDropped):
		return "cancel the envelope, and send again with a new key"
	case e.OutcomeUnknown && e.IdempotencyKey != "":
		return "it may have gone through: repeat the call " + when + " with the error's IdempotencyKey, never with a new one"
	case e.OutcomeUnknown:
		return "it may have gone through: check with the vendor before you repeat it"
	case errors.Is(e.Kind, ErrQuotaExceeded):
		return "try again " + when + ", or raise the plan's allowance"
	case errors.Is(e.Kind, ErrIdempotencyConflict):
		return "repeat the first call exactly, or use a new key for new content"
	case errors.Is(e.Kind, ErrUnauthorized) && e.StatusCode != 0:
		return "check the API key"
	case errors.Is(e.Kind, ErrNotReady):
		return "try again when the envelope is ready; only a completed one can be downloaded"
	case errors.Is(e.Kind, ErrRateLimited), e.Kind == nil && e.StatusCode >= 400:
		return "try again " + when
	}
	return ""
}

// Is matches the error's kind, and [ErrOutcomeUnknown] where that holds.
func (e *Error) Is(target error) bool {
	return e.Kind != nil && errors.Is(e.Kind, target) || e.OutcomeUnknown && target == ErrOutcomeUnknown
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether the cause is a timeout, as [net.Error] does.
func (e *Error) Timeout() bool {
	cause, ok := errors.AsType[net.Error](e.Err)
	return ok && cause.Timeout()
}

// LogValue logs the error's text, with the fields that are worth searching by.
func (e *Error) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("text", e.Error()),
		slog.String("kind", e.kindText()),
		slog.Int("status", e.StatusCode),
		slog.String("code", e.Code),
		slog.String("request_id", e.RequestID),
	)
}

// error starts the Error for a call that ends with this answer. cause may be nil.
func (a answer) error(cause error) *Error {
	return &Error{StatusCode: a.status, RequestID: a.requestID(), RateLimits: a.rateLimits(), Err: cause}
}

func (a answer) requestID() string {
	return plaintext.Line(redact.Clip(cmp.Or(a.header.Get(a.requestIDHeader), a.header.Get("X-Request-Id"), a.header.Get("Request-Id"))))
}

// kindOf decides the Kind of an error reply: by the provider's verdict, or else by the
// status. It returns nil for a fault of the server, after which the request may have run.
func kindOf(v Verdict, a answer, keyed bool) error {
	switch {
	case errors.Is(v.Kind, ErrOutcomeUnknown):
		return nil
	case v.Kind != nil:
		return v.Kind
	case a.status == http.StatusTooManyRequests, a.status == http.StatusForbidden && a.throttled():
		return ErrRateLimited
	case a.status == http.StatusRequestTimeout:
		return nil
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return ErrUnauthorized
	case a.status == http.StatusNotFound, a.status == http.StatusGone:
		return ErrNotFound
	case a.status == http.StatusConflict && keyed && v.Code == "" && a.RetryAfter > 0:
		return ErrIdempotencyInProgress
	case a.status < http.StatusInternalServerError:
		return ErrInvalidRequest
	}
	return nil
}

// refused reports whether e, which may be nil, is about a rate limit or a quota.
func refused(e *Error) bool {
	return e != nil && (errors.Is(e.Kind, ErrRateLimited) || errors.Is(e.Kind, ErrQuotaExceeded))
}

// stoppedBy records why no further attempt was made, after the last attempt's own cause.
func (e *Error) stoppedBy(reason error) {
	if e.Err != nil && !errors.Is(e.Err, reason) {
		reason = fmt.Errorf("%w, then %w", e.Err, reason)
	}
	e.Err = reason
}

// asError returns err as an *Error that the caller may modify. It copies, since a provider
// may return the same *Error from several calls.
func asError(err error) *Error {
	e := &Error{Err: err}
	inner, ok := errors.AsType[*Error](err)
	if ok {
		*e = *inner
	}
	// A provider may have wrapped one of the Err values around it, and that kind wins.
	e.OutcomeUnknown = errors.Is(err, ErrOutcomeUnknown)
	for _, kind := range []error{
		ErrRateLimited, ErrQuotaExceeded, ErrIdempotencyInProgress, ErrIdempotencyConflict, ErrUnauthorized,
		ErrNotFound, ErrInvalidRequest, ErrNotReady, ErrIncompleteList, ErrShuttingDown, ErrStuck, ErrValueDropped, errors.ErrUnsupported,
	} {
		if errors.Is(err, kind) && (!ok || !errors.Is(inner, kind)) {
			e.Kind = kind
		}
	}
	return e
}

func invalid(field, format string, args ...any) *Error {
	return &Error{Kind: ErrInvalidRequest, Field: field, Message: fmt.Sprintf(format, args...)}
}
