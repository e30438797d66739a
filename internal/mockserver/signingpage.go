package mockserver

import (
	"fmt"
	"html"
	"net/http"
	"strings"
)

// serveSigningPage shows a form for a GET of a signing link, and signs for a POST.
// As it is not part of the API, no limiter or fault applies.
func (s *Server) serveSigningPage(raw *http.Request) *Reply {
	switch raw.Method {
	case http.MethodGet:
		return s.signingForm(strings.TrimPrefix(raw.URL.Path, signingPath))
	case http.MethodPost:
		return s.submitSigningForm(raw.URL.EscapedPath())
	}
	rep := htmlReply(http.StatusMethodNotAllowed, "A signing link takes GET or POST.", "")
	rep.Header.Set("Allow", "GET, POST")
	return rep
}

func (s *Server) signingForm(token string) *Reply {
	var prompt string
	err := s.act(func() error {
		if err := s.briefLinks[token].visit(); err != nil {
			return err
		}
		_, r, err := s.openLink(token)
		if err == nil {
			prompt = fmt.Sprintf("Sign %q as %s.", r.Envelope.Title, r.Email)
		}
		return err
	})
	if err != nil {
		return htmlReply(http.StatusGone, err.Error(), "")
	}
	return htmlReply(http.StatusOK, prompt, `<form method="post"><button>Sign</button></form>`)
}

func (s *Server) submitSigningForm(link string) *Reply {
	returnURL, err := s.SignAt(link)
	if err != nil {
		return htmlReply(http.StatusGone, err.Error(), "")
	}
	rep := htmlReply(http.StatusOK, "You have signed.", "")
	if returnURL != "" {
		rep.Status = http.StatusSeeOther
		rep.Header.Set("Location", returnURL)
	}
	return rep
}

// htmlReply is a page with a paragraph of plain text, followed by markup.
func htmlReply(status int, text, markup string) *Reply {
	page := "<!doctype html><title>Mock signing page</title><p>" + html.EscapeString(text) + "</p>" + markup
	return &Reply{Status: status, Header: http.Header{"Content-Type": {"text/html; charset=utf-8"}}, Body: []byte(page)}
}
