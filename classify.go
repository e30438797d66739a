package signpace

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/pace/throttle"
)

// ReplyClass is what a [WithClassifier] function makes of a reply.
type ReplyClass int

// The classes of reply.
const (
	// ReplyDefault leaves the reply to signpace.
	ReplyDefault ReplyClass = iota
	// ReplyThrottled says that the server turned the request away over a limit, and that nothing
	// ran. As after a 429, the pacer slows down and any request is sent again.
	ReplyThrottled
	// ReplyRetry says that the request failed and is safe to repeat, even if it is a write that may
	// have run. It is sent again after Retry-After or a backoff.
	ReplyRetry
	// ReplyFinal ends the call with this reply. A 200 is then a success, whatever its body says.
	ReplyFinal
)

// WithClassifier lets classify decide what a reply means, ahead of the provider and of signpace's own
// rules. It sees every reply under a [Transport] and to [Client.Do]. It does not see those of the typed
// calls, where a wrong answer could mail a signer twice. [RetryPolicy] still bounds the retries.
//
// resp.Request is set, and resp.Body is empty. body is the reply's body, decompressed. It is nil for a
// stream, and may be nil for a body that is over 8 KiB or slow to arrive. classify must not modify
// either argument, and must be safe for concurrent use.
func WithClassifier(classify func(resp *http.Response, body []byte) ReplyClass) Option {
	return func(c *config) error {
		if classify == nil {
			return errors.New("WithClassifier: the function is nil")
		}
		c.classifier = classify
		return nil
	}
}

// How long a Transport waits for a body after its headers. A refusal is written in one piece, so these
// cover only the network and the scheduler. A success may be a stream whose first bytes are far off.
const (
	successPatience = 20 * time.Millisecond
	errorPatience   = 250 * time.Millisecond
)

// bodyToJudge returns as much of the body as may change what resp means. A success keeps its body,
// and so does every reply under a Transport.
func (p *pipeline) bodyToJudge(req request, resp *http.Response) []byte {
	failed := resp.StatusCode >= http.StatusMultipleChoices
	if failed && p.readsBodies {
		return replybody.Error(resp)
	}
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	if !req.untyped || resp.StatusCode < http.StatusOK || isStream(mediaType) {
		return nil
	}
	patience := successPatience
	if failed {
		patience = errorPatience
	} else if p.readsBodies {
		patience = 0 // the call waits for the body anyway
	}
	switch {
	case p.classifier != nil, wordsCount(resp.StatusCode), resp.StatusCode == http.StatusServiceUnavailable:
		return replybody.Peek(resp, patience, nil)
	case resp.StatusCode == http.StatusOK && strings.HasSuffix(mediaType, "json"):
		return replybody.Peek(resp, patience, throttle.RuledOut)
	}
	return nil
}

func isStream(mediaType string) bool {
	for _, mark := range [...]string{"event-stream", "ndjson", "jsonl", "json-seq", "stream+json", "grpc", "multipart/"} {
		if strings.Contains(mediaType, mark) {
			return true
		}
	}
	return false
}

// wordsCount reports whether a status says that nothing ran but not why: a 400, a 403, or a 4xx of
// the server's own invention.
func wordsCount(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusForbidden || status/100 == 4 && http.StatusText(status) == ""
}

// askClassifier returns the user's class for resp.
func (p *pipeline) askClassifier(req request, resp *http.Response, body []byte) ReplyClass {
	if p.classifier == nil || !req.untyped {
		return ReplyDefault
	}
	shown := *resp
	shown.Body = http.NoBody
	return p.classifier(&shown, body)
}

// verdictOn asks the user's class first, then the provider, and then the reply's words.
func (p *pipeline) verdictOn(resp *http.Response, body []byte, class ReplyClass) Verdict {
	var verdict Verdict
	if resp.StatusCode >= http.StatusBadRequest {
		verdict = p.classify(resp, body)
	}
	switch {
	case class == ReplyThrottled:
		verdict.Kind = ErrRateLimited
	case class == ReplyRetry && resp.StatusCode < http.StatusBadRequest:
		verdict.Kind = ErrOutcomeUnknown
	case class == ReplyDefault && verdict.Kind == nil && wordsCount(resp.StatusCode) && throttle.InError(resp, body):
		verdict.Kind = ErrRateLimited
	}
	return verdict
}

// throttledSuccess reports whether a 200 is a throttle. It leaves a write that the server had begun to
// execute to the caller, since a part of it may have run.
func throttledSuccess(req request, resp *http.Response, body []byte) bool {
	if resp.StatusCode != http.StatusOK {
		return false
	}
	throttled, begun := throttle.InSuccess(body)
	return throttled && (!begun || req.ReadOnly || req.Keyed)
}

// judgeUnavailable decides whether a 503 slows the pacer. Unlike a 429, it does not prove that nothing ran.
func judgeUnavailable(req request, res *result, body []byte, sent time.Time) {
	wait := res.answer.RetryAfter
	stated := wait > 0 || throttle.InError(res.response, body)
	res.load = req.account.Unavailable.Refuse(sent, res.answer.arrived, stated, wait)
	res.err.byLimiter = res.load.Limiter
	// HTTP defines these two as safe to repeat, but a vendor's own PUT may mail a signer.
	idempotent := req.http.Method == http.MethodPut || req.http.Method == http.MethodDelete
	res.repeatable = stated && idempotent && req.untyped
}
