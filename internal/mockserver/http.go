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

// object is a JSON object. It is untyped because each vendor has its own fields.
type object = map[string]any

type request struct {
	method string
	path   string // escaped, and below the base path
	host   string
	query  url.Values
	header http.Header
	body   []byte
	parts  []part // of a multipart body

	route     route
	pathValue func(wildcard string) string

	now      time.Time
	decision Decision // of the key's limiter; zero if it was not asked
	quota    Decision // of the account's allowance, where replies report it
}

type part struct {
	name, filename, contentType string
	disposition                 string // the whole header
	data                        []byte
}

func readRequest(raw *http.Request, basePath string) (*request, error) {
	body, err := io.ReadAll(io.LimitReader(raw.Body, maxRequestBody))
	if err != nil {
		return nil, err
	}
	r := &request{method: raw.Method, host: raw.Host, query: raw.URL.Query(), header: raw.Header, body: body, pathValue: raw.PathValue}
	if below, ok := strings.CutPrefix(raw.URL.EscapedPath(), basePath); ok {
		r.path = below
	}
	mediaType, params, _ := mime.ParseMediaType(raw.Header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		return r, nil
	}
	for reader := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		p, err := reader.NextPart()
		if errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && len(r.parts) > 0 {
			return r, nil
		} else if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(p)
		if err != nil {
			return nil, err
		}
		r.parts = append(r.parts, part{p.FormName(), p.FileName(), p.Header.Get("Content-Type"), p.Header.Get("Content-Disposition"), data})
	}
}

// apiKey is the bearer token, the bare key, or the user name of HTTP Basic authentication.
func (r *request) apiKey() string {
	if user, _, isBasic := (&http.Request{Header: r.header}).BasicAuth(); isBasic {
		return user
	}
	return strings.TrimSpace(strings.TrimPrefix(r.header.Get("Authorization"), "Bearer"))
}

func (r *request) part(name string) part {
	for _, p := range r.parts {
		if p.name == name {
			return p
		}
	}
	return part{}
}

type reply struct {
	takes  time.Duration // how long the server works before it answers
	status int
	header http.Header
	body   []byte
	// overLimit counts a reply as a refusal although its status is not 429.
	overLimit bool
}

func jsonReply(status int, body object) *reply {
	encoded, _ := json.Marshal(body) // only plain values get here
	return &reply{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: encoded}
}

func ok(body object) *reply { return jsonReply(http.StatusOK, body) }

func pdfReply(disposition, name string, pdf []byte) *reply {
	return &reply{status: http.StatusOK, header: http.Header{
		"Content-Type":        {"application/pdf"},
		"Content-Disposition": {mime.FormatMediaType(disposition, map[string]string{"filename": name})},
	}, body: pdf}
}

func (rep *reply) retryAfter(wait time.Duration) *reply {
	rep.header.Set("Retry-After", secondsUp(max(wait, 1)))
	return rep
}

// count sets a Limit and a Remaining header.
func (rep *reply) count(prefix, suffix string, d Decision) {
	rep.header.Set(prefix+"-Limit"+suffix, strconv.Itoa(d.Limit))
	rep.header.Set(prefix+"-Remaining"+suffix, strconv.Itoa(d.Remaining))
}

func (rep *reply) write(w http.ResponseWriter, cut bool) {
	maps.Copy(w.Header(), rep.header)
	w.Header().Set("Content-Length", strconv.Itoa(len(rep.body)))
	w.WriteHeader(rep.status)
	if cut {
		rep.body = rep.body[:len(rep.body)/2]
	}
	_, _ = w.Write(rep.body) //nolint:gosec // the body is JSON, a PDF or escaped HTML, sent with its Content-Type
}

func secondsUp(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }

// stamp writes a time as JavaScript does, and the zero time as null.
func stamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
