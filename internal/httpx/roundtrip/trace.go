package roundtrip

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync/atomic"
)

// writeTrace follows a write through net/http, whose errors don't say whether the
// request left. Its zero value has seen nothing.
type writeTrace struct {
	soughtConn, gotConn  atomic.Bool
	reused, wroteHeaders atomic.Bool
	http2                atomic.Bool // so a failed write may be another request's
	unanswered           atomic.Bool // the headers have been written, and no reply has begun
	resent               atomic.Bool // net/http gave up on a copy that had left, and began another
}

var errResend = errors.New("the connection broke after the request had left")

// watch returns a context that reports to t. It calls onResend when net/http is about to
// send the request again by itself, as it does over HTTP/2 with any request that has no body.
func (t *writeTrace) watch(ctx context.Context, onResend func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { t.soughtConn.Store(true) },
		WroteHeaders: func() {
			t.wroteHeaders.Store(true)
			t.unanswered.Store(true)
		},
		// A transport may first make a request of its own, say for a token. That one is answered.
		GotFirstResponseByte: func() { t.unanswered.Store(false) },
		Got1xxResponse: func(int, textproto.MIMEHeader) error { // an interim reply is not the answer
			t.unanswered.Store(true)
			return nil
		},
		GotConn: func(info httptrace.GotConnInfo) {
			t.reused.Store(info.Reused)
			t.http2.Store(speaksHTTP2(info.Conn))
			t.gotConn.Store(true)
			if t.unanswered.Load() {
				t.resent.Store(true)
				onResend()
			}
		},
	})
}

// unsent reports whether err proves that the server did not take the request.
func (t *writeTrace) unsent(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case t.resent.Load():
		return false
	case t.reused.Load() && isOp && op.Op == "write" && !t.http2.Load():
		return true // a kept-alive connection had died, and the request could not be written whole
	case strings.Contains(err.Error(), "server closed idle connection") && t.gotConn.Load():
		return !t.wroteHeaders.Load()
	case t.gotConn.Load():
		// HTTP/2 has two ways to say "not processed", which net/http passes on only as text.
		text := err.Error()
		return strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "; REFUSED_STREAM")
	}
	return t.soughtConn.Load() || Untrusted(err) || isOp && (op.Op == "dial" || op.Op == "proxyconnect")
}

func speaksHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// Untrusted reports whether err is about the server's certificate, which no retry will change.
func Untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}
