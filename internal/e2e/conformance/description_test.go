package conformance

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/signpace/signpace/internal/mockserver/apidesc"
)

// describe returns nil for a vendor that has no API description.
func describe(t *testing.T, vendor string) *apidesc.Description {
	t.Helper()
	return apidesc.Of(vendor)
}

// checkRequest returns the request's operation, and how the request departs from it.
func checkRequest(d *apidesc.Description, req *http.Request, body []byte) (name string, faults []apidesc.Fault) {
	name = d.Find(req.Method, req.URL.EscapedPath())
	if name == "" {
		return "", []apidesc.Fault{{Text: "no operation is " + req.Method + " " + req.URL.Path}}
	}
	op := d.Operations[name]
	for parameter := range req.URL.Query() {
		if !slices.Contains(op.Query, parameter) {
			faults = append(faults, apidesc.Fault{Text: "no query parameter is called " + parameter})
		}
	}
	mediaType, params, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	switch {
	case len(body) == 0:
		return name, faults
	case mediaType != "multipart/form-data":
		return name, append(faults, d.CheckJSON("body", op.Body, body)...)
	}
	for form := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return name, faults
		} else if err != nil {
			return name, append(faults, apidesc.Fault{Text: err.Error()})
		}
		value, _ := io.ReadAll(part) // from memory
		faults = append(faults, d.CheckPart(op.Body, part.FormName(), part.FileName() != "", value)...)
	}
}

// describedTransport holds every request, and every successful reply, to a description.
type describedTransport struct {
	description *apidesc.Description
	next        http.RoundTripper
	report      func(fault string)
}

func (d describedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	name, faults := checkRequest(d.description, req, body)
	resp, err := d.next.RoundTrip(req)
	if err == nil && resp.StatusCode < http.StatusMultipleChoices && strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		reply, readErr := io.ReadAll(resp.Body)
		_ = resp.Body.Close() // in memory
		resp.Body = io.NopCloser(bytes.NewReader(reply))
		if readErr == nil {
			faults = append(faults, d.description.CheckJSON("reply", d.description.Operations[name].Reply, reply)...)
		}
	}
	for _, fault := range faults {
		d.report(name + ": " + fault.Text)
	}
	return resp, err
}
