package mockserver

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// ChoiceParameter is added to a consent address, for what the customer does on that page. Its
	// value is [ChoiceDeny] or an account's ordinal. It may repeat, with the default account first.
	ChoiceParameter = "mock_account"
	// ChoiceDeny is a customer who refuses.
	ChoiceDeny = "deny"
)

// Consent stands in for the page on which a customer signs in and lets an app use their account. Without
// a choice it shows a link for each. The ordinal after the last account's adds an account.
func (s *Server) Consent(r *Request) *Reply {
	back, err := url.Parse(r.Query.Get("redirect_uri"))
	if err != nil || back.Host == "" || r.Query.Get("client_id") == "" || r.Query.Get("response_type") != "code" {
		return OAuthRefusal("invalid_request", "the mock needs response_type=code, client_id and redirect_uri")
	}
	choices := r.Query[ChoiceParameter]
	if len(choices) == 0 {
		return s.consentPage(r)
	}
	query := back.Query()
	query.Set("state", r.Query.Get("state"))
	if slices.Contains(choices, ChoiceDeny) {
		query.Set("error", "access_denied")
	} else {
		accounts := s.chosenAccounts(choices)
		if accounts == nil {
			return OAuthRefusal("invalid_request", fmt.Sprintf("%s must be %s, or from 1 to %d", ChoiceParameter, ChoiceDeny, len(s.accounts)+1))
		}
		code := "code-" + rand.Text()
		s.logins.byCode[code] = &login{
			app: r.Query.Get("client_id"), accounts: accounts, scopes: strings.Fields(r.Query.Get("scope")),
			redirectURI: r.Query.Get("redirect_uri"), state: r.Query.Get("state"), since: s.Now(),
		}
		query.Set("code", code)
	}
	back.RawQuery = query.Encode()
	return &Reply{Status: http.StatusFound, Header: http.Header{"Location": {back.String()}}}
}

// chosenAccounts returns nil if a choice names no account.
func (s *Server) chosenAccounts(choices []string) (accounts []*Account) {
	for _, choice := range choices {
		ordinal, err := strconv.Atoi(choice)
		if err != nil || ordinal < 1 || ordinal > len(s.accounts)+1 {
			return nil
		}
		if ordinal > len(s.accounts) {
			s.addAccount()
		}
		accounts = append(accounts, s.accounts[ordinal-1])
	}
	return accounts
}

func (s *Server) consentPage(r *Request) *Reply {
	page := "<!doctype html><title>Mock consent</title><h1>Let " + html.EscapeString(r.Query.Get("client_id")) + " use your account?</h1>\n"
	link := func(choice, text string) {
		page += fmt.Sprintf("<p><a href=\"?%s&amp;%s=%s\">%s</a>\n", html.EscapeString(r.Query.Encode()), ChoiceParameter, choice, text)
	}
	for _, a := range s.accounts {
		link(strconv.Itoa(a.Ordinal), fmt.Sprint("Allow, as customer ", a.Ordinal))
	}
	link(strconv.Itoa(len(s.accounts)+1), "Allow, as a new customer")
	link(ChoiceDeny, "Deny")
	return pageReply(http.StatusOK, page)
}

func pageReply(status int, page string) *Reply {
	return &Reply{Status: status, Header: http.Header{"Content-Type": {"text/html; charset=utf-8"}}, Body: []byte(page)}
}

// authPath holds the routes of a vendor's OAuth server.
const authPath = "/oauth"

// serveAuth answers a request to the OAuth server. A scripted error is a page, as from a proxy.
func (s *Server) serveAuth(raw *http.Request, r *Request) *Reply {
	r.Path, r.toOAuthServer = raw.URL.Path, true
	rep := JSONReply(http.StatusNotFound, Object{"error": "not_found"})
	matched := s.auth.find(raw)
	var fault Fault
	s.locked(func() {
		r.Now, fault = s.Now(), s.takeFault(r)
		if matched.handle != nil && !fault.LoseRequest && (fault.StatusCode == 0 || fault.AfterWork) {
			rep = matched.handle(r)
		}
	})
	s.sleep(fault.Delay)
	switch {
	case fault.LoseRequest, fault.LoseReply:
		panic(http.ErrAbortHandler)
	case fault.Code != "":
		return JSONReply(cmp.Or(fault.StatusCode, http.StatusBadRequest), Object{"error": fault.Code})
	case fault.StatusCode != 0:
		return pageReply(fault.StatusCode, "<h1>"+http.StatusText(fault.StatusCode)+"</h1>")
	}
	return rep
}
