package signpace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/limitheader"
)

type route struct {
	Route
	method   string
	segments []string
}

// traits is the sum of the routes that match a request.
type traits struct {
	buckets                 []string
	exempt, keyed, readOnly bool
}

func parseRoute(r Route) (route, error) {
	method, path, hasMethod := strings.Cut(r.Pattern, " ")
	if !hasMethod {
		method, path = "", r.Pattern
	}
	if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, " ?") || method != strings.ToUpper(method) {
		return route{}, fmt.Errorf(`route %q: want a pattern such as "POST /v1/envelopes/{id}/remind"`, r.Pattern)
	}
	if r.Window > limitheader.LongestWindow {
		return route{}, fmt.Errorf("route %q: a window may last 32 days at most", r.Pattern)
	}
	if r.Limit < 0 || r.Window < 0 || r.Limit > 0 && (r.Window == 0 || r.Bucket == "") {
		return route{}, fmt.Errorf("route %q: a limit needs a bucket and a window, and neither may be negative", r.Pattern)
	}
	return route{Route: r, method: method, segments: strings.Split(path[1:], "/")}, nil
}

func (r route) matches(method, path string) bool {
	if r.method != "" && r.method != method {
		return false
	}
	rest, more := strings.TrimPrefix(path, "/"), true
	for _, want := range r.segments {
		if strings.HasSuffix(want, "...}") {
			return true
		}
		var got string
		got, rest, more = strings.Cut(rest, "/")
		if got != want && (got == "" || !strings.HasPrefix(want, "{")) {
			return false
		}
	}
	return !more
}

func matchRoutes(routes []route, method, path string) traits {
	var t traits
	for i := range routes {
		r := &routes[i]
		if !r.matches(method, path) {
			continue
		}
		if r.Bucket != "" && !slices.Contains(t.buckets, r.Bucket) {
			t.buckets = append(t.buckets, r.Bucket)
		}
		t.exempt = t.exempt || r.Exempt
		t.keyed = t.keyed || r.Keyed
		t.readOnly = t.readOnly || r.ReadOnly
	}
	return t
}
