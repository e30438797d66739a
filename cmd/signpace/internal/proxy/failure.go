package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/signpace/signpace"
)

// errorHeader is on every failure that the proxy itself reports, and on no reply of the server.
const errorHeader = headerPrefix + "Error"

// failure is a reply that the proxy gives in place of the server's.
type failure struct {
	status        int
	code, message string
	retryAfter    time.Duration // zero for none
}

func (f failure) write(w http.ResponseWriter) {
	w.Header().Set(errorHeader, f.code)
	if f.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(wholeSeconds(f.retryAfter)))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": f.code, "message": "signpace proxy: " + f.message}) // fails only if the caller has gone
}

func wholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }

func badRequest(err error) failure {
	return failure{http.StatusBadRequest, "bad-request", err.Error(), 0}
}

func queueFull(reason string) failure {
	return failure{http.StatusTooManyRequests, "queue-full", reason + "; nothing was sent", time.Second}
}

func bodyFailure(err error, limits Limits) failure {
	switch {
	case errors.Is(err, errBodyTooLarge):
		return failure{http.StatusRequestEntityTooLarge, "body-too-large", fmt.Sprintf("a body may have %d bytes at most", limits.BodyBytes), 0}
	case errors.Is(err, errNoRoom):
		return queueFull(fmt.Sprintf("the proxy already holds %d bytes of bodies", limits.HeldBytes))
	}
	return badRequest(fmt.Errorf("reading the body: %w", err))
}

// explain makes the reply for a call that got none from the server.
func (p *Proxy) explain(c *call, err error) failure {
	e, ok := errors.AsType[*signpace.Error](err)
	if !ok {
		return failure{http.StatusBadGateway, "no-reply", err.Error(), 0} // a failed upgrade
	}
	outcome := "nothing was sent"
	if e.Attempts > 0 {
		outcome = "the server has not carried it out"
	}
	switch {
	case c.body.tooLarge():
		return bodyFailure(errBodyTooLarge, p.cfg.Limits)
	case e.OutcomeUnknown:
		return failure{http.StatusBadGateway, "outcome-unknown", e.Error(), 0}
	case !c.heldByLimit(e):
		return failure{http.StatusBadGateway, "no-reply", e.Error(), 0}
	case p.stopping.Err() != nil:
		return failure{http.StatusServiceUnavailable, "stopping", "stopped before the call had its turn; " + outcome, time.Second}
	}
	retryAfter := max(time.Until(e.RetryAt), time.Second)
	if errors.Is(e, signpace.ErrQuotaExceeded) {
		return failure{http.StatusTooManyRequests, "quota-spent", "the account's quota is spent; " + outcome, retryAfter}
	}
	return failure{http.StatusTooManyRequests, "no-turn", "the call could not have its turn in time; " + outcome, retryAfter}
}
