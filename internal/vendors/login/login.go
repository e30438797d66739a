// Package login holds the command's ways to log in to vendors that have no lasting API key. It
// is apart from package vendors so that signpacetest does not link golang.org/x/oauth2.
package login

import (
	"context"
	"os"
	"strings"

	"github.com/signpace/signpace"
)

// Method is a login whose settings come from environment variables.
type Method struct {
	Required []string // the variables that must be set
	Help     string   // a paragraph for the command's help

	// NewClient logs in. It finds the base URL, unless opts give one.
	NewClient func(ctx context.Context, provider signpace.Provider, opts ...signpace.Option) (*signpace.Client, error)
}

// For returns the login of the vendor with the given name, if it has one.
func For(vendor string) (method Method, found bool) {
	if vendor == "docusign" {
		return docusignMethod(), true
	}
	return Method{}, false
}

// Chosen reports whether the user wants this login, which they show by setting its first variable.
func (m Method) Chosen() bool { return setting(m.Required[0]) != "" }

func setting(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
