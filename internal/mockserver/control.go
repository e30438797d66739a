package mockserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// controlPath holds the mock's own routes. Tests in other languages use them in place
// of the Server's methods.
const controlPath = "/_mock"

func (s *Server) controlRoutes() Routes {
	return Routes{
		"GET /outbox": func(*Request) *Reply {
			return OK(Object{"mails": append([]Mail{}, s.Outbox()...)})
		},
		"GET /stats": func(*Request) *Reply {
			stats := s.Stats()
			return OK(Object{"requests": stats.Requests, "refused": stats.Refused, "envelopes": stats.Envelopes})
		},
		"POST /sign": s.signWithBody,
		"GET /fields": func(r *Request) *Reply {
			return OK(Object{"fields": append([]FieldState{}, s.Fields(r.Query.Get("envelope"))...)})
		},
		"POST /view":   s.asSigner(s.View),
		"POST /expire": s.asSigner(s.Expire),
		"POST /bounce": s.asSigner(s.Bounce),
		"POST /decline": func(r *Request) *Reply {
			return s.asSigner(func(envelopeID, email string) error {
				return s.DeclineWithReason(envelopeID, email, r.Query.Get("reason"))
			})(r)
		},
		"GET /messages": func(*Request) *Reply {
			return OK(Object{"messages": append([]Message{}, s.Messages()...)})
		},
		"GET /values": func(r *Request) *Reply {
			return OK(Object{"values": s.Values(r.Query.Get("envelope"))})
		},
		"POST /expire-tokens": s.onAccount((*Account).ExpireAccessTokens),
		"POST /revoke":        s.onAccount((*Account).RevokeLogins),
		"POST /template": func(r *Request) *Reply {
			id := s.AddTemplate(Template{Title: r.Query.Get("title"), Slots: r.Query["slot"], Labels: r.Query["value"]})
			return OK(Object{"id": id})
		},
	}
}

// onAccount acts on the account whose ordinal is in the query.
func (s *Server) onAccount(act func(*Account)) Handler {
	return func(r *Request) *Reply {
		var accounts []*Account
		s.locked(func() { accounts = s.accounts })
		ordinal, err := strconv.Atoi(r.Query.Get("account"))
		if err != nil || ordinal < 1 || ordinal > len(accounts) {
			return JSONReply(http.StatusConflict, Object{"error": fmt.Sprintf("want account=N, from 1 to %d", len(accounts))})
		}
		act(accounts[ordinal-1])
		return OK(Object{})
	}
}

// signWithBody signs with the values in the body, if there is one.
func (s *Server) signWithBody(r *Request) *Reply {
	var values map[string]string
	if len(r.Body) > 0 {
		if err := json.Unmarshal(r.Body, &values); err != nil {
			return JSONReply(http.StatusBadRequest, Object{"error": "want a JSON object with a string for each label: " + err.Error()})
		}
	}
	return s.asSigner(func(envelopeID, email string) error { return s.SignWith(envelopeID, email, values) })(r)
}

// asSigner acts on the envelope in the query, or else on the last one that the address was mailed about.
func (s *Server) asSigner(act func(envelopeID, email string) error) Handler {
	return func(r *Request) *Reply {
		id, email := r.Query.Get("envelope"), r.Query.Get("email")
		if id == "" {
			for _, mail := range s.Outbox() {
				if strings.EqualFold(mail.To, email) {
					id = mail.EnvelopeID
				}
			}
		}
		if id == "" {
			return JSONReply(http.StatusConflict, Object{"error": fmt.Sprintf("the mock has not mailed %q; see %s/outbox, and write a + in an address as %%2B", email, controlPath)})
		}
		err := act(id, email)
		if err != nil {
			return JSONReply(http.StatusConflict, Object{"error": err.Error()})
		}
		return OK(Object{})
	}
}

func (s *Server) serveControl(raw *http.Request) *Reply {
	matched := s.control.find(raw)
	if matched.handle == nil {
		return JSONReply(http.StatusNotFound, Object{"error": "want GET outbox, messages, fields, values or stats, or POST sign, decline, view, expire, bounce, template, expire-tokens or revoke"})
	}
	r, err := readRequest(raw, controlPath)
	if err != nil {
		return JSONReply(http.StatusBadRequest, Object{"error": err.Error()})
	}
	return matched.handle(r)
}
