package signpace

import (
	"cmp"
	"net/http"
	"time"

	"github.com/signpace/signpace/internal/plaintext"
)

// Reply describes how a call went. See [WithReply].
type Reply struct {
	// From the call's last reply.
	StatusCode int
	Header     http.Header
	RequestID  string
	RateLimits []RateLimit

	Requests       int           // all that the call made, retries included
	Waited         time.Duration // for the pacer, not counting backoff
	IdempotencyKey string
}

// WithReply fills *reply when the call returns, whether or not it succeeded. A
// list or a wait fills it anew for each page or poll.
func WithReply(reply *Reply) CallOption {
	return func(c *callConfig) error {
		c.replyTo = reply
		return nil
	}
}

func (c *Call) reply() Reply {
	reply := Reply{Requests: c.requests, Waited: c.waited, IdempotencyKey: c.key}
	if resp := c.last.resp; resp != nil {
		reply.StatusCode, reply.Header = resp.StatusCode, resp.Header
		reply.RequestID, reply.RateLimits = requestID(resp.Header), c.last.rateLimits()
	}
	return reply
}

func requestID(h http.Header) string {
	return plaintext.Line(clip(cmp.Or(h.Get("X-Request-Id"), h.Get("Request-Id"))))
}
