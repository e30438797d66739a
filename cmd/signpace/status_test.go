package main

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

func TestStatusExportsValuesAndFlagsAChangedOne(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	id := j.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee"}, Labels: []string{"Team", "Status"}})
	j.write("email,team\na@example.com,Core\nb@example.com,Core\n")
	code, output := j.bulk("--template", id, "--yes")
	require.Equal(t, exitDone, code, output)
	for _, mail := range j.vendor.Outbox() {
		if mail.To == "a@example.com" {
			require.NoError(t, j.vendor.SignWith(mail.EnvelopeID, mail.To, map[string]string{"Team": "=Sales", "Status": "Zoë"}))
		}
	}

	out, named := j.after(exitDone, "status", "--report", j.path("report.csv"))
	assert.Contains(t, out, "A signer changed a prefilled value in 1 row.\nWaiting for:\n  1 row: ")
	assert.Contains(t, named, `line 2 (a@example.com): a signer changed the prefilled value of ["Team"]`)
	assert.Regexp(t, `,reason,waiting_for,changed\n2,.*,,Team\n3,.*,b@example.com,\n$`, j.read("report.csv"))
	out, _ = j.after(exitDone, "status", "--json", "--report", j.path("report.csv"))
	assert.Contains(t, out, `"changed":["Team"]`)
	assert.Contains(t, out, `"waiting_for":["b@example.com"]`)

	for _, name := range []string{"values.csv", "values.xlsx", "values.csv", "values.xlsx"} {
		j.after(exitDone, "status", "--values", j.path(name))
	}
	assert.Regexp(t, "^\ufeff"+`line,id,email,name,status,waiting_for,completed_at,changed,note,Team,Status \(signer 1\)
2,,a@example.com,,completed,,\S+Z,Team,,'=Sales,Zoë
3,,b@example.com,,waiting,b@example.com,,,no values: nobody has signed,,
$`, j.read("values.csv"))
	for _, name := range []string{"values.csv", "values.xlsx", "run.db.values"} {
		info, err := os.Stat(j.path(name))
		require.NoError(t, err)
		assert.True(t, info.Mode().Perm() == 0o600 || runtime.GOOS == "windows", name)
	}

	requests := j.vendor.Stats().Requests
	for _, name := range []string{"people.csv", "report.csv", "run.db", "run.db.values", "values.xls", "missing/values.csv", "."} {
		j.after(exitRefused, "status", "--values", j.path(name))
	}
	j.after(exitRefused, "status", "--report", j.path("values.csv"))
	j.after(exitRefused, "status", "--report", j.path("new.csv"), "--values", j.path("new.csv"))
	assert.Equal(t, requests, j.vendor.Stats().Requests)

	earlier := j.read("values.csv")
	j.vendor.ExpireKey()
	j.after(exitStopped, "status", "--values", j.path("values.csv"))
	assert.Equal(t, earlier, j.read("values.csv"))
}

func TestTemplatesShowsWhatASheetNeeds(t *testing.T) {
	t.Parallel()
	for _, vendor := range []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign, signpacetest.LetsSign} {
		t.Run(string(vendor), func(t *testing.T) {
			j := newJob(t, signpacetest.Config{Vendor: vendor})
			id := j.vendor.AddTemplate(signpacetest.Template{Title: "Offer\x1b[2J", Slots: []string{"Employee", "Manager"}, Fields: []signpacetest.TemplateField{
				{Label: "Salary", ReadOnly: true},
				{Label: "Office", Type: signpace.FieldDropdown, Slot: "Manager", Options: []string{"Oslo", "Rome"}, Required: true},
			}})
			code, out := command(t, "templates", "--provider", j.provider, "--base-url", j.vendor.BaseURL())
			if vendor == signpacetest.LetsSign {
				assert.Equal(t, exitRefused, code)
				assert.Contains(t, out, "no known way to list templates")
				return
			}
			require.Equal(t, exitDone, code, out)
			assert.Contains(t, out, id+`: Offer\x1b[2J`)
			assert.Contains(t, out, `Slot "Manager": columns email2, name2`)
			assert.Contains(t, out, `Label "Salary": text, read-only`)
			if vendor != signpacetest.DropboxSign { // where a send can't prefill a dropdown
				assert.Contains(t, out, `Label "Office": dropdown with one of ["Oslo" "Rome"], required, for "Manager"`)
			}
		})
	}
}
