package docusign_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/docusign"
)

// userInfo is an OAuth server that lists these accounts.
type userInfo string

func (accounts userInfo) RoundTrip(req *http.Request) (*http.Response, error) {
	status := http.StatusOK
	if req.URL.Path != "/oauth/userinfo" || req.Header.Get("Authorization") != "Bearer the-token" {
		status = http.StatusBadRequest
	}
	body := strings.NewReader(`{"accounts":[` + string(accounts) + `]}`)
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body), Request: req}, nil
}

func TestLookUpAccount(t *testing.T) {
	const (
		a         = `{"account_id":"a","is_default":false,"base_uri":"https://na.example/"}`
		b         = `{"account_id":"b","is_default":true,"base_uri":"https://eu.example"}`
		plainHTTP = `{"account_id":"c","is_default":true,"base_uri":"http://eu.example"}`
	)
	atA := docusign.Account{ID: "a", BaseURL: "https://na.example/restapi/v2.1/accounts/a"}
	for name, c := range map[string]struct {
		accounts    userInfo
		id, problem string
		want        docusign.Account
	}{
		"the default":      {accounts: a + "," + b, want: docusign.Account{ID: "b", BaseURL: "https://eu.example/restapi/v2.1/accounts/b"}},
		"by id":            {accounts: a + "," + b, id: "A", want: atA},
		"the only one":     {accounts: a, want: atA},
		"an unknown id":    {accounts: a + "," + b, id: "z", problem: "choose one of a, b"},
		"no default":       {accounts: a + "," + a, problem: "no default account"},
		"no account":       {problem: "has no account"},
		"a plain HTTP URI": {accounts: plainHTTP, problem: "must look like https://host"},
		"no URI":           {accounts: `{"account_id":"a"}`, problem: "is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			tokens := func(context.Context, string) (string, error) { return "the-token", nil }
			got, err := docusign.LookUpAccount(t.Context(), "https://auth.invalid", tokens, c.id, signpace.WithHTTPClient(&http.Client{Transport: c.accounts}))
			assert.Equal(t, c.want, got)
			if c.problem == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.problem)
			step, _ := signpace.NextStep(err)
			assert.Equal(t, signpace.StepGiveUp, step)
		})
	}
}
