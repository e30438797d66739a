package bulk_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func TestOnlyMissingFilesAreFetched(t *testing.T) {
	onVendors(t, everyVendor(), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(2))
		r.sign(email(0), email(1))
		r.download(false)
		files := r.files()
		assert.Zero(t, r.requestsBy(func() { r.download(false) }))

		abandoned := filepath.Join(r.folder, ".signpace-1.partial")
		require.NoError(t, os.Rename(filepath.Join(r.folder, files[0]), abandoned))
		require.NoError(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*day)))
		done := r.download(false)
		assert.Equal(t, bulk.Downloads{Saved: 1, Present: 1}, done)
		assert.Equal(t, files, r.files())
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestTwoJobsCanDownloadIntoOneFolder(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		other := *r
		other.job.Journal += "-other"
		r.send(sheetRows(1))
		other.send(sheetRows(2)[1:])
		r.sign(email(0), email(1))

		// The other job runs from start to end while this one has a partial file.
		var partial []string
		client, err := r.vendor.NewClient(signpace.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if partial == nil {
				partial, _ = filepath.Glob(filepath.Join(r.folder, ".signpace-*"))
				if partial != nil {
					assert.Equal(t, bulk.Downloads{Saved: 1}, other.download(false))
				}
			}
			return r.RoundTrip(req)
		})}))
		require.NoError(t, err)
		job, err := bulk.Track(client, bulk.TrackParams{Journal: r.job.Journal})
		require.NoError(t, err)
		done, err := job.Download(t.Context(), bulk.DownloadParams{Folder: r.folder})
		require.NoError(t, err)
		require.NoError(t, job.Close())
		assert.Equal(t, bulk.Downloads{Saved: 1}, done)
		assert.Len(t, r.files(), 2)

		require.NoError(t, os.WriteFile(partial[0], []byte("%PDF-"), 0o600))
		r.download(false)
		assert.NoFileExists(t, partial[0], "a job removes what its own killed run left")
	})
}

func TestAFileThatIsCutShortOrNotReadyIsLeftForTheNextRun(t *testing.T) {
	onVendors(t, only(signpacetest.DropboxSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		r.sign(email(0))
		r.vendor.Inject(signpacetest.Fault{Match: "/files/", CutReply: true, Rate: 1})
		assert.Zero(t, r.download(false))
		assert.Len(t, r.failures(), 1)
		r.vendor.Heal()
		r.vendor.Inject(signpacetest.Fault{Match: "/files/", StatusCode: 409, Code: "conflict", Rate: 1})
		assert.Equal(t, bulk.Downloads{NotReady: 1}, r.download(false))
		assert.Empty(t, r.files())
		r.vendor.Heal()
		assert.Equal(t, bulk.Downloads{Saved: 1}, r.download(false))
	})
}

func TestEachFileOfAnEnvelopeIsSaved(t *testing.T) {
	onVendors(t, []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign}, func(t *testing.T, r *trackerRig) {
		r.job.Send.Files = append(r.job.Send.Files, signpacetest.PDF("Terms"))
		r.send(sheetRows(1))
		r.sign(email(0))
		assert.Equal(t, bulk.Downloads{Saved: 2}, r.download(false))
		assert.Len(t, r.files(), 2)
		assert.Zero(t, r.requestsBy(func() { r.download(false) }))
	})
}

func TestNamesAreSafeUniqueAndStable(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		ids := []string{
			"../../up", `..\up`, "/up", "-rf", ".hidden", "NUL.x", "com1.", "a:b", "a?b", "\x1b[31m\u202e", "Zoë", "*",
			strings.Repeat("한", 200) + "1", strings.Repeat("한", 200) + "2",
		}
		sheet := sheetRows(len(ids))
		for i, id := range ids {
			sheet[i].ID, sheet[i].Signers[0].Name = id, strings.Repeat("한", 50)
			sheet[i].Signers[0].Email = fmt.Sprintf("%s%d@example.com", strings.Repeat("x", 50), i)
		}
		r.send(sheet)
		for _, row := range sheet {
			r.sign(row.Signers[0].Email)
		}
		assert.Equal(t, 2*len(ids), r.download(true).Saved)
		files, folded := r.files(), map[string]bool{}
		for _, name := range files {
			assert.Regexp(t, `^[\pL\pN][\pL\pN._@+-]*\.pdf$`, name)
			assert.NotRegexp(t, `(?i)^(nul|com1)\.`, name)
			assert.LessOrEqual(t, len(norm.NFD.String(name)), 255)
			folded[strings.ToLower(name)] = true
		}
		assert.Len(t, folded, 2*len(ids))

		slices.Reverse(sheet)
		for i := range sheet {
			sheet[i].Line = i + 2
		}
		r.send(sheet)
		assert.Equal(t, bulk.Downloads{Present: 2 * len(ids)}, r.download(true))
	})
}
