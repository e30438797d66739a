package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/signpacetest"
)

// after runs one of the commands that follow the send, and expects an exit code.
func (j job) after(want int, args ...string) (stdout, stderr string) {
	j.t.Helper()
	var out, errOut bytes.Buffer
	args = append(args, "--provider", j.provider, "--base-url", j.vendor.BaseURL(), "--journal", j.path("run.db"))
	code := execute(j.t.Context(), vendors.All(), args, strings.NewReader(""), &out, &errOut)
	require.Equal(j.t, want, code, "%s%s", &out, &errOut)
	return out.String(), errOut.String()
}

func (j job) sendAndSignFirst(sheet string) {
	j.t.Helper()
	j.write(sheet)
	code, output := j.bulk("--file", samplePDF, "--yes")
	require.Equal(j.t, exitDone, code, output)
	for _, mail := range j.vendor.Outbox() {
		if mail.To == "signer0@example.com" {
			require.NoError(j.t, j.vendor.Sign(mail.EnvelopeID, mail.To))
		}
	}
}

func TestTheCommandsAfterTheSend(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.after(exitRefused, "status")
	assert.NoFileExists(t, j.path("run.db"))
	j.sendAndSignFirst(sheetOf(append(rows(2), "other@example.com,=1+1\u202e\n")))

	out, _ := j.after(exitDone, "status", "--report", j.path("status.csv"))
	assert.Equal(t, "3 rows: 1 completed, 0 declined, 0 expired, 0 cancelled, 2 waiting.\nWaiting for:\n  1 row: Signer 1 <signer1@example.com>\n  1 row: =1+1\\u202e <other@example.com>\n", out)
	report, err := csv.NewReader(strings.NewReader(j.read("status.csv"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, report, 4)
	assert.Equal(t, []string{"line", "id", "email", "name", "status", "envelope"}, report[0][:6])
	assert.Equal(t, []string{"2", "", "signer0@example.com", "Signer 0", "completed"}, report[1][:5])
	assert.Equal(t, `'=1+1\u202e`, report[3][3])
	_, complaint := j.after(exitRefused, "status", "--report", j.path("run.db"))
	assert.Contains(t, complaint, "would overwrite")

	out, _ = j.after(exitDone, "status", "--json")
	var parsed struct {
		Counts map[string]int
		Rows   []struct{ Name string }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &parsed))
	assert.Equal(t, 2, parsed.Counts["pending"])
	assert.Equal(t, "=1+1\u202e", parsed.Rows[2].Name)
	assert.NotContains(t, out, "\u202e")

	_, complaint = j.after(exitRefused, "remind")
	assert.Contains(t, complaint, "Remind 2 signers?")
	j.vendor.Expect(t, signpacetest.Fault{Match: "/remind", StatusCode: 400})
	j.after(exitRowsFailed, "remind", "--yes")
	j.after(exitDone, "remind", "--yes")
	j.after(exitDone, "remind")
	assert.Len(t, j.vendor.Outbox(), 5)

	j.after(exitDone, "download", "--to", j.path("signed"), "--audit-trail")
	files, err := os.ReadDir(j.path("signed"))
	require.NoError(t, err)
	assert.Len(t, files, 2)

	_, complaint = j.after(exitRefused, "cancel", "--all")
	assert.Contains(t, complaint, "WHOLE JOB")
	j.after(exitRefused, "cancel", "--all", "--row", "3", "--yes")
	j.after(exitRefused, "cancel", "--row", "", "--yes")
	j.after(exitDone, "cancel", "--row", "3", "--yes")
	out, _ = j.after(exitDone, "status")
	assert.Contains(t, out, "1 cancelled, 1 waiting")

	j.vendor.ExpireKey()
	out, _ = j.after(exitStopped, "status")
	assert.Contains(t, out, "1 unread")
}

func TestCorrectSaysWhetherTheOldLinkWorks(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Docusign})
	j.sendAndSignFirst(sheetOf(rows(2)))
	args := []string{"correct", "--row", "signer1@example.com", "--email", "right@example.com"}
	j.after(exitRefused, args...)
	_, complaint := j.after(exitRowsFailed, append(args, "--yes", "--revoke-link")...)
	assert.Contains(t, complaint, "leave --revoke-link out")
	j.mailedOnce(2)
	out, _ := j.after(exitDone, append(args, "--yes")...)
	assert.Contains(t, out, "The old link should no longer work, but docusign does not promise that")
	assert.Contains(t, out, "has been invited")
	j.mailedOnce(3)
}

func TestTheCommandAddsItsFlagsToTheTrackersRefusals(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Docusign})
	j.sendAndSignFirst("email,email2\na@example.com,max@example.com\nb@example.com,max@example.com\n")
	resend := []string{"bulk", j.path("people.csv"), "--file", samplePDF, "--resend", "2", "--yes"}
	for want, args := range map[string][]string{
		"as --signer, with no --row":    {"remind", "--row", "max@example.com"},
		"Give that address as --signer": {"correct", "--row", "2", "--email", "nia@example.com"},
		"--signer is empty":             {"remind", "--signer", "", "--yes"},
		"signpace cancel --row":         resend,
	} {
		assert.Contains(t, j.byJournal(exitRefused, args...), want)
	}

	out := j.byJournal(exitRowsFailed, "correct", "--signer", "max@example.com", "--email", "b@example.com", "--yes")
	assert.Contains(t, out, "Corrected 1 envelope.")
	assert.Regexp(t, "line 3 .*another of its signers has the address", out)
}
