package main

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

func TestOnlyAnEarlierReportIsOverwritten(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.sendAndSignFirst(sheetOf(rows(1)))
	const header = "line,id,email,name,status,envelope,edited,mail_dropped,reason"
	commands := []func() (int, string){
		func() (int, string) { return j.bulk("--file", samplePDF, "--dry-run", "--report", j.path("out")) },
		func() (int, string) {
			return command(t, "status", "--provider", j.provider, "--base-url", j.vendor.BaseURL(), "--journal", j.path("run.db"), "--report", j.path("out"))
		},
	}
	for _, run := range commands {
		for _, content := range []string{j.read("run.db"), sheetOf(rows(1)), "my notes\n", "%PDF-1.4", header + ",my remark\n"} {
			require.NoError(t, os.WriteFile(j.path("out"), []byte(content), 0o600))
			code, out := run()
			assert.Equal(t, exitRefused, code)
			assert.Contains(t, out, "is not an earlier report")
			assert.Equal(t, content, j.read("out"))
		}
		for _, content := range []string{"", header + "\n", "\ufeffline;id;email;name;status;envelope;sent_at;completed_at;reminded_at;problem;reason\r\n"} {
			require.NoError(t, os.WriteFile(j.path("out"), []byte(content), 0o600))
			require.NoError(t, os.Chmod(j.path("out"), 0o644))
			for range 2 {
				code, out := run()
				assert.Equal(t, exitDone, code, out)
			}
			assert.Contains(t, j.read("out"), "signer0@example.com")
			j.isPrivate("out")
		}
	}
}

func (j job) isPrivate(name string) {
	j.t.Helper()
	info, err := os.Stat(j.path(name))
	require.NoError(j.t, err)
	if runtime.GOOS != "windows" { // which has no such modes
		assert.Equal(j.t, os.FileMode(0o600), info.Mode().Perm())
	}
}

func TestAJournalThatBeginsAsAnEmptyFileIsPrivate(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	require.NoError(t, os.WriteFile(j.path("run.db"), nil, 0o600))
	require.NoError(t, os.Chmod(j.path("run.db"), 0o644))
	j.sendAndSignFirst(sheetOf(rows(1)))
	j.isPrivate("run.db")
}

func TestCancellingTheWholeJobNeedsAll(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.sendAndSignFirst(sheetOf(rows(3)))
	before := j.vendor.Stats().Requests
	_, complaint := j.after(exitRefused, "cancel", "--yes")
	assert.Contains(t, complaint, "--all")
	assert.Equal(t, before, j.vendor.Stats().Requests)
	out, _ := j.after(exitDone, "cancel", "--all", "--yes")
	assert.Contains(t, out, "Cancelled 2 envelopes")
}

func TestARenumberedSheetIsRefused(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.sendAndSignFirst("id,email\n7,b@example.com\n8,c@example.com\n")
	j.write("id,email\n7,a@example.com\n8,b@example.com\n9,c@example.com\n")
	code, out := j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Regexp(t, `line 3 .* under the id "7"; line 4 .* under the id "8"`, out)
	j.mailedOnce(2)
}

func TestACancelledRowCanBeReplaced(t *testing.T) {
	t.Parallel()
	for before, after := range map[string]string{
		"id,email\n1,a@example.com\n": "id,email\n2,a@example.com\n",
		"email\na@example.com\n":      "email,email2\na@example.com,m@example.com\n",
	} {
		t.Run(before, func(t *testing.T) {
			j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
			j.sendAndSignFirst(before)
			j.write(after)
			_, out := j.bulk("--file", samplePDF, "--yes")
			assert.Contains(t, out, "cancel")
			j.mailedOnce(1)

			j.after(exitDone, "cancel", "--row", "a@example.com", "--yes")
			code, out := j.bulk("--file", samplePDF, "--yes")
			assert.Equal(t, exitDone, code)
			assert.Contains(t, out, "1 sent now")
		})
	}
}

func TestThePlanNamesTwinRowsAndAShortQuota(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Envelopes: signpacetest.Allowance{Limit: 1}})
	j.write("id,email\n1,a@example.com\n2,a@example.com\n")
	code, out := j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitStopped, code)
	assert.Contains(t, out, "line 3 (a@example.com): it differs from line 2 only in its id")
	assert.Contains(t, out, "quota is 1 envelope short")
	assert.Contains(t, out, "--exceed-quota sends them anyway")
	j.mailedOnce(1)
}
