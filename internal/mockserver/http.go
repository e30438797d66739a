package mockserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const maxRequestBody = 256 << 20

// Object is a JSON object. It is untyped because each vendor has its own fields.
type Object = map[string]any

// Request is an API request whose body has been read.
type Request struct {
	Method string
	Path   string // escaped, and below the base path
	Host   string
	Query  url.Values
	Header http.Header
	Body   []byte
	Parts  []Part // of a multipart body

	unknownName   string // describes a field that the API description lacks
	toOAuthServer bool
	toOwnAccount  bool // the path is below the base path of the account that serves it
	route         route
	PathValue     func(wildcard string) string

	Now            time.Time
	Decision       Decision // from the account's main limiter; Admit sets it for Finish to report
	SecondDecision Decision // the same, for a vendor that reports a second limit
}

// Part is one part of a multipart body.
type Part struct {
	Name, Filename, ContentType string
	Disposition                 string // the whole header
	Data                        []byte
}

func readRequest(raw *http.Request, basePath string) (*Request, error) {
	body, err := io.ReadAll(io.LimitReader(raw.Body, maxRequestBody))
	if err != nil {
		return nil, err
	}
	r := &Request{Method: raw.Method, Host: raw.Host, Query: raw.URL.Query(), Header: raw.Header, Body: body, PathValue: raw.PathValue}
	if below, ok := strings.CutPrefix(raw.URL.EscapedPath(), basePath); ok {
		r.Path = below
	}
	mediaType, params, _ := mime.ParseMediaType(raw.Header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		return r, nil
	}
	for reader := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		p, err := reader.NextPart()
		if errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && len(r.Parts) > 0 {
			return r, nil
		} else if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(p)
		if err != nil {
			return nil, err
		}
		r.Parts = append(r.Parts, Part{p.FormName(), p.FileName(), p.Header.Get("Content-Type"), p.Header.Get("Content-Disposition"), data})
	}
}

// Pattern returns the key in [Routes] that the request matched, or "" if it matched none.
func (r *Request) Pattern() string { return r.route.pattern }

// APIKey is the bearer token, the bare key, or the user name of HTTP Basic authentication.
func (r *Request) APIKey() string {
	if user, _, isBasic := (&http.Request{Header: r.Header}).BasicAuth(); isBasic {
		return user
	}
	return strings.TrimSpace(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer"))
}

// Part returns the first part with the given name, or the zero Part.
func (r *Request) Part(name string) Part {
	for _, p := range r.Parts {
		if p.Name == name {
			return p
		}
	}
	return Part{}
}

// Reply is a response that the server has not written yet.
type Reply struct {
	WorkTime time.Duration // how long the server works before it answers
	Status   int
	Header   http.Header
	Body     []byte
	// OverLimit counts a reply as a refusal although its status is not 429.
	OverLimit bool
}

// JSONReply returns a reply with a JSON body.
func JSONReply(status int, body Object) *Reply {
	encoded, _ := json.Marshal(body) // only plain values get here
	return &Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: encoded}
}

// OK returns a 200 reply with a JSON body.
func OK(body Object) *Reply { return JSONReply(http.StatusOK, body) }

// PDFReply returns a 200 reply with a PDF. disposition is "inline" or "attachment".
func PDFReply(disposition, name string, pdf []byte) *Reply {
	return &Reply{Status: http.StatusOK, Header: http.Header{
		"Content-Type":        {"application/pdf"},
		"Content-Disposition": {mime.FormatMediaType(disposition, map[string]string{"filename": name})},
	}, Body: pdf}
}

// WithRetryAfter sets the Retry-After header to at least one second, and returns rep.
func (rep *Reply) WithRetryAfter(wait time.Duration) *Reply {
	rep.Header.Set("Retry-After", CeilSeconds(max(wait, 1)))
	return rep
}

// SetLimitHeaders sets the headers prefix-Limit and prefix-Remaining, each followed by suffix.
func (rep *Reply) SetLimitHeaders(prefix, suffix string, d Decision) {
	rep.Header.Set(prefix+"-Limit"+suffix, strconv.Itoa(d.Limit))
	rep.Header.Set(prefix+"-Remaining"+suffix, strconv.Itoa(d.Remaining))
}

func (rep *Reply) write(w http.ResponseWriter, cut bool) {
	maps.Copy(w.Header(), rep.Header)
	w.Header().Set("Content-Length", strconv.Itoa(len(rep.Body)))
	w.WriteHeader(rep.Status)
	if cut {
		rep.Body = rep.Body[:len(rep.Body)/2]
	}
	_, _ = w.Write(rep.Body) //nolint:gosec // the body is JSON, a PDF or escaped HTML, sent with its Content-Type
}

// CeilSeconds formats d as whole seconds, rounded up.
func CeilSeconds(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }

// Timestamp writes a time as JavaScript does, and the zero time as null.
func Timestamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// OrNull returns value, or nil for the zero value, so that JSON shows it as null.
func OrNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
