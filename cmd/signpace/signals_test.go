//go:build unix

package main

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

func TestAClosedTerminalStopsAJobAsCtrlCDoes(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("the tests run under nohup, so the command ignores the signal too")
	}
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign, Latency: 100 * time.Millisecond})
	j.write(sheetOf(rows(500)))
	cmd, out := j.start()
	j.awaitMails(10)
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitStopped, cmd.ProcessState.ExitCode())
	assert.Contains(t, out.String(), "0 failed, 0 in doubt")
}

func TestAClosedPipeStopsAJobAsCtrlCDoes(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign, Latency: 100 * time.Millisecond})
	j.write(sheetOf(rows(500)))
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	cmd := exec.CommandContext(t.Context(), os.Args[0], j.args("--file", samplePDF, "--yes")...)
	cmd.Env, cmd.Stdout = append(os.Environ(), asCommand+"=1"), writer
	var complaints strings.Builder
	cmd.Stderr = &complaints
	require.Error(t, cmd.Run())
	require.NoError(t, writer.Close())
	assert.Equal(t, exitStopped, cmd.ProcessState.ExitCode(), complaints.String())
}
