package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/signpacetest"
)

// These tests use sockets, and so the real clock.

const (
	samplePDF = "../../examples/bulk/offer.pdf"
	asCommand = "SIGNPACE_TEST_AS_COMMAND"
)

// TestMain lets a test run the command as a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		// The mock answers in milliseconds, and every row in doubt waits for this time.
		known := vendors.All()
		i := slices.IndexFunc(known, func(v vendors.Vendor) bool { return v.Name == "documenso" })
		known[i].Provider = documenso.New(documenso.WithSettleTime(500 * time.Millisecond))
		i = slices.IndexFunc(known, func(v vendors.Vendor) bool { return v.Name == "docusign" })
		known[i].Provider = docusign.New(docusign.WithSettleTime(500 * time.Millisecond))
		os.Exit(run(known))
	}
	// Most tests here wait on the clock, so more can run at once than there are cores. At full size they also compute.
	parallel := strconv.Itoa(testkit.Sized(12, 4))
	if os.Setenv(keyVariable, signpacetest.APIKey) != nil || flag.Set("test.parallel", parallel) != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func command(t *testing.T, args ...string) (code int, output string) {
	t.Helper()
	var out bytes.Buffer
	code = execute(t.Context(), vendors.All(), args, strings.NewReader("y\n"), &out, &out)
	return code, out.String()
}

// job is a folder with a sheet, and a vendor to send it to.
type job struct {
	t        *testing.T
	vendor   *signpacetest.Server
	provider string
	dir      string
}

func newJob(t *testing.T, cfg signpacetest.Config) job {
	t.Helper()
	t.Parallel()
	cfg.Loopback = true
	_, vendor := signpacetest.New(t, cfg)
	return job{t, vendor, string(cfg.Vendor), t.TempDir()}
}

func (j job) path(name string) string { return filepath.Join(j.dir, name) }

func (j job) write(sheet string) {
	require.NoError(j.t, os.WriteFile(j.path("people.csv"), []byte(sheet), 0o600))
}

func (j job) read(name string) string {
	data, err := os.ReadFile(j.path(name))
	require.NoError(j.t, err)
	return string(data)
}

func (j job) args(more ...string) []string {
	return append([]string{"bulk", j.path("people.csv"), "--provider", j.provider, "--base-url", j.vendor.BaseURL(), "--journal", j.path("run.db")}, more...)
}

func (j job) bulk(more ...string) (int, string) { return command(j.t, j.args(more...)...) }

func rows(count int) (lines []string) {
	for n := range count {
		lines = append(lines, fmt.Sprintf("signer%d@example.com,Signer %d\n", n, n))
	}
	return lines
}

func sheetOf(lines []string) string { return "email,name\n" + strings.Join(lines, "") }

func (j job) mailedOnce(count int) {
	j.t.Helper()
	distinct := map[string]bool{}
	for _, mail := range j.vendor.Outbox() {
		distinct[mail.To] = true
	}
	assert.Len(j.t, distinct, count)
	assert.Len(j.t, j.vendor.Outbox(), count)
}

func TestBulkAsksAndThenSendsOnce(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	sample, err := os.ReadFile("../../examples/bulk/people.csv")
	require.NoError(t, err)
	j.write(string(sample))

	code, out := j.bulk("--file", samplePDF, "--dry-run")
	assert.Equal(t, exitDone, code)
	assert.Contains(t, out, "Plan: 3 to send")
	code, out = j.bulk("--file", samplePDF)
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, "--yes")
	assert.NoFileExists(t, j.path("run.db"))
	assert.Zero(t, j.vendor.Stats().Requests)

	code, out = j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitDone, code)
	assert.Contains(t, out, "3 sent now, 0 sent earlier")

	code, out = j.bulk("--file", samplePDF)
	assert.Equal(t, exitDone, code)
	assert.Contains(t, out, "0 sent now, 3 sent earlier")
	assert.Equal(t, 3, j.vendor.Stats().Requests)
}

