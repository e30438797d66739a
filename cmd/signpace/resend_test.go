package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

// declinedByAnn returns a job in which each row's first signer was invited, and Ann has declined.
func declinedByAnn(t *testing.T, sheet string) job {
	t.Helper()
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Docusign})
	j.write(sheet)
	code, out := j.bulk("--file", samplePDF, "--sequential", "--yes")
	require.Equal(t, exitDone, code, out)
	for _, mail := range j.vendor.Outbox() {
		if mail.To == "ann@example.com" {
			require.NoError(t, j.vendor.DeclineWithReason(mail.EnvelopeID, mail.To, "Wrong salary"))
		}
	}
	return j
}

const (
	pairHeader = "email,name,email2\n"
	annAndMax  = "ann@example.com,Ann,max@example.com\n"
	boAndMax   = "bo@example.com,Bo,max@example.com\n"
)

func TestAResendOfARowThatTheSheetLacksIsRefusedByName(t *testing.T) {
	t.Parallel()
	for name, sheet := range map[string]struct{ before, after string }{
		"with ids": {"id,email\nA,ann@example.com\nB,bo@example.com\n", "id,email\nB,bo@example.com\nC,cy@example.com\n"},
		"no ids":   {pairHeader + annAndMax + boAndMax, pairHeader + boAndMax + "cy@example.com,Cy,max@example.com\n"},
	} {
		t.Run(name, func(t *testing.T) {
			j := declinedByAnn(t, sheet.before)
			j.write(sheet.after)
			code, out := j.bulk("--file", samplePDF, "--sequential", "--yes", "--resend", "ann@example.com")
			assert.Equal(t, exitRefused, code)
			assert.Regexp(t, "the sheet no longer has what was sent as line 2 .*ann@example.com", out)
			assert.Len(t, j.vendor.Outbox(), 2)
		})
	}
}

func TestARowWithNoIDIsSentAgainOnceWithOtherSigners(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]string{
		"another manager":  "ann@example.com,Ann,nia@example.com\n",
		"a mended address": "ann.lee@example.com,Ann,max@example.com\n",
	} {
		t.Run(name, func(t *testing.T) {
			j := declinedByAnn(t, pairHeader+annAndMax+boAndMax)
			j.write(pairHeader + row + boAndMax)
			for range 2 {
				code, out := j.bulk("--file", samplePDF, "--sequential", "--yes", "--resend", "line:2")
				assert.Len(t, j.vendor.Outbox(), 3, "exit code %d: %s", code, out)
			}
		})
	}
}

func TestStatusNamesADeclinedRowAndTheWayForward(t *testing.T) {
	j := declinedByAnn(t, pairHeader+annAndMax+boAndMax)
	out, troubles := j.after(exitDone, "status")
	assert.Regexp(t, "line 2 .*ann@example.com.*\\): declined by ann@example.com: Wrong salary", troubles)
	assert.Contains(t, out, "--resend")
}

func TestRemindSaysWhenItIsNotThatPersonsTurn(t *testing.T) {
	j := declinedByAnn(t, pairHeader+annAndMax+boAndMax)
	out, _ := j.after(exitDone, "remind", "--signer", "max@example.com", "--yes")
	assert.Contains(t, out, "It is not the turn of max@example.com")
	out, _ = j.after(exitDone, "remind", "--signer", "bo@example.com", "--yes")
	assert.Equal(t, "Reminded 1 signer.\n", out)
}

func TestAReportCannotBeNamedLikeAWorkbook(t *testing.T) {
	j := declinedByAnn(t, pairHeader+annAndMax)
	for _, name := range []string{"status.XLSX", "status.ods"} {
		_, complaint := j.after(exitRefused, "status", "--report", j.path(name))
		assert.Contains(t, complaint, "end the name in .csv")
		assert.NoFileExists(t, j.path(name))
	}
}

// A spreadsheet whose delimiter is the semicolon starts a new cell after one, even inside quotes.
func TestADeclinersReasonIsNoFormulaInTheReport(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.DropboxSign})
	j.sendAndSignFirst("email\nann@example.com\n")
	require.NoError(t, j.vendor.DeclineWithReason(j.vendor.Outbox()[0].EnvelopeID, "ann@example.com", "No;=1+1;thanks"))
	j.after(exitDone, "status", "--report", j.path("status.csv"))
	assert.Contains(t, j.read("status.csv"), "No;'=1+1;thanks")
}
