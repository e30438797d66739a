package docusign_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	docusignmock "github.com/signpace/signpace/internal/mockserver/docusign"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/provider/docusign"
)

const ann, bob, carol = "ann@example.com", "bob@example.com", "carol@example.com"

// account is a client and its mock.
type account struct {
	*signpace.Client
	t    *testing.T
	mock *mockserver.Server
	// intercept, unless nil, sees each request first, and may answer it.
	intercept func(req *http.Request, body string) *http.Response
}

// onEachMock runs test in virtual time on both models, and on the behaviours that neither has.
func onEachMock(t *testing.T, cfg mockserver.Config, test func(*testing.T, *account)) {
	t.Helper()
	replaying := docusignmock.ModelWith("replaying", docusignmock.Switches{ReplayRepeat: true, SecondSendFails: true})
	for _, model := range []mockserver.Model{docusignmock.Model(), docusignmock.AlternateModel(), replaying} {
		t.Run(model.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mock, err := mockserver.New(model, cfg)
				require.NoError(t, err)
				t.Cleanup(mock.Close)
				a := &account{t: t, mock: mock}
				a.restart()
				test(t, a)
			})
		})
	}
}

// restart replaces the client with one that remembers nothing.
func (a *account) restart(opts ...signpace.Option) {
	a.t.Helper()
	opts = append(opts, signpace.WithBaseURL("http://vendor.invalid"+a.mock.BasePath()), signpace.WithHTTPClient(&http.Client{Transport: a}))
	client, err := signpace.New(docusign.New(), "secret-token", opts...)
	require.NoError(a.t, err)
	a.Client = client
}

func (a *account) RoundTrip(req *http.Request) (*http.Response, error) {
	if a.intercept == nil {
		return a.mock.RoundTrip(req)
	}
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
		_ = req.Body.Close()
	}
	if resp := a.intercept(req, string(body)); resp != nil {
		resp.Request = req
		return resp, nil
	}
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(bytes.NewReader(body))
	return a.mock.RoundTrip(req)
}

// answerOnce answers the next request whose method and URL contain match.
func (a *account) answerOnce(match string, status int, body string) {
	a.intercept = func(req *http.Request, _ string) *http.Response {
		if !strings.Contains(req.Method+" "+strings.TrimPrefix(req.URL.RequestURI(), a.mock.BasePath()), match) {
			return nil
		}
		a.intercept = nil
		return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
	}
}

// watchCreate returns where the body of the latest create is kept.
func (a *account) watchCreate() *string {
	var seen string
	a.intercept = func(req *http.Request, body string) *http.Response {
		if req.Method == http.MethodPost {
			seen = body
		}
		return nil
	}
	return &seen
}

func pdf(name string) signpace.File {
	return signpace.FileFromBytes(name, samplepdf.New(name, "Sign here"))
}

func offer(signers ...string) signpace.SendParams {
	params := signpace.SendParams{Files: []signpace.File{pdf("offer.pdf")}}
	for _, email := range signers {
		params.Signers = append(params.Signers, signpace.Signer{Email: email})
	}
	return params
}

func (a *account) send(params signpace.SendParams, opts ...signpace.CallOption) *signpace.Envelope {
	a.t.Helper()
	env, err := a.Envelopes.Send(a.t.Context(), params, opts...)
	require.NoError(a.t, err)
	return env
}

func (a *account) get(id string) *signpace.Envelope {
	a.t.Helper()
	env, err := a.Envelopes.Get(a.t.Context(), id)
	require.NoError(a.t, err)
	return env
}

func (a *account) mailed() (addresses []string) {
	for _, mail := range a.mock.Outbox() {
		addresses = append(addresses, mail.To)
	}
	return addresses
}

func details(t *testing.T, err error) *signpace.Error {
	t.Helper()
	var e *signpace.Error
	require.ErrorAs(t, err, &e)
	return e
}
