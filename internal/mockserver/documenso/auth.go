package documenso

import (
	"net/http"
	"slices"

	"github.com/signpace/signpace/internal/mockserver"
)

const mailedCode = "TWO_FACTOR_AUTH"

func unknownAccessAuth(methods []string) bool {
	return slices.ContainsFunc(methods, func(method string) bool { return method != "ACCOUNT" && method != mailedCode })
}

func (in recipientInput) hasActionAuth() bool { return len(in.ActionAuth) > 0 }

// refuseActionAuth answers as a server without the enterprise licence does: 401, although the token is good.
func (d *mock) refuseActionAuth(r *mockserver.Request) *mockserver.Reply {
	return d.Failure(r, http.StatusUnauthorized, "", "You do not have permission to set the action auth")
}

// accessAuthOf returns a copy of p's own methods, which is never nil.
func (d *mock) accessAuthOf(p *mockserver.Recipient) []string {
	return append([]string{}, d.accessAuth[p.Number]...)
}

// setAccessAuth keeps p's methods if the request gave none. A recipient's own replace the envelope's.
func (d *mock) setAccessAuth(p *mockserver.Recipient, methods []string) {
	if methods != nil {
		d.accessAuth[p.Number] = methods
	}
	inForce := d.accessAuth[p.Number]
	if len(inForce) == 0 {
		inForce = d.globalAccessAuth[p.Envelope.ID]
	}
	p.SecondFactor = slices.Contains(inForce, mailedCode)
}

// setGlobalAccessAuth keeps e's methods if the request gave none.
func (d *mock) setGlobalAccessAuth(e *mockserver.Envelope, methods []string) {
	if methods == nil {
		return
	}
	d.globalAccessAuth[e.ID] = methods
	for _, p := range e.Recipients {
		d.setAccessAuth(p, nil)
	}
}
