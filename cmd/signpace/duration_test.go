package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

func TestADurationMayBeInDays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"3d": 72 * time.Hour, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "-1d": -24 * time.Hour, "72h": 72 * time.Hour, "10ms": 10 * time.Millisecond,
	} {
		var got duration
		require.NoError(t, got.Set(text))
		assert.Equal(t, want, time.Duration(got), text)
	}
	for _, text := range []string{"", "3", "d", "3 days", "3days", "1,5d", "1.2.3d", "999999d"} {
		assert.ErrorContains(t, new(duration).Set(text), "such as 3d", text)
	}
}

func TestRemindTakesAnIntervalInDays(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.sendAndSignFirst(sheetOf(rows(2)))
	assert.Contains(t, j.byJournal(exitDone, "remind", "--interval", "3d", "--yes"), "Reminded 1 signer")
	assert.Contains(t, j.byJournal(exitDone, "remind", "--interval", "3d", "--yes"), "Passed over 1 signer")
	assert.Contains(t, j.byJournal(exitDone, "remind", "--yes"), "Passed over 1 signer")
}
