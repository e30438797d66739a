package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// description has the names and types of a vendor's own API description.
type description struct {
	Operations map[string]describedOperation // by method and path
	Types      map[string]map[string]string
}

type describedOperation struct {
	Query       []string
	Body, Reply string
}

var descriptions sync.Map // by vendor, since they are large

// describe returns nil for a vendor that has no description in testdata.
func describe(t *testing.T, vendor string) *description {
	t.Helper()
	if cached, ok := descriptions.Load(vendor); ok {
		d, _ := cached.(*description)
		return d
	}
	text, err := os.ReadFile("testdata/" + vendor + ".json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	require.NoError(t, err)
	d := &description{}
	require.NoError(t, json.Unmarshal(text, d))
	descriptions.Store(vendor, d)
	return d
}

// operation finds the request's operation. A path with fewer wildcards goes first.
func (d *description) operation(req *http.Request) (name string, found bool) {
	_, path, _ := strings.Cut(req.URL.EscapedPath(), "/v") // a description's paths start at the version
	got := strings.Split(req.Method+" /v"+path, "/")
	for candidate := range d.Operations {
		matches := slices.EqualFunc(strings.Split(candidate, "/"), got, func(want, got string) bool { return want == got || want[0] == '{' })
		if matches && (!found || strings.Count(candidate, "{") < strings.Count(name, "{")) {
			name, found = candidate, true
		}
	}
	return name, found
}

// checkRequest returns the request's operation, and how the request departs from it.
func (d *description) checkRequest(req *http.Request, body []byte) (name string, faults []string) {
	name, found := d.operation(req)
	if !found {
		return "", []string{"no operation is " + req.Method + " " + req.URL.Path}
	}
	op := d.Operations[name]
	for parameter := range req.URL.Query() {
		if !slices.Contains(op.Query, parameter) {
			faults = append(faults, "no query parameter is called "+parameter)
		}
	}
	mediaType, params, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	switch {
	case len(body) == 0:
		return name, faults
	case mediaType == "multipart/form-data":
		return name, append(faults, d.checkForm(op.Body, multipart.NewReader(bytes.NewReader(body), params["boundary"]))...)
	}
	return name, append(faults, d.checkJSON("body", op.Body, body)...)
}

// checkForm takes a part with no name for the whole body, and a named one for a top-level field.
func (d *description) checkForm(bodyType string, form *multipart.Reader) (faults []string) {
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return faults
		} else if err != nil {
			return append(faults, err.Error())
		}
		value, _ := io.ReadAll(part) // from memory
		name, _, _ := strings.Cut(part.FormName(), "[")
		fieldType, known := d.Types[bodyType][name]
		switch isFile := part.Header.Get("Content-Type") == "application/pdf"; {
		case name == "" && !isFile:
			faults = append(faults, d.checkJSON("body", bodyType, value)...)
		case name != "" && !known:
			faults = append(faults, bodyType+" has no field "+name)
		case !isFile && fieldType != "string":
			faults = append(faults, d.checkJSON(name, fieldType, value)...)
		}
	}
}

// checkJSON returns how text departs from the type. It allows null for any type.
func (d *description) checkJSON(at, typeName string, text []byte) (faults []string) {
	var (
		list   []json.RawMessage
		fields map[string]json.RawMessage
		err    error
	)
	element, isList := strings.CutPrefix(typeName, "[]")
	switch {
	case isList:
		err = json.Unmarshal(text, &list)
	case typeName == "string":
		err = json.Unmarshal(text, new(string))
	case typeName == "integer":
		err = json.Unmarshal(text, new(int64))
	case typeName == "boolean":
		err = json.Unmarshal(text, new(bool))
	case typeName == "object":
		err = json.Unmarshal(text, new(map[string]json.RawMessage))
	default:
		err = json.Unmarshal(text, &fields)
	}
	if err != nil {
		return []string{fmt.Sprintf("%s is not of type %q: %.40s", at, typeName, text)}
	}
	for _, item := range list {
		faults = append(faults, d.checkJSON(at+"[]", element, item)...)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fieldType, known := d.Types[typeName][name]; known {
			faults = append(faults, d.checkJSON(at+"."+name, fieldType, fields[name])...)
		} else {
			faults = append(faults, fmt.Sprintf("%s: %s has no field %s", at, typeName, name))
		}
	}
	return faults
}

// describedTransport holds every request, and every successful reply, to a description.
type describedTransport struct {
	*description
	next   http.RoundTripper
	report func(fault string)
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
	name, faults := d.checkRequest(req, body)
	resp, err := d.next.RoundTrip(req)
	if err == nil && resp.StatusCode < http.StatusMultipleChoices && strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		reply, readErr := io.ReadAll(resp.Body)
		_ = resp.Body.Close() // in memory
		resp.Body = io.NopCloser(bytes.NewReader(reply))
		if readErr == nil {
			faults = append(faults, d.checkJSON("reply", d.Operations[name].Reply, reply)...)
		}
	}
	for _, fault := range faults {
		d.report(name + ": " + fault)
	}
	return resp, err
}
