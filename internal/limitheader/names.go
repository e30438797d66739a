package limitheader

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Names are a vendor's own header names for one limit.
type Names struct {
	Name                    string
	Limit, Remaining, Reset string
	Window                  time.Duration
}

type field int

const (
	noField field = iota
	limitField
	resetField
	remainingField
)

func (n Names) field(key string) field {
	switch {
	case strings.EqualFold(key, n.Limit):
		return limitField
	case strings.EqualFold(key, n.Remaining):
		return remainingField
	case strings.EqualFold(key, n.Reset):
		return resetField
	}
	return noField
}

// splitName takes a name such as X-RateLimit-Remaining-Minute apart.
func splitName(key string) (name string, f field) {
	switch strings.TrimPrefix(key, "X-") { // the usual ones, quickly
	case "Ratelimit-Limit":
		return "", limitField
	case "Ratelimit-Remaining":
		return "", remainingField
	case "Ratelimit-Reset":
		return "", resetField
	case "Ratelimit-Policy":
		return "", noField
	}
	key, _ = cutPrefixFold(key, "x-")
	rest, ok := cutPrefixFold(key, "ratelimit-")
	if !ok {
		rest, ok = cutPrefixFold(key, "rate-limit-")
	}
	if !ok {
		if rest, ok = cutPrefixFold(key, "burstlimit-"); !ok {
			return "", noField
		}
		name = "burst"
	}
	for word := range strings.SplitSeq(rest, "-") {
		// The strongest word wins: "Limit-Remaining" is a Remaining.
		switch {
		case strings.EqualFold(word, "limit"):
			f = max(f, limitField)
		case strings.EqualFold(word, "remaining"):
			f = max(f, remainingField)
		case strings.EqualFold(word, "reset"):
			f = max(f, resetField)
		case name == "":
			name = strings.ToLower(word)
		default:
			name += "-" + strings.ToLower(word)
		}
	}
	return name, f
}

// candidates appends, in order, the names that may be about limits.
func candidates(h http.Header, custom []Names, keys []string) []string {
	for key := range h {
		bare := strings.TrimPrefix(key, "X-") // net/http capitalises names
		if strings.HasPrefix(bare, "Rate") || strings.HasPrefix(bare, "Burst") || strings.HasPrefix(key, "Retry-After") ||
			slices.ContainsFunc(custom, func(n Names) bool { return n.field(key) != noField }) {
			if keys = append(keys, key); len(keys) > mostFields {
				return nil
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// windowOf returns the window that a limit's name implies, or zero.
func windowOf(name string) time.Duration {
	switch name {
	case "second":
		return time.Second
	case "minute":
		return time.Minute
	case "hour", "hourly":
		return time.Hour
	case "day", "daily":
		return 24 * time.Hour
	}
	return 0
}

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) < len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
		return s, false
	}
	return s[len(prefix):], true
}
