package signpace

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/upload"
	"github.com/signpace/signpace/internal/pace/route"
)

const maxRedirects = 10

// followRedirects is the layer that follows the redirects of a read. It never follows those of
// a write: that would turn a POST into a GET, whose 200 would look like the write's success.
func (p *pipeline) followRedirects(next layer) layer {
	return func(ctx context.Context, first request) result {
		res := next(ctx, first)
		var via []*http.Request
		for req := first; isRedirect(res.response) && !res.transient && route.SafeMethod(first.http.Method); {
			via = append(via, req.http)
			target, err := req.http.URL.Parse(res.response.Header.Get("Location"))
			if err != nil {
				return res
			}
			req = first.redirectedTo(ctx, &http.Request{Method: first.http.Method, URL: target, Response: res.response})
			err = p.checkRedirect(req.http, via)
			if err == nil && len(via) >= maxRedirects {
				err = errors.New("too many redirects")
			}
			if err != nil {
				if !errors.Is(err, http.ErrUseLastResponse) {
					res.err.Err = redact.Error(err, first.credential.token)
				}
				return res
			}
			before := res
			res = next(ctx, req)
			res.attempts, res.waited = before.attempts, before.waited+res.waited
		}
		return res
	}
}

func isRedirect(resp *http.Response) bool {
	if resp == nil || resp.Header.Get("Location") == "" {
		return false
	}
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

// redirectedTo returns the request for a redirect's target. Another origin gets none of r's
// headers and no credential, and does not count against the API's limits.
func (r request) redirectedTo(ctx context.Context, target *http.Request) request {
	origin := r.http.URL
	if target.URL.Scheme == origin.Scheme && strings.EqualFold(target.URL.Host, origin.Host) {
		target.Header = r.http.Header.Clone()
	} else {
		target.Header, r.credential.header, r.Exempt = http.Header{}, "", true
	}
	r.http, r.body = target.WithContext(ctx), upload.Body{}
	return r
}
