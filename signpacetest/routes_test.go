package signpacetest_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/signpacetest"
)

func TestARequestThatMatchesNoRouteGetsTheVendorsOwn404(t *testing.T) {
	for name, c := range map[signpacetest.Vendor]struct{ path, body string }{
		signpacetest.LetsSign:   {"/v1/me", `{"code":"not_found","error":"Not found."}`},
		signpacetest.Documenso:  {"/envelope", `{"code":"NOT_FOUND","data":{"code":"NOT_FOUND","httpStatus":404},"message":"Not found"}`},
		signpacetest.SignKoi:    {"/v1/envelopes", `{"error":{"code":"not_found","message":"Not found."}}`},
		signpacetest.DailyQuota: {"/v1/envelopes", `{"error":"Not Found","message":"Not found.","path":`},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			assert.Regexp(t, "^200", ask(t, vendor, "GET "+c.path, "", ""), name)
			for _, request := range []string{
				"GET /nowhere", "GET ", "PUT " + c.path, "HEAD " + c.path, "GET /" + c.path, "GET /." + c.path, "GET /x/.." + c.path, "GET " + c.path + "/a/b/",
			} {
				assert.Contains(t, ask(t, vendor, request, "", "", "Location", "Allow"), "404 [] [] "+c.body, "%s: %s", name, request)
			}
		})
	}
}

func TestDocumensosOverlappingRoutes(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	for path, want := range map[string]string{
		"/envelope/":                        "^400 .*Invalid envelope ID",
		"/envelope/item/audit-log/download": "^404 .*Envelope item not found",
		"/envelope/x/audit-log/download":    "^404 .*Document not found",
		"/envelope/x/certificate/download":  "^404 .*Document not found",
		"/envelope/x/other/download":        `^404 {"error":"Not found"}`,
	} {
		assert.Regexp(t, want, ask(t, vendor, "GET "+path, "", ""), path)
	}
}

func TestTheControlRoutesAnswer404ToAnotherMethod(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{})
	assert.Equal(t, `200 {"mails":[]}`, ask(t, vendor, "GET /_mock/outbox", "", ""))
	for _, request := range []string{"POST /_mock/outbox", "HEAD /_mock/stats", "GET /_mock//outbox", "GET /_mock/"} {
		assert.Regexp(t, "^404 .*want GET outbox", ask(t, vendor, request, "", ""), request)
	}
}