func TestEveryProblemIsListedBeforeAnySend(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.write("email,name\na@example.com,A\nbad\x1b[2J,B\nA@example.com,C\n,D\n")
	code, out := j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Regexp(t, `(?s)line 3: "bad\\x1b\[2J" is not.*line 4: a duplicate: line 2.*line 5: signer 1 has a name.*3 problems`, out)

	j.write(sheetOf(rows(1)))
	for cause, args := range map[string][]string{
		"either --file or --template": {},
		"is not a PDF":                {"--file", j.path("people.csv")},
		"would overwrite":             {"--file", samplePDF, "--report", j.path("run.db")},
		"there is no folder":          {"--file", samplePDF, "--report", j.path("none/report.csv")},
		"is not one of":               {"--file", samplePDF, "--provider", "nobody"},
		"not known to offer":          {"--file", samplePDF, "--provider", "signkoi"},
		"want a URL":                  {"--file", samplePDF, "--redis", "nonsense"},
	} {
		code, out := j.bulk(append(args, "--yes")...)
		assert.Equal(t, exitRefused, code, cause)
		assert.Contains(t, out, cause)
	}
	assert.Zero(t, j.vendor.Stats().Requests)
}

func TestTheReportHoldsTextAndNoSecrets(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
	j.write("id,email,name\n=1+1,a@example.com,\"@SUM(1)\x1b[0m\"\n")
	j.vendor.Inject(signpacetest.Fault{StatusCode: 400})
	code, _ := j.bulk("--file", samplePDF, "--yes", "--report", j.path("report.csv"))
	assert.Equal(t, exitRowsFailed, code)
	assert.Equal(t, "line,id,email,name,status,envelope,edited,mail_dropped,reason\n"+
		`2,'=1+1,a@example.com,'@SUM(1)\x1b[0m,failed,,false,false,status 400: Bad Request (code invalid_request)`+"\n", j.read("report.csv"))

	code, _ = j.bulk("--file", samplePDF, "--yes", "--report", j.path("report.csv"))
	assert.Equal(t, exitDone, code)
	assert.Contains(t, j.read("report.csv"), ",sent,"+j.vendor.Outbox()[0].EnvelopeID)
	assert.NotRegexp(t, signpacetest.APIKey+"|/sign/", j.read("report.csv")+j.read("run.db"))
}

func TestFurtherColumnsFillATemplate(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	id := j.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee", "Manager"}, Labels: []string{"Start date"}})
	j.write("email,email2,bonus\na@example.com,m@example.com,1\n")
	code, out := j.bulk("--template", id, "--yes")
	assert.Equal(t, exitRefused, code)
	assert.Contains(t, out, `"bonus" is not one of the template's fields ["Start date"]`)

	j.write("email,email2,START_DATE\na@example.com,m@example.com,01/02\n")
	code, out = j.bulk("--template", id, "--yes")
	require.Equal(t, exitDone, code, out)
	client, err := j.vendor.NewClient()
	require.NoError(t, err)
	env, err := client.Envelopes.Get(t.Context(), j.vendor.Outbox()[1].EnvelopeID)
	require.NoError(t, err)
	assert.Contains(t, string(env.Raw), `"customText":"01/02"`)
}

func TestTheAdviceForAnEditedRowSendsThatRowAlone(t *testing.T) {
	t.Parallel()
	for sheet, advice := range map[string]string{
		"email,name\na@example.com,":      "put this row alone in a new file with a new journal",
		"id,email,name\n1,a@example.com,": "give it another id",
	} {
		t.Run(advice, func(t *testing.T) {
			j := newJob(t, signpacetest.Config{Vendor: signpacetest.LetsSign})
			j.write(sheet + "Before\n")
			j.bulk("--file", samplePDF, "--yes")
			j.write(sheet + "After\n")
			_, out := j.bulk("--file", samplePDF, "--yes")
			assert.Contains(t, out, advice)
			j.mailedOnce(1)
		})
	}
}

// It runs alone, because a plan waits only two seconds to learn the limit.
func TestADryRunGoesByTheKeysRealLimit(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true})
	j := job{t, vendor, "documenso", t.TempDir()}
	j.write(sheetOf(rows(5000)))
	code, out := j.bulk("--file", samplePDF, "--dry-run")
	assert.Equal(t, exitDone, code)
	assert.Contains(t, out, "about 20 minutes, if the key allows 1000 requests")
	assert.Zero(t, j.vendor.Stats().Envelopes)
}

