package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/signpace/signpace/signpacetest"
)

func TestAReportReplacesNoFileOfAJob(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.sendAndSignFirst(sheetOf(rows(2)))
	require.NoError(t, os.WriteFile(j.path("other.db"), []byte(j.read("run.db")), 0o600))
	for _, name := range []string{"people.csv", "other.db"} {
		before := j.read(name)
		_, complaint := j.after(exitRefused, "status", "--report", j.path(name))
		assert.Contains(t, complaint, "would overwrite")
		assert.Equal(t, before, j.read(name))
	}

	require.NoError(t, os.WriteFile(j.path("saved.csv"), []byte("\ufeffline;id;email;name;status;envelope\r\n2;;a@example.com"), 0o600))
	for range 2 {
		j.after(exitDone, "status", "--report", j.path("saved.csv"))
	}
	assert.Contains(t, j.read("saved.csv"), "signer1@example.com")
}

func TestEnvelopesThatAreGoneAreNoSuccess(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.sendAndSignFirst(sheetOf(rows(2)))
	for _, args := range [][]string{{"status"}, {"remind", "--yes"}, {"download", "--to", j.path("signed")}} {
		code, out := command(t, append(args, "--provider", j.provider, "--journal", j.path("run.db"), "--base-url", j.vendor.BaseURL()+"/v1")...)
		assert.Equal(t, exitRowsFailed, code, out)
		assert.Regexp(t, `(?s)signer1@example.com.*does not have 2 envelopes.*--base-url`, out)
	}
}

func TestCommonMistakesGetAdvice(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	j.write("Work address\na@example.com\n")
	args := []string{"--file", samplePDF, "--yes", "--column"}

	_, out := j.bulk(append(args, "email={Work", "address}")...)
	assert.Contains(t, out, "quote a value that has spaces")
	_, out = j.bulk(append(args, "emial={Work address}")...)
	assert.Contains(t, out, `gives "emial" but not "email"`)
	_, out = j.after(exitRefused, "cancel", "a@example.com", "--yes")
	assert.Contains(t, out, `"a@example.com" follows no flag`)
	_, out = j.bulk(append(args, "email={Work address}", "--base-url", strings.TrimSuffix(j.vendor.BaseURL(), "/api/v2"))...)
	assert.Contains(t, out, "--base-url may need to be "+j.vendor.BaseURL())

	held, err := bolt.Open(j.path("run.db"), 0o600, nil) // takes the lock that another command would
	require.NoError(t, err)
	_, out = j.after(exitRefused, "status")
	assert.Contains(t, out, "try again with the same journal")
	require.NoError(t, held.Close())
}

func TestTestModeIsPointedOut(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.DropboxSign})
	j.write(sheetOf(rows(1)))
	code, out := j.bulk("--file", samplePDF, "--yes", "--test-mode")
	require.Equal(t, exitDone, code, out)
	assert.Contains(t, out, "not binding")

	j.byJournal(exitDone, "status")
	code, out = j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitRefused, code, "a rehearsal must not pass for the real job")
	assert.Contains(t, out, "belongs to dropboxsign in test mode")
}

func TestStatusSaysThatACancellationIsUnderWay(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.DropboxSignAlternate})
	j.provider = "dropboxsign"
	j.sendAndSignFirst(sheetOf(rows(2)))
	j.after(exitDone, "cancel", "--all", "--yes")
	_, out := j.after(exitDone, "status")
	assert.Contains(t, out, "a cancellation was requested")
}

func TestTheMockNamesAnAddressThatItHasNotMailed(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, j.vendor.BaseURL()+"/_mock/sign?email=nobody@example.com", nil)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Contains(t, string(answer), `has not mailed \"nobody@example.com\"`)
}

func TestThePlanWarnsOfAnAddressThatChangedOnlyInTheSheet(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.write(sheetOf(rows(2)))
	code, out := j.bulk("--file", samplePDF, "--yes")
	require.Equal(t, exitDone, code, out)

	j.write(sheetOf(rows(3)))
	_, out = j.bulk("--file", samplePDF, "--dry-run")
	assert.NotContains(t, out, "Warning")
	j.write(sheetOf(rows(3)[1:]))
	_, out = j.bulk("--file", samplePDF, "--dry-run")
	assert.Contains(t, out, "the sheet no longer has 1 row that the journal has as sent")
}
