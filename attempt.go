package signpace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/httpx/roundtrip"
	"github.com/signpace/signpace/internal/pace/limitheader"
)

// attempt is the last layer. It sends the request once, and decides what the outcome means.
func (p *pipeline) attempt(ctx context.Context, req request) result {
	sent := time.Now()
	trip := roundtrip.Do(ctx, p.transport, roundtrip.Request{
		HTTP: req.credential.addTo(req.http), Body: req.body, Timeout: p.timeout, Write: !req.ReadOnly, Keyed: req.Keyed,
	})
	var res result
	if trip.Err != nil {
		res = judgeFailure(req, trip)
	} else {
		res = p.judgeResponse(req, trip.Response, sent)
	}
	res.attempts, res.effect = 1, effectOf(trip, res.err)
	return res
}

// addTo returns a copy of req that has the credential.
func (c credential) addTo(req *http.Request) *http.Request {
	if c.header == "" {
		return req
	}
	authorized := *req
	authorized.Header = maps.Clone(req.Header)
	authorized.Header[c.header] = []string{c.prefix + c.onWire()}
	return &authorized
}

// effectOf decides what an attempt did on the server. failure is nil for a success.
func effectOf(trip roundtrip.Result, failure *Error) effect {
	switch {
	case failure == nil:
		return ran
	case trip.Unsent:
		return notSent
	case trip.Resent:
		return mayHaveRun
	case failure.StatusCode == http.StatusFound, failure.StatusCode == http.StatusSeeOther:
		return mayHaveRun // servers send these two after the work, to point at its result
	case failure.StatusCode/100 == 3:
		return notRun
	case failure.Kind == nil, errors.Is(failure.Kind, ErrIdempotencyInProgress):
		return mayHaveRun
	}
	return notRun
}

// judgeFailure handles an attempt that got no response.
func judgeFailure(req request, trip roundtrip.Result) result {
	e := &Error{Err: redact.Error(trip.Err, req.credential.secrets()...)}
	if trip.BadBody {
		e.Kind = ErrInvalidRequest
	}
	return result{err: e, transient: !trip.BadBody && !roundtrip.Untrusted(trip.Err)}
}

// judgeResponse decides what a response means, by its status, its headers and a small body.
func (p *pipeline) judgeResponse(req request, resp *http.Response, sent time.Time) result {
	res := result{response: resp, answer: p.readAnswer(resp, req.Tier)}
	if resp.StatusCode < http.StatusInternalServerError {
		res.load = req.account.Unavailable.Serve(res.answer.arrived)
	}
	body := p.bodyToJudge(req, resp)
	class := p.askClassifier(req, resp, body)
	if class == ReplyDefault && throttledSuccess(req, resp, body) {
		class = ReplyThrottled
	}
	again := class == ReplyThrottled || class == ReplyRetry
	if resp.StatusCode < http.StatusMultipleChoices && !again {
		return res
	}
	res.err = res.answer.error(nil)
	if resp.StatusCode < http.StatusMultipleChoices && p.readsBodies {
		replybody.Abandon(resp)
	}
	if resp.StatusCode < http.StatusBadRequest && !again {
		res.err.Message = "redirected to " + redact.Location(resp.Header.Get("Location"))
		if !req.ReadOnly {
			res.err.advice = "signpace does not follow the redirect of a write: correct the base URL or the path"
		}
		return res
	}

	verdict := p.verdictOn(resp, body, class)
	e, secrets := res.err, req.credential.secrets()
	e.Code, e.Message = redact.Text(verdict.Code, secrets...), redact.Text(verdict.Message, secrets...)
	e.Kind = kindOf(verdict, res.answer, req.Keyed)
	wait := res.answer.RetryAfter
	if refused(e) {
		wait = cmp.Or(wait, verdict.RetryAfter, res.answer.resetHint(errors.Is(e.Kind, ErrQuotaExceeded), verdict.Bucket != ""))
		res.bucket, res.perID = cmp.Or(verdict.Bucket, res.answer.RetryName), verdict.PerID
	}
	if wait > 0 {
		e.RetryAt = res.answer.arrived.Add(wait)
	}
	serverFault := e.Kind == nil && resp.StatusCode != http.StatusNotImplemented
	if serverFault && resp.StatusCode == http.StatusServiceUnavailable && class != ReplyFinal {
		judgeUnavailable(req, &res, body, sent)
	}
	res.repeatable = res.repeatable || class == ReplyRetry
	res.transient = again || class != ReplyFinal && (serverFault || refused(e) || errors.Is(e.Kind, ErrIdempotencyInProgress))
	return res
}

// readAnswer gives the plain limit headers the name of the request's tier, if it has one.
func (p *pipeline) readAnswer(resp *http.Response, tier string) answer {
	a := answer{status: resp.StatusCode, header: resp.Header, arrived: time.Now(), requestIDHeader: p.requestIDHeader}
	a.Report = limitheader.Parse(resp.Header, a.arrived, p.headers, nil)
	for i, o := range a.Limits {
		a.Limits[i].Name, a.Limits[i].Tier = cmp.Or(o.Name, tier), o.Name == "" && tier != ""
		if p.exactReset {
			a.Limits[i].Reset = o.Reset.Exact()
		}
	}
	return a
}
