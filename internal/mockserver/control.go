package mockserver

import "net/http"

// controlPrefix starts the mock's own routes, through which a test in another
// language does what a Go test does by calling methods.
const controlPrefix = "/_mock/"

func (s *Server) control(w http.ResponseWriter, r *http.Request) {
	var err error
	rep, query := ok(object{}), r.URL.Query()
	switch r.Method + " " + r.URL.Path[len(controlPrefix):] {
	case "GET outbox":
		rep = ok(object{"mails": append([]Mail{}, s.Outbox()...)})
	case "GET stats":
		stats := s.Stats()
		rep = ok(object{"requests": stats.Requests, "refused": stats.Refused, "envelopes": stats.Envelopes})
	case "POST sign":
		err = s.Sign(query.Get("envelope"), query.Get("email"))
	case "POST decline":
		err = s.Decline(query.Get("envelope"), query.Get("email"))
	case "POST template":
		rep = ok(object{"id": s.AddTemplate(Template{Title: query.Get("title"), Slots: query["slot"], Labels: query["value"]})})
	default:
		rep = jsonReply(http.StatusNotFound, object{"error": "want GET outbox or stats, or POST sign, decline or template"})
	}
	if err != nil {
		rep = jsonReply(http.StatusConflict, object{"error": err.Error()})
	}
	rep.write(w, false)
}
