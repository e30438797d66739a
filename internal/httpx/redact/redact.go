// Package redact keeps credentials, query strings and signing links out of errors and events.
package redact

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

const (
	maxLength = 500
	// A shorter secret is a test's placeholder, and hiding it would garble every message.
	shortestSecret = 6
)

var secretsInURLs = regexp.MustCompile(`\?[^\s"']+|(/sign/)[^\s"']+`)

// URLs removes the query strings and signing tokens from any URLs that text quotes.
func URLs(text string) string { return secretsInURLs.ReplaceAllString(text, "$1") }

// Public marks an error that holds no secret, and quotes an address that is useless without its query.
type Public struct{ Err error }

func (p Public) Error() string { return p.Err.Error() }

// Unwrap returns the marked error.
func (p Public) Unwrap() error { return p.Err }

// Cause returns the whole text of a [Public] error that err wraps, or else err's text after [URLs].
func Cause(err error) string {
	if public, ok := errors.AsType[Public](err); ok {
		return public.Error()
	}
	return URLs(err.Error())
}

// Text prepares a server's or a transport's text for an error. It hides the secrets, cleans
// the URLs and limits the length.
func Text(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "[key]")
		}
	}
	return Clip(URLs(text))
}

// Clip limits how much text a server can put into an error.
func Clip(text string) string {
	if len(text) > maxLength {
		return strings.ToValidUTF8(text[:maxLength], "") + "…"
	}
	return text
}

// Location returns a redirect's target without the parts that may be secret.
func Location(location string) string {
	u, err := url.Parse(location)
	if err != nil {
		return "a malformed address"
	}
	return Text((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String())
}

// Error is [Text] for an error. It also unwraps any *url.Error, which holds a whole URL.
func Error(err error, secrets ...string) error {
	for {
		wrapped, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		err = wrapped.Err
	}
	text := Text(err.Error(), secrets...)
	if text == err.Error() {
		return err
	}
	return redacted{text, err}
}

type redacted struct {
	text  string
	cause error
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }
