package signpace

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

const (
	maxMessageLength = 500
	// A shorter "key" is a test's stand-in, and hiding it would garble every message.
	shortestSecret = 6
)

// Servers and transports quote URLs in their messages.
var secretsInURLs = regexp.MustCompile(`\?[^\s"']+|(/sign/)[^\s"']+`)

// scrub removes query strings and signing tokens from someone else's text.
func scrub(text string) string { return secretsInURLs.ReplaceAllString(text, "$1") }

// redactKey makes a vendor's text fit for an error.
func redactKey(text, key string) string {
	if len(key) >= shortestSecret {
		text = strings.ReplaceAll(text, key, "[key]")
	}
	return clip(scrub(text))
}

// clip bounds what a server can put into an error.
func clip(text string) string {
	if len(text) > maxMessageLength {
		return strings.ToValidUTF8(text[:maxMessageLength], "") + "…"
	}
	return text
}

func stripQuery(target string) string {
	path, _, _ := strings.Cut(target, "?")
	return path
}

// placeOf returns a redirect's target without the parts that may be secret.
func placeOf(location string) string {
	u, err := url.Parse(location)
	if err != nil {
		return "a malformed address"
	}
	return clip(scrub((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()))
}

// cause makes a transport's error fit for an *Error.
func (x *exchange) cause(err error) error {
	err = withoutURL(err)
	if x.api != nil {
		if text := x.api.redact(err.Error()); text != err.Error() {
			return redacted{text, err}
		}
	}
	return err
}

type redacted struct {
	text  string
	cause error
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }

// withoutURL unwraps the errors whose text holds a whole URL.
func withoutURL(err error) error {
	for {
		wrapped, ok := errors.AsType[*url.Error](err)
		if !ok {
			return err
		}
		err = wrapped.Err
	}
}
