package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

// newLoginJob sets the variables for the JWT grant, and an API key that must not be used.
func newLoginJob(t *testing.T) job {
	t.Helper()
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign, Loopback: true})
	j := job{t, vendor, "docusign", t.TempDir()}
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(j.path("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	for variable, value := range map[string]string{
		keyVariable: "another-vendors-key", "DOCUSIGN_INTEGRATION_KEY": "app", "DOCUSIGN_USER_ID": "user", "DOCUSIGN_ACCOUNT_ID": "",
		"DOCUSIGN_PRIVATE_KEY_FILE": j.path("key.pem"), "DOCUSIGN_AUTH_SERVER": vendor.AuthURL(), "DOCUSIGN_REDIRECT_URI": "https://app.example/back",
	} {
		t.Setenv(variable, value)
	}
	return j
}

func TestTheCommandLogsIn(t *testing.T) {
	j := newLoginJob(t)
	code, out := command(t, "limits", "--provider", "docusign")
	assert.Equal(t, exitDone, code, out)
	assert.Equal(t, 1, j.vendor.Stats().Requests)

	t.Setenv("DOCUSIGN_INTEGRATION_KEY", "")
	t.Setenv(keyVariable, signpacetest.APIKey)
	code, out = command(t, "limits", "--provider", "docusign", "--base-url", j.vendor.BaseURL())
	assert.Equal(t, exitDone, code, out)
}

func TestAFailedLoginSaysWhatToDo(t *testing.T) {
	j := newLoginJob(t)
	consent := j.vendor.AuthURL() + "/oauth/auth?client_id=app&redirect_uri=https%3A%2F%2Fapp.example%2Fback&response_type=code&scope=signature%20impersonation "
	for _, c := range []struct{ variable, value, want string }{
		{"DOCUSIGN_USER_ID", "no-consent", consent},
		{"DOCUSIGN_USER_ID", "ann@example.com", "not a mail address"},
		{"DOCUSIGN_USER_ID", "", "set DOCUSIGN_USER_ID"},
		{"DOCUSIGN_INTEGRATION_KEY", "", "needs DOCUSIGN_INTEGRATION_KEY"},
		{"DOCUSIGN_ACCOUNT_ID", "other", "choose one of 00000000-"},
		{"DOCUSIGN_AUTH_SERVER", "live", "must be demo, production"},
		{"DOCUSIGN_PRIVATE_KEY_FILE", j.read("key.pem"), "must be the path of a file"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			code, out := command(t, "limits", "--provider", "docusign")
			assert.Equal(t, exitRefused, code)
			assert.Contains(t, out, c.want)
			assert.NotContains(t, out, "BEGIN")
		})
	}
}

func TestADryRunNeedsNoLoginAndNoBaseURL(t *testing.T) {
	t.Setenv(keyVariable, "")
	t.Setenv("DOCUSIGN_INTEGRATION_KEY", "")
	j := job{t: t, dir: t.TempDir()}
	j.write(sheetOf(rows(2)))
	args := []string{"bulk", j.path("people.csv"), "--provider", "docusign", "--journal", j.path("run.db"), "--file", samplePDF, "--dry-run"}
	code, out := command(t, args...)
	assert.Equal(t, exitDone, code, out)
	assert.Contains(t, out, "Plan: 2 to send")

	require.NoError(t, os.WriteFile(j.path("run.db"), nil, 0o600))
	_, out = command(t, args...)
	assert.Contains(t, out, "needs the credentials or --base-url")
}

func TestTheHelpNamesTheLoginsVariables(t *testing.T) {
	for _, name := range []string{"bulk", "limits"} {
		_, out := command(t, name, "--help")
		assert.Contains(t, out, "DOCUSIGN_PRIVATE_KEY_FILE")
	}
}
