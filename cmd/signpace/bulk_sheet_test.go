package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/signpacetest"
)

func TestEachRowGetsItsOwnLetter(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	j.write("Staff list\nStaff no,Work address,Given name,Boss\n1,a@example.com,Ada,m@example.com\n2,b@example.com,Bo,\n")
	args := []string{
		"--file", j.path("{Staff no}.pdf"), "--file", samplePDF, "--column", "email={Work address}", "--column", "name={Given name}",
		"--subject", "For {Given name}", "--message", "No. {Staff no}", "--cc", "{Boss}", "--yes",
	}
	require.NoError(t, os.WriteFile(j.path("1.pdf"), []byte("%PDF-Ada"), 0o600))
	code, out := j.bulk(args...)
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "line 4: "+j.path("2.pdf"))
	assert.Zero(t, j.vendor.Stats().Envelopes)

	require.NoError(t, os.WriteFile(j.path("2.pdf"), []byte("%PDF-Bo"), 0o600))
	code, out = j.bulk(append(args, "--report", j.path("2.pdf"))...)
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "2.pdf, which is not an earlier report")
	code, out = j.bulk(args...)
	require.Equal(t, exitDone, code, out)
	assert.Regexp(t, `(?s)line 3:.*Ada <a@example.com>.*m@example.com.*1\.pdf.*offer\.pdf.*For Ada.*No\. 1.*new journal.*signpace status`, out)
	letters := map[string]string{}
	for _, m := range j.vendor.Messages() {
		letters[m.To] = m.Subject + " " + m.Files[0].SHA256
	}
	assert.Equal(t, fmt.Sprintf("For Ada %x", sha256.Sum256([]byte("%PDF-Ada"))), letters["a@example.com"])
	assert.Equal(t, fmt.Sprintf("For Bo %x", sha256.Sum256([]byte("%PDF-Bo"))), letters["b@example.com"])

	require.NoError(t, os.Remove(j.path("1.pdf")))
	code, out = j.bulk(args...)
	assert.Equal(t, exitDone, code)
	assert.Equal(t, "Plan: 0 to send, 2 already sent.\n0 sent now, 2 sent earlier, 0 failed, 0 in doubt, 0 not sent.\n", out)
}

func TestAnExportedWorkbookFillsATemplate(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	id := j.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee"}, Fields: []signpacetest.TemplateField{{Label: "Start", Type: signpace.FieldDate}}})
	book := excelize.NewFile()
	require.NoError(t, book.SetSheetRow("Sheet1", "A1", &[]string{"Email", "First day", "Desk"}))
	require.NoError(t, book.SetSheetRow("Sheet1", "A2", &[]any{"a@example.com", time.Date(2027, 2, 3, 0, 0, 0, 0, time.UTC), 4}))
	require.NoError(t, book.SetCellHyperLink("Sheet1", "A2", "mailto:old@example.com", "External"))
	file, err := book.WriteToBuffer()
	require.NoError(t, err)
	j.write(file.String())

	code, out := j.bulk("--template", id, "--column", "Begin={First day}", "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, `"Begin" is not`)
	code, out = j.bulk("--template", id, "--column", "start={First day}", "--yes")
	require.Equal(t, exitDone, code, out)
	assert.Contains(t, out, `not used: "Desk"`)
	assert.Equal(t, "a@example.com", j.vendor.Outbox()[0].To)
	assert.Equal(t, map[string]string{"Start": "2027-02-03"}, j.vendor.Values(j.vendor.Outbox()[0].EnvelopeID))
}

func TestAJobThatTheFirstReleaseBeganGoesOn(t *testing.T) {
	t.Parallel()
	for name, newRow := range map[string]string{"untrimmed": "d@example.com, D\n", "nameless": "Di,Four,d@example.com,\n"} {
		t.Run(name, func(t *testing.T) {
			const folder = "testdata/release-job/"
			j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
			require.NoError(t, os.CopyFS(j.dir, os.DirFS(folder)))
			require.NoError(t, os.Rename(j.path(name+".db"), j.path("run.db")))
			j.write(j.read(name+".csv") + newRow)
			code, out := j.bulk("--file", folder+"offer.pdf", "--yes")
			assert.Equal(t, exitDone, code)
			assert.Contains(t, out, "1 sent now, 3 sent earlier")
			assert.NotRegexp(t, "edited|new journal", out)
			j.mailedOnce(1)
		})
	}
}

func TestAWorkbookJobOfTheSecondReleaseGoesOn(t *testing.T) {
	t.Parallel()
	const folder = "testdata/release-job/"
	for _, name := range []string{"formats", "hidden"} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
			require.NoError(t, os.CopyFS(j.dir, os.DirFS(folder)))
			require.NoError(t, os.Rename(j.path(name+".db"), j.path("run.db")))
			book, err := excelize.OpenFile(folder + name + ".xlsx")
			require.NoError(t, err)
			defer func() { assert.NoError(t, book.Close()) }()
			require.NoError(t, book.SetSheetRow("Sheet1", "A5", &[]string{"d@example.com", "Di", "new"}))
			file, err := book.WriteToBuffer()
			require.NoError(t, err)
			j.write(file.String())

			code, out := j.bulk("--file", folder+"offer.pdf", "--yes")
			assert.Equal(t, exitDone, code, out)
			assert.Contains(t, out, "1 sent now, 3 sent earlier")
			assert.NotRegexp(t, "edited|new journal|no longer", out)
			j.mailedOnce(1)
		})
	}
}

func TestASheetFromStandardInput(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	for _, c := range []struct {
		more []string
		code int
		want string
	}{
		{[]string{"--dry-run", "--report", j.path("report.csv")}, exitDone, "Plan: 2 to send"},
		{[]string{"--yes"}, exitRefused, `"journal" not set`},
		{[]string{"--journal", j.path("run.db")}, exitRefused, "standard input, so no answer can be read there; pass --yes"},
		{[]string{"--dry-run", "--subject", "Hi"}, exitRefused, "not known to offer --subject"},
		{[]string{"--dry-run", "--message", "Hi"}, exitRefused, "not known to offer --message"},
		{[]string{"--dry-run", "--column", "mail={email}"}, exitRefused, `"mail" is not email`},
		{[]string{"--journal", j.path("run.db"), "--yes"}, exitDone, "2 sent now"},
	} {
		var out bytes.Buffer
		args := append([]string{"bulk", "-", "--provider", j.provider, "--base-url", j.vendor.BaseURL(), "--file", samplePDF}, c.more...)
		assert.Equal(t, c.code, execute(t.Context(), vendors.All(), args, strings.NewReader(sheetOf(rows(2))), &out, &out))
		assert.Contains(t, out.String(), c.want)
	}
	j.mailedOnce(2)
}
