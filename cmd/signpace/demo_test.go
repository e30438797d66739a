package main

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/mockserver"
)

func TestDemo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := newDemo(&out)
		d.serve = func(_ context.Context, mock *mockserver.Server) (demoServer, error) {
			return demoServer{url: "http://127.0.0.1", transport: mock, stop: func() {}}, nil
		}
		require.NoError(t, d.load(t.Context(), samplePDF))
		require.NoError(t, d.run(t.Context(), &out))
		checkDemo(t, out.String())
	})
}

func TestTheDemoOnLoopback(t *testing.T) {
	if os.Getenv("SIGNPACE_FULL_SIZE") == "" {
		t.Skip("it takes 13 seconds on the real clock")
	}
	code, out := command(t, "demo", "--file", samplePDF)
	assert.Equal(t, exitDone, code)
	checkDemo(t, out)
}

func checkDemo(t *testing.T, out string) {
	t.Helper()
	assert.Contains(t, out, "shortened")
	assert.Regexp(t, `go-retryablehttp +[1-9]\d* +\d+ +\S+ +\d+ +[1-9]\n`, out)
	assert.Regexp(t, `signpace +0 +0 +\S+ +65 +0\n`, out)
}
