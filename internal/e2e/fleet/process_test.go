package fleet_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testserver"
)

// jobVariable holds a process's job, as JSON.
const jobVariable = "SIGNPACE_FLEET_JOB"

// job is what one process is to do: so many reads, or a send to each of so many people.
type job struct {
	StoreURL, BaseURL, APIKey string
	Reads, Sends              int
	EnvelopeID                string // to read
	ReportPath                string
}

// report is what a process has seen.
type report struct {
	Outages     int
	EnvelopeIDs []string // for each person; empty if the send stays in doubt
}

// TestOneProcess is the program of the processes that the other tests start.
func TestOneProcess(t *testing.T) {
	if os.Getenv(jobVariable) == "" {
		t.Skip("only another test runs this")
	}
	var j job
	require.NoError(t, json.Unmarshal([]byte(os.Getenv(jobVariable)), &j))
	var log testkit.EventLog
	options := []signpace.Option{signpace.WithBaseURL(j.BaseURL), signpace.WithStore(testserver.OpenStore(t, j.StoreURL)), log.Hook()}

	fmt.Println("ready")
	_, err := io.ReadAll(os.Stdin) // it is closed when all the processes are ready
	require.NoError(t, err)

	var r report
	if j.Reads > 0 {
		read(t, j, options)
	} else {
		r.EnvelopeIDs = send(t, j, options)
	}
	r.Outages = len(log.Of(signpace.EventStoreDown))
	encoded, err := json.Marshal(r)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(j.ReportPath, encoded, 0o600))
}

type process struct {
	command    *exec.Cmd
	output     *bufio.Reader
	reportPath string
}

// startTogether starts count processes, and lets them begin the job at the same moment.
func startTogether(t *testing.T, count int, j job) []process {
	t.Helper()
	gate, open, err := os.Pipe()
	require.NoError(t, err)
	var processes []process
	for range count {
		j.ReportPath = filepath.Join(t.TempDir(), "report.json")
		encoded, err := json.Marshal(j)
		require.NoError(t, err)
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOneProcess$")
		command.Env = append(os.Environ(), jobVariable+"="+string(encoded))
		command.Stdin, command.Stderr = gate, t.Output()
		output, err := command.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, command.Start())
		processes = append(processes, process{command, bufio.NewReader(output), j.ReportPath})
	}
	for _, p := range processes {
		line, _ := p.output.ReadString('\n')
		if line != "ready\n" {
			p.wait(t) // shows why it failed
		}
	}
	require.NoError(t, open.Close())
	require.NoError(t, gate.Close())
	return processes
}

func (p process) wait(t *testing.T) (r report) {
	t.Helper()
	output, _ := io.ReadAll(p.output)
	require.NoError(t, p.command.Wait(), "%.4000s", output)
	encoded, err := os.ReadFile(p.reportPath)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &r))
	return r
}
