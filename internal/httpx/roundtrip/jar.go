package roundtrip

import "net/http"

// WithJar returns a transport that sends and keeps cookies as an http.Client with that jar
// would. With a nil jar it returns transport.
func WithJar(transport http.RoundTripper, jar http.CookieJar) http.RoundTripper {
	if jar == nil {
		return transport
	}
	return jarTransport{transport, jar}
}

type jarTransport struct {
	next http.RoundTripper
	jar  http.CookieJar
}

func (t jarTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for _, cookie := range t.jar.Cookies(req.URL) {
		req.AddCookie(cookie)
	}
	resp, err := t.next.RoundTrip(req)
	if resp != nil {
		t.jar.SetCookies(req.URL, resp.Cookies())
	}
	return resp, err
}
