package mockserver

import (
	"fmt"
	"net/http"
	"strings"
)

// controlPath holds the mock's own routes. Tests in other languages use them in place
// of the Server's methods.
const controlPath = "/_mock"

func (s *Server) controlRoutes() routes {
	return routes{
		"GET /outbox": func(*request) *reply {
			return ok(object{"mails": append([]Mail{}, s.Outbox()...)})
		},
		"GET /stats": func(*request) *reply {
			stats := s.Stats()
			return ok(object{"requests": stats.Requests, "refused": stats.Refused, "envelopes": stats.Envelopes})
		},
		"POST /sign":   s.asSigner(s.Sign),
		"POST /view":   s.asSigner(s.View),
		"POST /expire": s.asSigner(s.Expire),
		"POST /bounce": s.asSigner(s.Bounce),
		"POST /decline": func(r *request) *reply {
			return s.asSigner(func(envelopeID, email string) error {
				return s.DeclineWithReason(envelopeID, email, r.query.Get("reason"))
			})(r)
		},
		"GET /messages": func(*request) *reply {
			return ok(object{"messages": append([]Message{}, s.Messages()...)})
		},
		"GET /values": func(r *request) *reply {
			return ok(object{"values": s.Values(r.query.Get("envelope"))})
		},
		"POST /template": func(r *request) *reply {
			id := s.AddTemplate(Template{Title: r.query.Get("title"), Slots: r.query["slot"], Labels: r.query["value"]})
			return ok(object{"id": id})
		},
	}
}

// asSigner acts on the envelope in the query, or else on the last one that the address was mailed about.
func (s *Server) asSigner(act func(envelopeID, email string) error) handler {
	return func(r *request) *reply {
		id, email := r.query.Get("envelope"), r.query.Get("email")
		if id == "" {
			for _, mail := range s.Outbox() {
				if strings.EqualFold(mail.To, email) {
					id = mail.EnvelopeID
				}
			}
		}
		if id == "" {
			return jsonReply(http.StatusConflict, object{"error": fmt.Sprintf("the mock has not mailed %q; see %s/outbox, and write a + in an address as %%2B", email, controlPath)})
		}
		err := act(id, email)
		if err != nil {
			return jsonReply(http.StatusConflict, object{"error": err.Error()})
		}
		return ok(object{})
	}
}

func (s *Server) serveControl(raw *http.Request) *reply {
	matched := s.control.find(raw)
	if matched.handle == nil {
		return jsonReply(http.StatusNotFound, object{"error": "want GET outbox, messages, values or stats, or POST sign, decline, view, expire, bounce or template"})
	}
	return matched.handle(&request{query: raw.URL.Query()})
}
