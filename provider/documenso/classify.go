package documenso

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// An organisation's refusal for longer than the address limiter's minute is a quota.
const longestWindowSeconds = 60

type problem struct {
	Message wire.Text `json:"message"`
	Error   wire.Text `json:"error"` // on downloads, and from the address limiter
	Code    string    `json:"code"`
	Data    struct {
		Code string `json:"code"` // the real one: the outer says INTERNAL_SERVER_ERROR for most
	} `json:"data"`
	Issues []struct {
		Message string            `json:"message"`
		Path    []json.RawMessage `json:"path"`
	} `json:"issues"`
}

func (*provider) Classify(resp *http.Response, body []byte) signpace.Verdict {
	var p problem
	_ = json.Unmarshal(body, &p) // any other body leaves the verdict to the status
	v := signpace.Verdict{Code: cmp.Or(p.Data.Code, p.Code), Message: p.message()}
	switch v.Code {
	case "TOO_MANY_REQUESTS":
		v.Kind, v.Bucket = limitKind(resp, v.Message), classOf(resp.Request)
	case "LIMIT_EXCEEDED":
		v.Kind, v.Bucket = signpace.ErrQuotaExceeded, classOf(resp.Request)
	case "EXPIRED_CODE", "UNAUTHORIZED":
		v.Kind = signpace.ErrUnauthorized
		if strings.Contains(v.Message, "set the action auth") { // a 401, although the token is good
			v.Kind = signpace.ErrInvalidRequest
			v.Message += "; actionAuth and globalActionAuth need Documenso's enterprise licence"
		}
	case "DOCUMENT_NOT_COMPLETE":
		v.Kind = signpace.ErrNotReady
	case "INTERNAL_SERVER_ERROR":
		v.Kind = mistakeKind(v.Message)
	}
	return v
}

func (p problem) message() string {
	parts := []string{string(cmp.Or(p.Message, p.Error))}
	for _, issue := range p.Issues {
		var at []string
		for _, step := range issue.Path {
			at = append(at, strings.Trim(string(step), `"`))
		}
		parts = append(parts, strings.Join(at, ".")+": "+issue.Message)
	}
	return strings.Join(parts, "; ")
}

// limitKind tells an organisation's window from its quota. On a download the two
// look alike, and pass for a window.
func limitKind(resp *http.Response, message string) error {
	wait, _ := strconv.ParseFloat(resp.Header.Get("Retry-After"), 64)
	if wait > longestWindowSeconds || strings.Contains(message, "fair use") {
		return signpace.ErrQuotaExceeded
	}
	return signpace.ErrRateLimited
}

// classOf names the narrowest counter that could have refused req.
func classOf(req *http.Request) string {
	for _, route := range classRoutes() {
		if method, path, _ := strings.Cut(route.Pattern, " "); req.Method == method && strings.HasSuffix(req.URL.Path, path) {
			return route.Bucket
		}
	}
	return callsBucket
}

// mistakeKind knows the caller's mistakes that the server answers with a 500.
func mistakeKind(message string) error {
	switch message {
	case "Document not found":
		return signpace.ErrNotFound
	case "Can not send draft document", "Can not send completed document", "Document has no recipients":
		return signpace.ErrInvalidRequest
	}
	return nil
}
