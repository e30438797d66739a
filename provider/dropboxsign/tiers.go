package dropboxsign

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
)

// The standard tier is the key's own limit. The other two report under the same header names.
const (
	highTier = "high"
	testTier = "test"
	// quotaBucket keeps a spent monthly quota from holding up downloads, which share the sends' tier.
	quotaBucket = "signature requests"
)

// sendPaths are the routes that create an envelope and mail it.
func sendPaths() []string {
	return []string{
		"/signature_request/send", "/signature_request/send_with_template",
		"/signature_request/create_embedded", "/signature_request/create_embedded_with_template",
		"/signature_request/bulk_send_with_template", "/signature_request/bulk_create_embedded_with_template",
	}
}

func isSend(req *http.Request) bool {
	return slices.ContainsFunc(sendPaths(), func(path string) bool { return strings.HasSuffix(req.URL.Path, path) })
}

// routes also lists the high tier's routes that only [signpace.Client.Do] reaches.
func (p *provider) routes() []signpace.Route {
	high := func(pattern string) signpace.Route {
		return signpace.Route{Pattern: pattern, Bucket: highTier, Limit: 25, Window: time.Minute, Tier: true}
	}
	var routes []signpace.Route
	for _, path := range sendPaths() {
		send := high("POST " + path)
		if p.testMode {
			send.Bucket, send.Limit = testTier, 10
		}
		routes = append(routes, send, signpace.Route{Pattern: send.Pattern, Bucket: quotaBucket})
	}
	if p.testMode {
		routes = append(routes, signpace.Route{Pattern: "POST " + createTemplatePath, Bucket: testTier, Limit: 10, Window: time.Minute, Tier: true})
	}
	for _, action := range []string{"files", "files_as_data_uri", "files_as_file_url"} {
		routes = append(routes, high("GET /signature_request/"+action+"/{id}"), high("GET /template/"+action+"/{id}"))
	}
	return append(routes,
		high("GET /signature_request/final_copy/{id}"), high("POST /template/create_embedded_draft"), high("POST /unclaimed_draft/create"),
		high("POST /unclaimed_draft/create_embedded"), high("POST /unclaimed_draft/create_embedded_with_template"))
}

// tierOf returns the bucket of req's tier, which is empty for the standard one.
func (p *provider) tierOf(req *http.Request) string {
	for _, route := range p.routes() {
		_, pattern, _ := strings.Cut(route.Pattern, " ")
		path, hasID := strings.CutSuffix(pattern, "{id}")
		if route.Tier && (strings.HasSuffix(req.URL.Path, path) || hasID && strings.Contains(req.URL.Path, path)) {
			return route.Bucket
		}
	}
	return ""
}
