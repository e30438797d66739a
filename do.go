package signpace

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/httpx/upload"
)

// Do calls any endpoint, with the same pacing, retries, idempotency keys and
// errors as the typed calls. It appends path, which starts with a slash and may
// carry a query, to the base URL; escape the ids in it with [url.PathEscape].
// [WithHeader] adds a header.
//
// The type of in chooses the request's body:
//
//   - nil: no body
//   - [url.Values]: a URL-encoded form
//   - a slice of [FormPart]: a multipart form, whose files are streamed
//   - [File]: the file's bytes, streamed, with the Content-Type of its name's extension
//   - anything else: JSON
//
// If out is an [io.Writer], it gets the bytes of the reply, up to 512 MiB. Do recovers from a cut as
// [EnvelopeService.Download] does. Otherwise, unless out is nil, Do decodes a JSON reply of up to 16 MiB into it.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	return c.run(ctx, "Client.Do", opts, func(ctx context.Context, call *Call) error {
		call.untyped = true
		body, err := bodyOf(ctx, in)
		if err != nil {
			return err
		}
		read := readJSON(out)
		if w, isWriter := out.(io.Writer); isWriter {
			sink := replybody.NewSink(w)
			read = func(resp *http.Response) error { return replybody.Bytes(resp, sink) }
		}
		return call.sendBody(ctx, Request{Method: method, Path: path}, body, read)
	})
}

// bodyOf returns the body for the in of [Client.Do].
func bodyOf(ctx context.Context, in any) (upload.Body, error) {
	switch in := in.(type) {
	case url.Values:
		return upload.Bytes("application/x-www-form-urlencoded", []byte(in.Encode())), nil
	case []FormPart:
		parts, err := checkedParts(ctx, in)
		if err != nil {
			return upload.Body{}, err
		}
		return formBody(parts)
	case File:
		return fileBody(ctx, &in)
	case *File:
		return fileBody(ctx, in)
	case json.Marshaler: // its author has said what JSON it is, even if it is a reader too
	case io.Reader, []byte: // encoding/json would turn these into {} and base64
		return upload.Body{}, invalid("in", "pass bytes as a signpace.File, which a retry can open again, or JSON text as a json.RawMessage")
	}
	return Request{JSON: in}.body()
}

func fileBody(ctx context.Context, file *File) (upload.Body, error) {
	file, err := measured(ctx, file)
	if err != nil {
		return upload.Body{}, err
	}
	return upload.Whole(file.upload()), nil
}

// checkedParts checks the parts' headers and measures their files. It returns a copy, so that
// goroutines can share the caller's slice.
func checkedParts(ctx context.Context, parts []FormPart) ([]FormPart, error) {
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch { // mime/multipart writes a header as it is, so a line break would start another or the content
		case strings.ContainsFunc(part.ContentType, unicode.IsControl):
			return nil, invalid("in", "the ContentType of part %q has a line break or another control character", part.Name)
		case strings.ContainsFunc(part.Disposition, unicode.IsControl):
			return nil, invalid("in", "the Disposition of part %q has a line break or another control character", part.Name)
		case part.File == nil:
			continue
		}
		file, err := measured(ctx, part.File)
		if err != nil {
			return nil, err
		}
		parts[i].File = file
	}
	return parts, nil
}

// measured reads a file of any type once, so that each attempt can be held to the same bytes.
func measured(ctx context.Context, file *File) (*File, error) {
	if file == nil || file.Open == nil {
		return nil, invalid("in", "a file has no Open function; use FileFromPath or FileFromBytes")
	}
	checked, err := upload.Measure(ctx, file.Open)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, &Error{Err: ctx.Err()}
	case err != nil:
		return nil, &Error{Kind: ErrInvalidRequest, Field: "in", Err: err}
	}
	checked.ContentType = cmp.Or(mime.TypeByExtension(path.Ext(file.Name)), "application/octet-stream")
	return &File{Name: file.Name, Open: file.Open, checked: checked}, nil
}

// WithHeader adds a header to each request of a call. Repeat it for more headers, or more values of
// one. It replaces signpace's own User-Agent and Content-Type. It can't set the header that carries
// the key, the Content-Type of a multipart form, or Idempotency-Key: use [WithIdempotencyKey].
func WithHeader(name, value string) CallOption {
	name = http.CanonicalHeaderKey(name)
	return func(c *callConfig) error {
		switch {
		case name == "" || strings.ContainsFunc(name, notInHeaderName):
			return invalid("WithHeader", "a header's name must be letters, digits and marks such as -, with no space or colon")
		case strings.ContainsFunc(value, unicode.IsControl):
			return invalid("WithHeader", "the value of %s has a line break or another control character", name)
		case name == "Idempotency-Key":
			return invalid("WithHeader", "use WithIdempotencyKey for Idempotency-Key")
		case name == "Host", name == "Content-Length", name == "Transfer-Encoding":
			return invalid("WithHeader", "net/http sets %s by itself", name)
		}
		if c.header == nil {
			c.header = http.Header{}
		}
		c.header.Add(name, value)
		return nil
	}
}

// notInHeaderName reports whether r is outside the token characters of RFC 9110.
func notInHeaderName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// addHeaders adds the headers from [WithHeader] to req.
func (c *Call) addHeaders(req request) error {
	for name, values := range c.header {
		switch {
		case name == req.credential.header:
			return invalid("WithHeader", "the client sets %s from its key or token source", name)
		case name == "Content-Type" && strings.HasPrefix(req.body.ContentType, "multipart/"):
			return invalid("WithHeader", "the Content-Type of a multipart form holds its boundary, so it can't be replaced")
		}
		req.http.Header[name] = slices.Clone(values)
	}
	return nil
}
