package signpace_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/internal/e2e/testkit"
)

func TestTransportFindsTheAccountOfARequest(t *testing.T) {
	// WHO stands for the tenant, and CALL for what changes on each call.
	for name, c := range map[string]struct{ query, authorization string }{
		"a token in the query":            {query: "access_token=WHO&page=CALL"},
		"a key in the query":              {query: "apiKey=WHO&token=CALL"},
		"an ambiguous name alone":         {query: "key=WHO&id=CALL"},
		"an ambiguous name, a header":     {query: "key=CALL&token=CALL", authorization: "Bearer WHO"},
		"an app's header, a user's token": {query: "access_token=WHO", authorization: "Bearer app"},
		"OAuth 1 in the header": {
			authorization: `OAuth oauth_consumer_key="app", oauth_nonce="CALL", oauth_signature="CALL%3D", oauth_timestamp="CALL", oauth_token="WHO"`,
		},
		"OAuth 1 in the query": {query: "oauth_consumer_key=app&oauth_nonce=CALL&oauth_signature=CALL&oauth_timestamp=CALL&oauth_token=WHO"},
		"SigV4 in the header": {
			authorization: "AWS4-HMAC-SHA256 Credential=WHO/2027010CALL/eu-west-1/s3/aws4_request, SignedHeaders=host;x-amz-date, Signature=CALL",
		},
		"SigV4 in the query": {query: "X-Amz-Credential=WHO%2F2027010CALL%2Feu-west-1&X-Amz-Signature=CALL"},
		"Digest":             {authorization: `Digest username="WHO", nonce="CALL", uri="/a?q=\",id=CALL&key=CALL", nc=CALL, response="CALL"`},
		"Hawk":               {authorization: `Hawk id="WHO", ts="CALL", nonce="CALL", mac="CALL="`},
		"HTTP Signature":     {authorization: `Signature keyId="WHO",created=CALL,headers="(request-target) date",signature="CALL"`},
		"an unknown scheme":  {authorization: "Acme client_token=WHO;salt=CALL;proof=CALL"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				s := testkit.Script(testkit.Window(0, 30))
				transport := s.Transport(t)
				for call, tenant := range []string{"CANARY-a", "CANARY-b", "CANARY-a"} {
					fill := strings.NewReplacer("WHO", tenant, "CALL", strconv.Itoa(call)).Replace
					var header []string
					if c.authorization != "" {
						header = []string{"Authorization", fill(c.authorization)}
					}
					testkit.Through(t, transport, http.MethodGet, testkit.StubURL+"?"+fill(c.query), nil, header...)
				}
				assert.Equal(t, []time.Duration{0, 0, 31 * time.Second}, s.Times(), "a spent budget holds its own tenant only")
				assert.Len(t, transport.RateLimits(), 2)
				assert.NotContains(t, fmt.Sprintf("%#v", transport.RateLimits()), "CANARY")
			})
		})
	}
}

func TestTransportKeepsOneLedgerHoweverACredentialIsWritten(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		transport := testkit.Script(testkit.Window(9, 30)).Transport(t)
		testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil, "Authorization", `OAuth oauth_consumer_key="app", oauth_token="a%2Fb", oauth_nonce="1"`)
		testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil, "Authorization", `OAuth oauth_nonce="2",oauth_token="a%2Fb",oauth_consumer_key="app"`)
		testkit.Through(t, transport, http.MethodGet, testkit.StubURL+"?oauth_token=a/b&oauth_nonce=3&oauth_consumer_key=app", nil)
		assert.Len(t, transport.RateLimits(), 1)
	})
}
