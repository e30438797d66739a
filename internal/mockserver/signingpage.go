package mockserver

import (
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// serveSigningPage shows a form for a GET of a signing link, and signs for a POST.
// As it is not part of the API, no limiter or fault applies.
func (s *Server) serveSigningPage(raw *http.Request) *Reply {
	switch raw.Method {
	case http.MethodGet:
		return s.signingForm(strings.TrimPrefix(raw.URL.Path, signingPath))
	case http.MethodPost:
		return s.submitSigningForm(raw)
	}
	rep := htmlReply(http.StatusMethodNotAllowed, "A signing link takes GET or POST.", "")
	rep.Header.Set("Allow", "GET, POST")
	return rep
}

func (s *Server) signingForm(token string) *Reply {
	var prompt, form string
	err := s.act(func() error {
		if err := s.briefLinks[token].visit(); err != nil {
			return err
		}
		_, r, err := s.openLink(token)
		switch {
		case err != nil:
			return err
		case r.State == Signed:
			prompt = fmt.Sprintf("You have viewed %q.", r.Envelope.Title)
		default:
			prompt = fmt.Sprintf("Sign %q as %s.", r.Envelope.Title, r.Email)
			form = `<form method="post">` + r.inputs() + `<button>Sign</button></form>`
		}
		return nil
	})
	if err != nil {
		return htmlReply(http.StatusGone, err.Error(), "")
	}
	return htmlReply(http.StatusOK, prompt, form)
}

// inputs returns the markup for r's access code and labelled fields.
func (r *Recipient) inputs() string {
	var markup strings.Builder
	if r.AccessCode != "" {
		fmt.Fprintf(&markup, `<p><label>Access code <input type="password" name="%s"></label></p>`, AccessCodeLabel)
	}
	for _, f := range r.Envelope.Fields {
		if f.RecipientNumber == r.Number && f.TakesValue() && f.name() != "" {
			markup.WriteString(f.input())
		}
	}
	return markup.String()
}

func (f Field) input() string {
	name, value := html.EscapeString(f.name()), html.EscapeString(strings.Join(f.Values, "\n"))
	switch {
	case f.ReadOnly:
		return fmt.Sprintf(`<p>%s: %s</p>`, name, value)
	case len(f.Options) == 0:
		return fmt.Sprintf(`<p><label>%s <textarea name="%[1]s">%s</textarea></label></p>`, name, value)
	}
	kind := "radio"
	if f.Kind == "CHECKBOX" {
		kind = "checkbox"
	}
	var markup strings.Builder
	// A browser sends nothing for an unticked box, so the hidden input says that the field was shown.
	fmt.Fprintf(&markup, `<fieldset><legend>%s</legend><input type="hidden" name="%[1]s">`, name)
	for _, option := range f.Options {
		checked := ""
		if slices.Contains(f.Values, option) {
			checked = " checked"
		}
		fmt.Fprintf(&markup, `<label><input type="%s" name="%s" value="%s"%s> %[3]s</label>`, kind, name, html.EscapeString(option), checked)
	}
	return markup.String() + "</fieldset>"
}

// postedValues returns the form's values in the forms of SignWith, or nil if it has none.
func postedValues(form url.Values) map[string]string {
	values := map[string]string{}
	for label, posted := range form {
		chosen := slices.DeleteFunc(posted, func(value string) bool { return value == "" })
		values[label] = strings.ReplaceAll(strings.Join(chosen, "\n"), "\r\n", "\n")
	}
	if len(values) == 0 {
		return nil
	}
	return values
}

func (s *Server) submitSigningForm(raw *http.Request) *Reply {
	_ = raw.ParseForm() // a body that can't be read has no values
	returnURL, err := s.signAt(raw.URL.EscapedPath(), postedValues(raw.PostForm))
	if errors.Is(err, errEntry) {
		return htmlReply(http.StatusUnprocessableEntity, err.Error(), "")
	}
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
