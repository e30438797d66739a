package login

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/docusign/jwtgrant"
)

const (
	docusignIntegrationKey = "DOCUSIGN_INTEGRATION_KEY"
	docusignUserID         = "DOCUSIGN_USER_ID"
	docusignKeyFile        = "DOCUSIGN_PRIVATE_KEY_FILE"
	docusignAccountID      = "DOCUSIGN_ACCOUNT_ID"
	docusignAuthServer     = "DOCUSIGN_AUTH_SERVER"
	docusignRedirectURI    = "DOCUSIGN_REDIRECT_URI"
)

func docusignMethod() Method {
	return Method{
		Required:  []string{docusignIntegrationKey, docusignUserID, docusignKeyFile},
		NewClient: newDocusignClient,
		Help: `To log in to docusign with the JWT grant, set:
  ` + docusignIntegrationKey + `   the app's integration key
  ` + docusignUserID + `           the GUID of the user who sends
  ` + docusignKeyFile + `  the path of the app's RSA private key
  ` + docusignAuthServer + `       demo (the default), production, or a mock's http://host:port
  ` + docusignAccountID + `        optional: an account other than the user's default
  ` + docusignRedirectURI + `      optional: the app's, for consent (default http://localhost)`,
	}
}

func newDocusignClient(ctx context.Context, provider signpace.Provider, opts ...signpace.Option) (*signpace.Client, error) {
	for _, variable := range docusignMethod().Required {
		if setting(variable) == "" {
			return nil, fmt.Errorf("set %s too, or unset %s to use an access token", variable, docusignIntegrationKey)
		}
	}
	authURL, err := docusignAuthURL(setting(docusignAuthServer))
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(setting(docusignKeyFile))
	if err != nil {
		// The path is left out, because the variable may hold the key itself by mistake.
		return nil, fmt.Errorf("%s must be the path of a file that can be read: %w", docusignKeyFile, errors.Unwrap(err))
	}
	return jwtgrant.NewClient(ctx, provider, jwtgrant.Config{
		IntegrationKey: setting(docusignIntegrationKey),
		UserID:         setting(docusignUserID),
		PrivateKey:     key,
		AccountID:      setting(docusignAccountID),
		AuthURL:        authURL,
		RedirectURI:    setting(docusignRedirectURI),
	}, opts...)
}

func docusignAuthURL(server string) (string, error) {
	switch {
	case server == "", strings.EqualFold(server, "demo"):
		return docusign.DemoAuthURL, nil
	case strings.EqualFold(server, "production"):
		return docusign.ProductionAuthURL, nil
	case strings.Contains(server, "://"):
		return server, nil
	}
	return "", errors.New(docusignAuthServer + " must be demo, production, or a URL such as http://127.0.0.1:8025")
}
