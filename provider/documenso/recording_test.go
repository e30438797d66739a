package documenso_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// recording is one file of testdata.
type recording struct {
	Request struct {
		Method, Path string
		Headers      map[string]string
		Body         json.RawMessage
		Parts        []struct {
			Name, Filename, ContentType string
			JSON                        json.RawMessage
			Size                        int
			Base64                      []byte
		}
	}
	Response struct {
		Status       int
		Headers      map[string]string
		Body         json.RawMessage
		BodyEncoding string
	}
}

// recordings returns all of them, by number.
func recordings(t *testing.T) map[int]*recording {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	all := map[int]*recording{}
	for _, path := range paths {
		number, err := strconv.Atoi(filepath.Base(path)[:3])
		require.NoError(t, err)
		raw, err := os.ReadFile(path)
		require.NoError(t, err)
		all[number] = &recording{}
		require.NoError(t, json.Unmarshal(raw, all[number]))
	}
	return all
}

func (r *recording) isWebhook() bool { return r.Request.Path == "/hook" }

func (r *recording) body() []byte {
	if r.Response.BodyEncoding != "base64" {
		return r.Response.Body
	}
	pdf, _ := base64.StdEncoding.DecodeString(string(bytes.Trim(r.Response.Body, `"`)))
	return pdf
}

func (r *recording) response() *http.Response {
	resp := &http.Response{StatusCode: r.Response.Status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(r.body()))}
	for name, value := range r.Response.Headers {
		resp.Header.Set(name, value)
	}
	return resp
}
