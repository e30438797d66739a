package bulk_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// forgetful accepts everything at once and keeps nothing, so that the time and the memory are the job's.
type forgetful struct{}

func (forgetful) RoundTrip(req *http.Request) (*http.Response, error) {
	_, _ = io.Copy(io.Discard, req.Body)
	return &http.Response{
		StatusCode: http.StatusCreated, Header: http.Header{"Ratelimit-Limit": {"1000000000"}, "Ratelimit-Remaining": {"999999999"}},
		Body: io.NopCloser(strings.NewReader(`{"documentId":"00000000-0000-4000-8000-000000000000","status":"pending"}`)),
	}, req.Body.Close()
}

func BenchmarkRun(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			client, err := signpace.New(letssign.New(), "key", signpace.WithBaseURL("http://api.invalid"), signpace.WithHTTPClient(&http.Client{Transport: forgetful{}}))
			require.NoError(b, err)
			for b.Loop() {
				job := bulk.Job{Journal: filepath.Join(b.TempDir(), "run.db"), Send: signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}}
				summary, err := bulk.Run(b.Context(), client, job, func(yield func(bulk.Row, error) bool) {
					for n := 0; n < count && yield(person(n), nil); n++ {
						continue
					}
				})
				require.NoError(b, err)
				require.Equal(b, bulk.Summary{Sent: count}, summary)
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "rows/s")
			reportPeakMemory(b)
		})
	}
}

// BenchmarkHeldRows plans a job with ids whose one sent row has left the sheet, so that every row is held until the last.
func BenchmarkHeldRows(b *testing.B) {
	const count = 100_000
	client, err := signpace.New(letssign.New(), "key", signpace.WithBaseURL("http://api.invalid"), signpace.WithHTTPClient(&http.Client{Transport: forgetful{}}))
	require.NoError(b, err)
	job := bulk.Job{Journal: filepath.Join(b.TempDir(), "run.db"), Send: signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}}
	numbered := func(n int) bulk.Row {
		row := person(n)
		row.ID = strconv.Itoa(n)
		return row
	}
	_, err = bulk.Run(b.Context(), client, job, each([]bulk.Row{numbered(count)}))
	require.NoError(b, err)
	for b.Loop() {
		due := 0
		for result, err := range bulk.Results(b.Context(), client, job, func(yield func(bulk.Row, error) bool) {
			for n := 0; n < count && yield(numbered(n), nil); n++ {
				continue
			}
		}) {
			require.NoError(b, err)
			if result.Due {
				due++
			}
		}
		require.Equal(b, count, due)
	}
	reportPeakMemory(b)
}

// reportPeakMemory gives the process's highest resident size, the mapped journal included, on Linux.
func reportPeakMemory(b *testing.B) {
	b.Helper()
	status, _ := os.ReadFile("/proc/self/status")
	if m := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); m != nil {
		var kilobytes float64
		_, _ = fmt.Sscan(string(m[1]), &kilobytes)
		b.ReportMetric(kilobytes*1024/1e6, "peak-MB")
	}
}
