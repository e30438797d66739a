package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

func (j job) sendOne(more ...string) (int, string) {
	return command(j.t, append([]string{"send", "--provider", j.provider, "--base-url", j.vendor.BaseURL(), "--yes"}, more...)...)
}

func TestSendWithAJournalMailsOnce(t *testing.T) {
	t.Parallel()
	for _, vendor := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
		t.Run(string(vendor), func(t *testing.T) {
			j := newJob(t, signpacetest.Config{Vendor: vendor})
			args := []string{"--file", samplePDF, "--to", `"One, Signer" <signer@example.com>`, "--journal", j.path("one.db")}
			code, out := j.sendOne(args...)
			require.Equal(t, exitDone, code, out)
			id := j.vendor.Outbox()[0].EnvelopeID
			assert.Contains(t, out, "Sent as "+id)

			code, out = j.sendOne(args...)
			assert.Equal(t, exitDone, code)
			assert.Contains(t, out, "Sent earlier as "+id)
			j.mailedOnce(1)
		})
	}
}

func TestSendKeepsItsOwnJournalOnlyForADoubt(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	_, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true})
	j := job{t, vendor, "letssign", t.TempDir()}
	args := []string{"--template", vendor.AddTemplate(signpacetest.Template{}), "--to", "signer@example.com"}
	vendor.Expect(t, signpacetest.Fault{Match: "POST ", LoseReply: true})
	code, out := j.sendOne(args...)
	require.Equal(t, exitRowsFailed, code, out)

	journal := regexp.MustCompile(`--journal (.*)`).FindStringSubmatch(out)[1]
	code, out = j.sendOne(append(args, "--journal", journal)...)
	assert.Equal(t, exitRowsFailed, code)
	assert.Contains(t, out, "no way to tell")
	j.mailedOnce(1)
}

func TestSendNamesAMistakeAndSendsNothing(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	for cause, args := range map[string][]string{
		"missing.pdf":    {"--file", "missing.pdf", "--to", "signer@example.com"},
		"signer@":        {"--file", samplePDF, "--to", "signer@"},
		"Name <address>": {"--file", samplePDF, "--to", "One, Signer <signer@example.com>"},
		"label=text":     {"--template", "t", "--to", "signer@example.com", "--value", "salary"},
		"Subject":        {"--file", samplePDF, "--to", "signer@example.com", "--subject", "Offer"},
		"file template":  {"--to", "signer@example.com"},
	} {
		code, out := j.sendOne(args...)
		assert.Equal(t, exitRefused, code, out)
		assert.Contains(t, out, cause)
	}
	assert.Zero(t, j.vendor.Stats().Requests)
}
