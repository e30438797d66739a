// Package address checks email addresses before a token is spent on them.
package address

import (
	"errors"
	"fmt"
	"net/mail"
	"strings"
	"unicode"
)

const maxLength = 254

// Check accepts a bare address such as name@example.com, with a dot in its domain.
func Check(address string) error {
	if address == "" {
		return errors.New("the address is empty")
	}
	if len(address) > maxLength {
		return fmt.Errorf("the address is longer than %d bytes", maxLength)
	}
	parsed, err := mail.ParseAddress(address)
	domain := address[strings.LastIndexByte(address, '@')+1:]
	invisible := strings.ContainsFunc(address, func(r rune) bool { return !unicode.IsPrint(r) })
	if err != nil || parsed.Address != address || !strings.Contains(domain, ".") || invisible {
		return fmt.Errorf("%q is not an address such as name@example.com", address)
	}
	return nil
}

// Fold returns the form under which two spellings of an address are one person.
func Fold(address string) string { return strings.ToLower(strings.TrimSpace(address)) }

// Same reports whether two addresses are equal once folded.
func Same(a, b string) bool { return Fold(a) == Fold(b) }
