package main

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

const (
	sampleLetter = "../../examples/bulk/letter.pdf"
	sampleFields = "../../examples/bulk/fields.csv"
)

func newLetterJob(t *testing.T) job {
	t.Helper()
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.DropboxSign})
	staff, err := os.ReadFile("../../examples/bulk/staff.csv")
	require.NoError(t, err)
	j.write(string(staff))
	return j
}

func TestTheSampleLetterIsDrawnAndThenSentInTurn(t *testing.T) {
	j := newLetterJob(t)
	letter := func(more ...string) (int, string) {
		return j.bulk(append([]string{"--file", sampleLetter, "--fields", sampleFields}, more...)...)
	}
	for range 2 { // an earlier preview may be replaced
		code, out := letter("--sequential", "--dry-run", "--preview", j.path("look.pdf"))
		require.Equal(t, exitDone, code, out)
		assert.Contains(t, out, "Salary = 85,000")
		assert.Contains(t, out, "Signer 2 signs on page 1, 56% from the left and 50% from the top.")
	}
	info, err := os.Stat(j.path("look.pdf"))
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	require.NoError(t, os.WriteFile(j.path("other.pdf"), []byte("%PDF-1.4"), 0o600))
	for _, name := range []string{"people.csv", "other.pdf", "run.db"} {
		code, out := letter("--dry-run", "--preview", j.path(name))
		assert.Equal(t, exitRefused, code)
		assert.Contains(t, out, "--preview would overwrite")
	}

	code, out := letter("--sequential", "--yes")
	require.Equal(t, exitDone, code, out)
	j.mailedOnce(3)
	code, out = letter("--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "the signing order has changed")

	code, out = command(t, "send", "--provider", j.provider, "--base-url", j.vendor.BaseURL(), "--journal", j.path("run.db"), "--yes",
		"--file", sampleLetter, "--fields", sampleFields, "--sequential", "--to", "Employee Four <employee.four@example.com>",
		"--to", "manager.one@example.com", "--value", "Salary=70,000", "--value", "Start date=2027-04-01")
	require.Equal(t, exitDone, code, out)
	j.mailedOnce(4)
}

func TestATableThatCannotBeHonouredSendsNothing(t *testing.T) {
	j := newLetterJob(t)
	const titles = "signer,type,page,x,y,width,height\n1,signature,1,10,80,30,5\n"
	for table, want := range map[string]string{
		titles:                                "line 2: the fields table has no signature for signer 2",
		titles + "3,signature,1,50,80,30,5\n": `line 3 of the fields table is for signer 3, and the sheet has no column "email3"`,
		titles + "2,signature,4,50,80,30,5\n": `line 3 of the fields table: Page is 4, and "letter.pdf" ends at page 1`,
		titles + "2,name,1,50,80,30,5\n":      "line 3 of the fields table: Dropbox Sign has no name field",
		titles + "2,signature,1,50,,30,5\n":   `fields.csv: line 3: y is ""`,
	} {
		require.NoError(t, os.WriteFile(j.path("fields.csv"), []byte(table), 0o600))
		code, out := j.bulk("--file", sampleLetter, "--fields", j.path("fields.csv"), "--yes")
		assert.Equal(t, exitRefused, code)
		assert.Contains(t, out, want)
	}
	code, out := j.bulk("--template", "any", "--fields", sampleFields, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "--fields can't be used with --template")
	j.mailedOnce(0)
}

// A preview has the first row's values drawn on it, which nobody else may see.
func TestAPreviewIsNeverSent(t *testing.T) {
	j := newLetterJob(t)
	look := j.path("look.pdf")
	code, out := j.bulk("--file", sampleLetter, "--fields", sampleFields, "--dry-run", "--preview", look)
	require.Equal(t, exitDone, code, out)

	code, out = j.bulk("--file", look, "--fields", sampleFields, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "look.pdf is a preview")
	code, out = j.sendOne("--file", sampleLetter, "--file", look, "--to", "signer@example.com")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "look.pdf is a preview")
	j.mailedOnce(0)
}

func TestAnEmptyFieldsFlagSendsNoBlankLetters(t *testing.T) {
	j := newLetterJob(t)
	code, out := j.bulk("--file", sampleLetter, "--fields", "", "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "--fields is empty")
	code, out = j.sendOne("--file", sampleLetter, "--fields", "", "--to", "signer@example.com")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "--fields is empty")
	j.mailedOnce(0)
}
