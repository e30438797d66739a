package dropboxsign

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

func authRoutes(s *mockserver.Server) mockserver.Routes {
	return mockserver.Routes{
		"GET /authorize": s.Consent,
		"POST /token": func(r *mockserver.Request) *mockserver.Reply {
			form := tokenForm(r)
			return s.Grant(form, form.Get("client_id"), form.Get("client_secret"))
		},
	}
}

// tokenForm reads a body that is JSON or a form. Grant refuses what is neither, since it names no app.
func tokenForm(r *mockserver.Request) url.Values {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		form, _ := url.ParseQuery(string(r.Body))
		return form
	}
	var fields map[string]string
	_ = json.Unmarshal(r.Body, &fields)
	form := url.Values{}
	for name, value := range fields {
		form.Set(name, value)
	}
	return form
}
