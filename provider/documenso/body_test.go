package documenso_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fields is a request's body, flattened: it maps paths such as "payload.recipients.0.email"
// to strings, float64 numbers and booleans. Empty objects and lists have no entry.
type fields map[string]any

func (f fields) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			f.add(strings.TrimPrefix(path+"."+name, "."), inner)
		}
	case []any:
		for i, inner := range value {
			f.add(fmt.Sprint(path, ".", i), inner)
		}
	default:
		f[path] = value
	}
}

func (f fields) addJSON(t *testing.T, path string, text []byte) {
	t.Helper()
	if len(text) == 0 {
		return
	}
	var value any
	require.NoError(t, json.Unmarshal(text, &value))
	f.add(path, value)
}

func (f fields) addFile(part, filename, contentType string, size int) {
	f[part+"."+filename] = fmt.Sprintf("%s, %d bytes", contentType, size)
}

// with returns a copy that has the changes. A nil value removes a path and all below it.
func (f fields) with(changes fields) fields {
	changed := maps.Clone(f)
	for path, value := range changes {
		maps.DeleteFunc(changed, func(old string, _ any) bool { return old == path || strings.HasPrefix(old, path+".") })
		if value != nil {
			changed.add(path, value)
		}
	}
	return changed
}

// recordedBody returns the body that the real server was sent.
func (r *recording) recordedBody(t *testing.T) fields {
	t.Helper()
	body := fields{}
	body.addJSON(t, "", r.Request.Body)
	for _, part := range r.Request.Parts {
		if part.Filename != "" {
			body.addFile(part.Name, part.Filename, part.ContentType, part.Size)
		} else {
			body.addJSON(t, part.Name, part.JSON)
		}
	}
	return body
}

// sentBody returns the body that the client sends. It reduces an externalId to its
// idempotency key, since the recordings have no prefix or fingerprint.
func sentBody(t *testing.T, req *http.Request) fields {
	t.Helper()
	body := fields{}
	if req.Body == nil {
		return body
	}
	if req.Header.Get("Content-Type") == "application/json" {
		body.addJSON(t, "", readAll(t, req.Body))
		return body
	}
	form, err := req.MultipartReader()
	require.NoError(t, err)
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		if part.FileName() != "" {
			body.addFile(part.FormName(), part.FileName(), part.Header.Get("Content-Type"), len(readAll(t, part)))
		} else {
			body.addJSON(t, part.FormName(), readAll(t, part))
		}
	}
	if body["payload.type"] == "TEMPLATE" {
		return body
	}
	externalID := regexp.MustCompile(`^sp:(.+):[0-9a-f]{32}$`).FindStringSubmatch(fmt.Sprint(body["payload.externalId"]))
	require.NotNil(t, externalID, "a form must have signpace's externalId")
	body["payload.externalId"] = externalID[1]
	return body
}

func readAll(t *testing.T, r io.Reader) []byte {
	t.Helper()
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return data
}
