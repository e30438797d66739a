package signpace

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
	"github.com/signpace/signpace/internal/pacer"
)

// This file decides what the end of one attempt means.

func (x *exchange) fail(e *Error, transient bool) {
	x.failure, x.transient = e, transient
	if e.StatusCode != 0 {
		x.answered = e
	}
}

// failInDoubt is for an attempt that the server may have carried out. Only a
// read, or a write that the vendor de-duplicates, can be tried again.
func (x *exchange) failInDoubt(e *Error, transient bool) {
	x.mayHaveRun = x.mayHaveRun || !x.readOnly
	x.fail(e, transient && (x.readOnly || x.keyed))
}

func (x *exchange) failAfterSuccess(err error, transient bool) {
	e := x.replyError()
	e.Err = err
	x.failInDoubt(e, transient)
}

func (x *exchange) replyError() *Error {
	return &Error{StatusCode: x.resp.StatusCode, RequestID: requestID(x.resp.Header), RateLimits: x.rateLimits()}
}

// judgeError handles an attempt that brought no reply.
func (x *exchange) judgeError(err error, trace *writeTrace) pacer.Outcome {
	e := &Error{Err: x.cause(err)}
	switch {
	case errors.Is(err, errFileChanged): // the server never got the whole body
		e.Kind = ErrInvalidRequest
		x.fail(e, false)
	case trace.unsent(err) && !trace.resent():
		x.fail(e, !untrusted(err))
		return pacer.Outcome{Unsent: true}
	default:
		x.failInDoubt(e, true)
	}
	return pacer.Outcome{}
}

// judgeReply reads the headers of any reply, and the body of an error.
func (x *exchange) judgeReply(resp *http.Response, body []byte) pacer.Outcome {
	x.resp, x.arrived = resp, time.Now()
	x.report = limitheader.Parse(resp.Header, x.arrived, x.engine.headers, x.limits[:0])
	if x.engine.exactReset {
		for i := range x.report.Limits {
			x.report.Limits[i].Reset = x.report.Limits[i].Reset.Exact()
		}
	}
	out := pacer.Outcome{Limits: x.report.Limits}
	if resp.StatusCode < http.StatusMultipleChoices || x.api == nil && resp.StatusCode < http.StatusBadRequest {
		out.Succeeded = true
		return out
	}

	e := x.replyError()
	if resp.StatusCode < http.StatusBadRequest {
		e.Message = "redirected to " + placeOf(resp.Header.Get("Location"))
		e.advice = "a write is never redirected: correct the base URL or the path"
		if x.readOnly {
			e.advice = ""
		}
		afterWork := resp.StatusCode == http.StatusFound || resp.StatusCode == http.StatusSeeOther
		x.mayHaveRun = x.mayHaveRun || !x.readOnly && afterWork
		x.fail(e, false)
		return out
	}
	verdict := x.classify(resp, body)
	e.Kind, e.Code, e.Message = verdict.Kind, verdict.Code, verdict.Message
	wait := x.report.RetryAfter
	switch {
	case errors.Is(e.Kind, ErrRateLimited), errors.Is(e.Kind, ErrQuotaExceeded):
		quota := errors.Is(e.Kind, ErrQuotaExceeded)
		wait = cmp.Or(wait, x.resetHint(quota))
		out.Refusal = pacer.Refusal{
			Refused: true, Quota: quota, Bucket: cmp.Or(verdict.Bucket, x.report.RetryName),
			Wait: wait, Backoff: x.engine.policy.backoff(x.attempts),
		}
		x.fail(e, !x.mayHaveRun || x.keyed)
	case errors.Is(e.Kind, ErrIdempotencyInProgress):
		x.failInDoubt(e, true)
	case e.Kind == nil, errors.Is(e.Kind, ErrOutcomeUnknown):
		e.Kind = nil
		x.failInDoubt(e, resp.StatusCode != http.StatusNotImplemented)
	default:
		x.fail(e, false)
	}
	if wait > 0 {
		e.RetryAt = x.arrived.Add(wait)
	}
	return out
}

// classify leaves Kind nil only for a 5xx that may have run.
func (x *exchange) classify(resp *http.Response, body []byte) Verdict {
	var v Verdict
	if x.api != nil {
		v = x.api.classify(resp, body)
		v.Code, v.Message = x.api.redact(v.Code), x.api.redact(v.Message)
	}
	if v.Kind != nil {
		return v
	}
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests:
		v.Kind = ErrRateLimited
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		v.Kind = ErrUnauthorized
	case status == http.StatusNotFound, status == http.StatusGone:
		v.Kind = ErrNotFound
	case status == http.StatusConflict && x.keyed && v.Code == "" && x.report.RetryAfter > 0:
		v.Kind = ErrIdempotencyInProgress
	case status < http.StatusInternalServerError:
		v.Kind = ErrInvalidRequest
	}
	return v
}

// resetHint stands in for a missing Retry-After: the latest reset among the
// spent limits or, for a rate limit where none is spent, the soonest of all.
func (x *exchange) resetHint(quota bool) time.Duration {
	var spent, soonest time.Duration
	endless := false // a long window is spent, and no other limit's reset tells until when
	for _, o := range x.report.Limits {
		in := o.Reset.In + o.Reset.Late
		switch {
		case in == 0 && o.Remaining == 0 && o.Window > pacer.LongWindow:
			endless = true
		case in == 0 || quota && max(o.Window, in) <= pacer.LongWindow:
		case o.Remaining == 0:
			spent = max(spent, in)
		case !quota && in <= x.engine.policy.MaxWait && (soonest == 0 || in < soonest):
			soonest = in
		}
	}
	if endless {
		return spent
	}
	return cmp.Or(spent, soonest)
}
