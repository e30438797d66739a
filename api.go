package signpace

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxRedirects = 10
	// defaultAttemptTimeout applies when the user's http.Client sets none.
	defaultAttemptTimeout = time.Minute
)

// api is what a Client knows of its server and a Transport does not: where the
// credential may go, and how to read an error.
type api struct {
	origin     *url.URL
	authHeader string
	timeout    time.Duration
	timedOut   error
	jar        http.CookieJar

	// The key is held only in closures, where printing a Client can't reach it.
	authValue     func() string
	redact        func(string) string
	classify      func(*http.Response, []byte) Verdict
	checkRedirect func(*http.Request, []*http.Request) error
}

func newAPI(provider Provider, profile Profile, base *url.URL, key string, hc http.Client) *api {
	header, value := profile.AuthHeader, key
	if header == "" {
		header, value = "Authorization", "Bearer "+key
	}
	a := &api{
		origin:     base,
		authHeader: http.CanonicalHeaderKey(header),
		timeout:    cmp.Or(hc.Timeout, defaultAttemptTimeout),
		jar:        hc.Jar,
		authValue:  func() string { return value },
		redact:     func(text string) string { return redactKey(text, key) },
		classify:   provider.Classify,
	}
	a.timedOut = attemptTimeout(a.timeout)
	a.checkRedirect = func(next *http.Request, via []*http.Request) error {
		// Following would turn a POST into a GET, whose 200 would pass for success.
		if !safeMethod(via[0].Method) {
			return http.ErrUseLastResponse
		}
		if len(via) >= maxRedirects {
			return errors.New("too many redirects")
		}
		next.Header.Del("Referer")
		if hc.CheckRedirect != nil {
			return hc.CheckRedirect(next, via)
		}
		return nil
	}
	return a
}

// owns reports whether u has the base URL's scheme, host and port.
func (a *api) owns(u *url.URL) bool {
	return u.Scheme == a.origin.Scheme && strings.EqualFold(u.Host, a.origin.Host)
}

func safeMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}
