package signpace

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync/atomic"
)

// writeTrace follows one attempt at a write through net/http, whose errors don't say
// whether the request left. A nil one, for a read, knows nothing.
type writeTrace struct {
	sought, connected atomic.Bool
	unanswered        atomic.Bool // headers have been written, and no reply has begun
	repeated          atomic.Bool
	cancel            context.CancelCauseFunc
}

var errResend = errors.New("the connection broke after the request had left")

// traceWrite also stops net/http from resending a write that has no key. Over HTTP/2
// it does that to any request without a body.
func traceWrite(ctx context.Context, keyed bool) (context.Context, *writeTrace) {
	t := &writeTrace{}
	ctx, t.cancel = context.WithCancelCause(ctx)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { t.sought.Store(true) },
		WroteHeaders: func() { t.unanswered.Store(true) },
		// A transport may make a request of its own first, say for a token.
		GotFirstResponseByte: func() { t.unanswered.Store(false) },
		Got1xxResponse: func(int, textproto.MIMEHeader) error { // an interim reply is no answer
			t.unanswered.Store(true)
			return nil
		},
		GotConn: func(httptrace.GotConnInfo) {
			if t.connected.Store(true); t.unanswered.Load() {
				if t.repeated.Store(true); !keyed {
					t.cancel(errResend)
				}
			}
		},
	}), t
}

// resent reports whether net/http dropped a copy of the request that may have run.
func (t *writeTrace) resent() bool { return t != nil && t.repeated.Load() }

// release ends the trace's context with resp's body, or now if that does not need it.
func (t *writeTrace) release(resp *http.Response) {
	switch {
	case t == nil:
	case resp == nil, resp.StatusCode == http.StatusSwitchingProtocols: // whose body must stay writable
		t.cancel(nil)
	default:
		body := resp.Body
		resp.Body = readCloser{body, func() error {
			defer t.cancel(nil)
			return body.Close()
		}}
	}
}

// unsent reports whether err is sure to mean that the server did not take the request.
func (t *writeTrace) unsent(err error) bool {
	if t != nil && t.connected.Load() { // so a failed dial is net/http's own second try
		// HTTP/2 has two ways to say "not processed", which net/http passes on only as text.
		text := err.Error()
		return strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "; REFUSED_STREAM")
	}
	op, isOp := errors.AsType[*net.OpError](err)
	return t != nil && t.sought.Load() || untrusted(err) || isOp && (op.Op == "dial" || op.Op == "proxyconnect")
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}
