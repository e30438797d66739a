package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

// byJournal runs a command that names no server, and expects an exit code.
func (j job) byJournal(want int, args ...string) string {
	j.t.Helper()
	code, out := command(j.t, append(args, "--journal", j.path("run.db"))...)
	require.Equal(j.t, want, code, out)
	return out
}

func TestAKeyGoesOnlyToTheJobsServer(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.LetsSign, Loopback: true})
	j := job{t, vendor, "letssign", t.TempDir()}
	j.sendAndSignFirst(sheetOf(rows(2)))
	rerun := []string{"bulk", j.path("people.csv"), "--file", samplePDF}
	assert.Contains(t, j.byJournal(exitDone, "status"), "2 rows")
	j.byJournal(exitDone, rerun...)

	before, otherHost := vendor.Stats().Requests, strings.Replace(vendor.BaseURL(), "127.0.0.1", "localhost", 1)
	assert.Contains(t, j.byJournal(exitRefused, "status", "--base-url", otherHost), "not to letssign at localhost")
	assert.Contains(t, j.byJournal(exitRefused, "status", "--provider", "documenso"), "not to documenso")
	assert.Contains(t, j.byJournal(exitRefused, "status", "--test-mode"), "not to its test mode")
	assert.Contains(t, j.byJournal(exitRefused, "bulk", j.path("people.csv"), "--template", "t", "--provider", "documenso", "--base-url", otherHost), "another server")
	t.Setenv(keyVariable, vendor.AddKey())
	for _, args := range [][]string{{"status"}, {"status", "--provider", "letssign"}, rerun} {
		assert.Contains(t, j.byJournal(exitRefused, args...), "pass that URL as --base-url")
	}
	assert.Equal(t, before, vendor.Stats().Requests)

	j.byJournal(exitDone, "status", "--base-url", vendor.BaseURL())
	j.byJournal(exitDone, "status")
	j.mailedOnce(2)
}

func TestALoginMustLeadToTheJobsServer(t *testing.T) {
	j := newLoginJob(t)
	j.write(sheetOf(rows(1)))
	j.byJournal(exitDone, "bulk", j.path("people.csv"), "--provider", "docusign", "--file", samplePDF, "--yes")
	j.byJournal(exitDone, "status")

	_, other := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign, Loopback: true})
	t.Setenv("DOCUSIGN_AUTH_SERVER", other.AuthURL())
	before := j.vendor.Stats().Requests
	assert.Contains(t, j.byJournal(exitRefused, "status"), "this login leads to "+other.BaseURL())
	assert.Equal(t, before, j.vendor.Stats().Requests)
	assert.Zero(t, other.Stats().Requests)
}

func TestAnEarlierJournalSaysWhichFlagItNeeds(t *testing.T) {
	for _, name := range []string{"journal-v1.db", "journal-v2.db"} {
		j := job{t: t, dir: t.TempDir()}
		stored, err := os.ReadFile("../../bulk/testdata/" + name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(j.path("run.db"), stored, 0o600))
		assert.Contains(t, j.byJournal(exitRefused, "status"), "pass the --base-url that the job was sent with")
	}
}
