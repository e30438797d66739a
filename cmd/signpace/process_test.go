package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/signpacetest"
)

// start runs the job in a process of its own.
func (j job) start(more ...string) (*exec.Cmd, *bytes.Buffer) {
	return j.startWith(append(more, "--file", samplePDF, "--yes")...)
}

func (j job) startWith(args ...string) (*exec.Cmd, *bytes.Buffer) {
	var out bytes.Buffer
	cmd := exec.CommandContext(j.t.Context(), os.Args[0], j.args(args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asCommand+"=1"), &out, &out
	require.NoError(j.t, cmd.Start())
	return cmd, &out
}

func (j job) awaitMails(count int) {
	j.t.Helper()
	require.Eventually(j.t, func() bool { return len(j.vendor.Outbox()) >= count }, 5*time.Minute, time.Millisecond)
}

func TestAJobKilledFifteenTimesMailsEveryoneTheirOwnLetterOnce(t *testing.T) {
	t.Parallel()
	for _, vendor := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
		t.Run(string(vendor), func(t *testing.T) {
			j := newJob(t, signpacetest.Config{Vendor: vendor, Limit: 100_000, Latency: 10 * time.Millisecond})
			if vendor != signpacetest.LetsSign && vendor != signpacetest.Documenso && os.Getenv("SIGNPACE_FULL_SIZE") == "" {
				t.Skip("this mock's limits and delays take minutes on the real clock")
			}
			size, kills := testkit.Sized(200, 500), testkit.Sized(4, 15)
			random, lines, letters := rand.New(rand.NewPCG(1, 2)), rows(size), map[string]string{}
			for n := range lines {
				email := fmt.Sprintf("signer%d@example.com", n)
				letter := samplepdf.New("Letter to " + email)
				letters[email] = fmt.Sprintf("%x", sha256.Sum256(letter))
				require.NoError(t, os.WriteFile(j.path(email+".pdf"), letter, 0o600))
			}
			start := func() (*exec.Cmd, *bytes.Buffer) {
				random.Shuffle(len(lines), func(a, b int) { lines[a], lines[b] = lines[b], lines[a] })
				j.write(sheetOf(lines))
				return j.startWith("--file", j.path("{email}.pdf"), "--yes")
			}
			for range kills {
				cmd, _ := start()
				j.awaitMails(len(j.vendor.Outbox()) + 1 + random.IntN(12))
				time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
				require.NoError(t, cmd.Process.Kill())
				require.Error(t, cmd.Wait(), "it was still running")
			}
			cmd, out := start()
			err := cmd.Wait()
			assert.Contains(t, out.String(), "in doubt to settle", "the kills hit calls in flight")
			if vendor == signpacetest.DropboxSign {
				// A kill between the journal's record and the request leaves a doubt that only the user can end.
				t.Log(size-len(j.vendor.Outbox()), "rows were left in doubt and not mailed")
				time.Sleep(2 * time.Second) // until the mock's search has caught up
				cmd, out = j.startWith("--file", j.path("{email}.pdf"), "--yes", "--resend-unknown")
				err = cmd.Wait()
			}
			require.NoError(t, err, "%s", out)
			j.mailedOnce(size)
			for _, mail := range j.vendor.Messages() {
				assert.Equal(t, letters[mail.To], mail.Files[0].SHA256)
			}
		})
	}
}

func TestCtrlCLetsCallsInFlightFinish(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process can't be sent an interrupt")
	}
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign, Latency: 100 * time.Millisecond})
	j.write(sheetOf(rows(500)))
	cmd, out := j.start()
	j.awaitMails(10)

	code, second := j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, second, "in use by another process")

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitStopped, cmd.ProcessState.ExitCode())
	sent := len(j.vendor.Outbox())
	assert.Contains(t, out.String(), fmt.Sprintf("%d sent now, 0 sent earlier, 0 failed, 0 in doubt, %d not sent", sent, 500-sent))
	counts, _ := j.after(exitDone, "status")
	assert.Contains(t, counts, fmt.Sprintf("500 rows: 0 completed, 0 declined, 0 expired, 0 cancelled, %d waiting, %d not sent.", sent, 500-sent))
	assert.Contains(t, out.String(), "run the same command again")
}

// It needs a quiet machine: on a busy one Redis answers so late that the command rightly gives up on it.
func TestEightProcessesThatShareRedisAreNeverRefused(t *testing.T) {
	url := os.Getenv("SIGNPACE_TEST_REDIS")
	if url == "" {
		t.Skip("it runs on the real clock, and only against the Redis in SIGNPACE_TEST_REDIS")
	}
	_, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true, Limit: 40, Window: 2 * time.Second, Latency: 10 * time.Millisecond})
	outputs := map[*exec.Cmd]*bytes.Buffer{}
	var j job
	for lines := range slices.Chunk(rows(160), 20) {
		j = job{t, vendor, "letssign", t.TempDir()}
		j.write(sheetOf(lines))
		cmd, out := j.start("--redis", url)
		outputs[cmd] = out
	}
	for cmd, out := range outputs {
		require.NoError(t, cmd.Wait(), "%s", out)
		assert.NotContains(t, out.String(), "Redis is")
	}
	assert.Zero(t, vendor.Stats().Refused)
	j.mailedOnce(160)
}
