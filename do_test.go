package signpace_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestDoSendsEachKindOfBodyAgainAfterARefusal(t *testing.T) {
	logo := signpace.FileFromBytes("logo.png", []byte("\x89PNG\x00"))
	for name, c := range map[string]struct {
		in                any
		header            signpace.CallOption
		contentType, body string
	}{
		"nothing":        {},
		"JSON":           {in: map[string]int{"a": 1}, contentType: "application/json", body: `{"a":1}`},
		"JSON text":      {in: json.RawMessage(`[1]`), contentType: "application/json", body: `[1]`},
		"a form":         {in: url.Values{"name": {"A & B"}}, contentType: "application/x-www-form-urlencoded", body: "name=A+%26+B"},
		"a file":         {in: logo, contentType: "image/png", body: "\x89PNG\x00"},
		"a file pointer": {in: &logo, contentType: "image/png", body: "\x89PNG\x00"},
		"an empty file":  {in: signpace.FileFromBytes("empty", nil), contentType: "application/octet-stream"},
		"a chosen type":  {in: logo, header: signpace.WithHeader("content-type", "image/x-logo"), contentType: "image/x-logo", body: "\x89PNG\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				stub := testkit.Script(testkit.Reply(http.StatusTooManyRequests, "", "Retry-After: 1"), testkit.Success())
				require.NoError(t, stub.Client(t, letssign.New()).Do(t.Context(), "PUT", "/logo", c.in, nil, c.header))
				require.Len(t, stub.Seen(), 2)
				for _, seen := range stub.Seen() {
					assert.Equal(t, c.contentType, seen.Header.Get("Content-Type"))
					assert.Equal(t, c.body, seen.Body)
					assert.Equal(t, int64(len(c.body)), seen.Length)
				}
			})
		})
	}
}

func TestDoSendsAMultipartFormWithFilesOfAnyType(t *testing.T) {
	stub := testkit.Script(testkit.Success())
	logo, list := signpace.FileFromBytes("logo.png", []byte("not a PDF")), signpace.FileFromBytes("list", []byte("a,b"))
	form := []signpace.FormPart{{Name: "title", Value: "Ours"}, {Name: "logo", File: &logo}, {Name: "list", File: &list, ContentType: "text/csv"}}
	require.NoError(t, stub.Client(t, letssign.New()).Do(t.Context(), "POST", "/brand", form, nil))
	want := map[string]string{"title": "Ours", "logo": "logo.png as image/png;", "list": "list as text/csv;"}
	assert.Equal(t, want, testkit.Parts(t, stub.Seen()[0]))
	assert.Contains(t, stub.Seen()[0].Body, "not a PDF")
	assert.Empty(t, logo.Digest(), "the caller's file is left as it was")
}

func TestDoAddsHeaders(t *testing.T) {
	stub := testkit.Script(testkit.Success())
	require.NoError(t, stub.Client(t, letssign.New()).Do(t.Context(), "GET", "/a", nil, nil,
		signpace.WithHeader("Accept", "text/csv"), signpace.WithHeader("accept", "text/plain"), signpace.WithHeader("User-Agent", "hr/1")))
	header := stub.Seen()[0].Header
	assert.Equal(t, []string{"text/csv", "text/plain"}, header["Accept"])
	assert.Equal(t, []string{"hr/1"}, header["User-Agent"])
}

func TestDoRefusesWhatItCannotSendAsAsked(t *testing.T) {
	stub := testkit.Script(testkit.Success())
	client := stub.Client(t, letssign.New())
	do := func(in any, opt signpace.CallOption) error { return client.Do(t.Context(), "POST", "/a", in, nil, opt) }
	for want, err := range map[string]error{
		"which a retry can open":  do(strings.NewReader("a"), nil),
		"json.RawMessage":         do([]byte(`{}`), nil),
		"no Open function":        do(signpace.File{Name: "a"}, nil),
		"missing.csv":             do([]signpace.FormPart{{Name: "f", File: new(signpace.FileFromPath("missing.csv"))}}, nil),
		"line break":              do(nil, signpace.WithHeader("X-Note", "a\r\nX-Other: b")),
		`ContentType of part "a"`: do([]signpace.FormPart{{Name: "a", ContentType: "text/csv\r\n\r\nadded"}}, nil),
		`Disposition of part "a"`: do([]signpace.FormPart{{Name: "a", Disposition: "form-data\r\nX-Other: b"}}, nil),
		"no space or colon":       do(nil, signpace.WithHeader("X-Note:", "a")),
		"from its key":            do(nil, signpace.WithHeader("authorization", "Bearer other")),
		"WithIdempotencyKey":      do(nil, signpace.WithHeader("Idempotency-Key", "k")),
		"sets Host":               do(nil, signpace.WithHeader("Host", "other.example")),
		"its boundary":            do([]signpace.FormPart{{Name: "a"}}, signpace.WithHeader("Content-Type", "multipart/mixed")),
	} {
		require.ErrorIs(t, err, signpace.ErrInvalidRequest, want)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, stub.Seen())
}

func TestDoWritesAnyReplyToAWriter(t *testing.T) {
	for contentType, body := range map[string]string{"text/csv": "a,b\n", "text/html": "<p>", "application/json": `{"a":1}`, "": ""} {
		var got bytes.Buffer
		client := testkit.Script(testkit.Reply(http.StatusOK, body, "Content-Type: "+contentType)).Client(t, letssign.New())
		require.NoError(t, client.Do(t.Context(), "GET", "/export", nil, &got))
		assert.Equal(t, body, got.String())
	}

	var got bytes.Buffer
	client := testkit.Script(testkit.Reply(http.StatusNotFound, "no such export")).Client(t, letssign.New())
	require.ErrorIs(t, client.Do(t.Context(), "GET", "/export", nil, &got), signpace.ErrNotFound)
	assert.Empty(t, got.String(), "an error's body is not the export")
}

func TestDoGoesOnWithAReplyThatWasCutOff(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		bodies := []io.Reader{io.MultiReader(strings.NewReader("a,b"), iotest.ErrReader(io.ErrUnexpectedEOF)), strings.NewReader("a,b,c")}
		transport := testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			body := bodies[0]
			bodies = bodies[1:]
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(body), ContentLength: -1, Request: req}, nil
		})
		client := must(signpace.New(letssign.New(), signpacetest.APIKey, signpace.WithHTTPClient(&http.Client{Transport: transport})))
		var got bytes.Buffer
		require.NoError(t, client.Do(t.Context(), "GET", "/export", nil, &got))
		assert.Equal(t, "a,b,c", got.String())
	})
}
