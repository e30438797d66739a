package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

func TestThePlanChecksValuesAndWarnsOfThoseThatSignersCanChange(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	id := j.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee"}, Fields: []signpacetest.TemplateField{
		{Label: "Salary", Type: signpace.FieldNumber},
		{Label: "Notes"},
		{Label: "Start", Type: signpace.FieldDate, ReadOnly: true},
	}})
	j.write("email,salary,start\na@example.com,5000,2027-02-01\nb@example.com,6000,01/02/2027\n")
	code, out := j.bulk("--template", id, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, `line 3: Values["Start"]: "01/02/2027" is not a date in the form YYYY-MM-DD`)
	assert.Zero(t, j.vendor.Stats().Envelopes)

	j.write("email,salary,start\na@example.com,5000,2027-02-01\n")
	code, out = j.bulk("--template", id, "--dry-run")
	assert.Equal(t, exitDone, code)
	assert.Contains(t, out, `signers can change the prefilled values of ["Salary"].`)

	j.write("email,salary,start\na@example.com,,2027-02-01\n")
	code, out = j.bulk("--template", id, "--dry-run")
	assert.Equal(t, exitDone, code)
	assert.NotContains(t, out, "Warning")
}
