package main

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

// Each command of the README's session must succeed, and print what the README shows, if it shows anything.
func TestTheReadmesSessionWorksAsWritten(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("../../examples/bulk")))
	t.Chdir(folder)
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true})

	session := regexp.MustCompile("(?s)```console(\n.*?)\n```").FindStringSubmatch(strings.ReplaceAll(string(readme), "\r\n", "\n"))[1]
	session = strings.NewReplacer("\\\n", "", "http://127.0.0.1:8025", vendor.AuthURL(), "$sign", vendor.AuthURL()+"/_mock/sign?email").Replace(session)
	ran := 0
	for _, step := range strings.Split(session, "\n$ ")[1:] {
		line, shown, _ := strings.Cut(step, "\n")
		switch words := shellWords(line); words[0] {
		case "signpace":
			code, out := command(t, words[1:]...)
			require.Equal(t, exitDone, code, "%s\n%s", line, out)
			if shown != "" {
				assert.Equal(t, shown+"\n", out)
			}
			ran++
		case "curl": // curl URL -d BODY
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, words[1], strings.NewReader(words[3]))
			require.NoError(t, err)
			resp, err := vendor.Transport().RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Less(t, resp.StatusCode, http.StatusMultipleChoices, line)
		}
	}
	assert.Positive(t, ran)
}

// shellWords splits a line at its spaces, apart from those inside quotes.
func shellWords(line string) (words []string) {
	for _, match := range regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`).FindAllStringSubmatch(line, -1) {
		words = append(words, match[1]+match[2]+match[3])
	}
	return words
}