func TestADryRunWithNoKeyMakesNoRequest(t *testing.T) {
	t.Setenv(keyVariable, "")
	for _, name := range []signpacetest.Vendor{signpacetest.Documenso, signpacetest.DropboxSign} {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Loopback: true})
		j := job{t, vendor, string(name), t.TempDir()}
		j.write(sheetOf(rows(1)))
		code, out := j.bulk("--file", samplePDF, "--dry-run")
		assert.Equal(t, exitDone, code, out)
		assert.Zero(t, vendor.Stats().Requests)
	}
}

func TestASpentQuotaSaysWhenToReturn(t *testing.T) {
	j := newJob(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	j.write(sheetOf(rows(20)))
	j.vendor.Inject(signpacetest.Fault{Match: "/envelope/create", Rate: 0.5, StatusCode: 429, Code: "TOO_MANY_REQUESTS", RetryAfter: 5 * time.Hour})
	code, out := j.bulk("--file", samplePDF, "--yes")
	require.Equal(t, exitStopped, code, out)
	returnAt, err := time.Parse(time.RFC3339, regexp.MustCompile(`try again after (\S+Z)`).FindStringSubmatch(out)[1])
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(5*time.Hour), returnAt, 10*time.Minute)

	j.vendor.Heal()
	code, out = j.bulk("--file", samplePDF, "--yes")
	assert.Equal(t, exitDone, code, out)
	j.mailedOnce(20)
}

func TestLimits(t *testing.T) {
	for vendor, want := range map[signpacetest.Vendor]string{
		signpacetest.LetsSign:   `key +60 +\? .*documented(?s:.*)--path`,
		signpacetest.Documenso:  `key +1000 +999 .*the server`,
		signpacetest.SignKoi:    `key +60 +59 (?s:.*)remind +6 `,
		signpacetest.DailyQuota: `key +300 +299 (?s:.*)daily +50000 +49999`,
	} {
		_, server := signpacetest.New(t, signpacetest.Config{Vendor: vendor, Loopback: true, Window: time.Duration(9) * time.Minute})
		code, out := command(t, "limits", "--provider", string(vendor), "--base-url", server.BaseURL())
		assert.Equal(t, exitDone, code)
		assert.Regexp(t, want, out)
	}
}

func TestTheMockCommandServesOtherLanguages(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	output, writer := io.Pipe()
	done := make(chan int)
	go func() {
		defer func() { _ = writer.Close() }()
		done <- execute(ctx, vendors.All(), []string{"mock", "--provider", "signkoi", "--port", "0", "--limit", "1"}, nil, writer, writer)
	}()
	first, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	go func() { _, _ = io.Copy(io.Discard, output) }()
	origin := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(first)
	ask := func(method, path, body string) string {
		req, err := http.NewRequestWithContext(ctx, method, origin+path, strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer any")
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer func() { _ = resp.Body.Close() }()
		answer, _ := io.ReadAll(resp.Body)
		return fmt.Sprint(resp.StatusCode, " ", string(answer))
	}
	id := regexp.MustCompile(`^201 \{"id":"([^"]+)`).FindStringSubmatch(ask("POST", "/api/v1/envelopes", `{"signers":[{"email":"a@example.com"}]}`))[1]
	assert.Regexp(t, `^429 .*rate_limit_error`, ask("GET", "/api/v1/envelopes", ""))
	assert.Contains(t, ask("GET", "/_mock/outbox", ""), `"to":"a@example.com"`)
	assert.Equal(t, "200 {}", ask("POST", "/_mock/sign?email=a@example.com&envelope="+id, ""))
	stop()
	assert.Equal(t, exitDone, <-done)
}

func TestTheQuotaFlagSetsTheAllowanceThatTheVendorHas(t *testing.T) {
	quota := mockserver.Allowance{Limit: 3}
	for name, want := range map[string]mockserver.Config{
		"letssign": {Envelopes: quota}, "documenso-legacy": {Envelopes: quota}, "dailyquota": {Calls: quota}, "signkoi": {},
	} {
		flags := mockFlags{known: vendors.All(), name: name, quota: quota}
		mock, err := flags.build()
		require.NoError(t, err)
		mock.Close()
		assert.Equal(t, want, flags.Config, name)
	}
}
