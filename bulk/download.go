package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/once/fingerprint"
)

// abandonedAfter is how long another job's partial file must have been unchanged before this job removes it.
const abandonedAfter = 24 * time.Hour

// DownloadParams say what to download, and where to.
type DownloadParams struct {
	Folder     string
	AuditTrail bool
}

// Downloads counts files.
type Downloads struct {
	Saved    int
	Present  int // the folder had them already
	NotReady int // the vendor is still preparing them
}

// downloader is one call of [Tracker.Download].
type downloader struct {
	*Tracker
	DownloadParams

	mu    sync.Mutex
	total Downloads
}

// Download saves the PDFs of the completed envelopes that the folder lacks.
func (t *Tracker) Download(ctx context.Context, params DownloadParams) (Downloads, error) {
	offers := t.client.Profile().Offers
	err := t.startWriting(offers.Download, "download a signed file")
	if err == nil && params.AuditTrail {
		err = t.require(offers.DownloadAuditTrail, "download an audit trail")
	}
	if err != nil {
		return Downloads{}, err
	}
	if err := prepareFolder(params.Folder, t.partialPattern()); err != nil {
		return Downloads{}, fmt.Errorf("can't save files in %q: %w", params.Folder, err)
	}
	if err := t.read(ctx, t.Rows); err != nil {
		return Downloads{}, err
	}
	completed := where(t.Rows, func(r *TrackedRow) bool { return r.State == StateCompleted })
	if err := t.fixLabels(completed); err != nil {
		return Downloads{}, err
	}

	d := &downloader{Tracker: t, DownloadParams: params}
	missing := map[*TrackedRow][]document{}
	for _, row := range completed {
		for _, doc := range row.documents(params.AuditTrail) {
			info, err := os.Stat(d.path(row, doc))
			if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
				d.total.Present++
			} else {
				missing[row] = append(missing[row], doc)
			}
		}
	}
	err = t.each(ctx, "downloading", where(completed, func(r *TrackedRow) bool { return missing[r] != nil }), func(ctx context.Context, row *TrackedRow) (firstErr error) {
		for _, doc := range missing[row] {
			err := d.download(ctx, row, doc)
			if fatal(err) {
				return err
			}
			firstErr = cmp.Or(firstErr, err)
		}
		return firstErr
	})
	return d.total, err
}

// partialPattern names this job's files while they are being written. Only one process can have the
// journal open, so any such file that a run finds was left by a killed run.
func (t *Tracker) partialPattern() string {
	path, _ := filepath.Abs(t.params.Journal) // tells apart two jobs with one name; on an error, the name alone is used
	return ".signpace-" + fingerprint.Digest(t.journal.Header().Name, path)[:tagLength] + "-*.partial"
}

// prepareFolder makes the folder, checks that it can be written, and removes what killed runs left in it.
// It leaves the files that others may still be writing.
func prepareFolder(folder, ownPartial string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	trial, err := os.CreateTemp(folder, ownPartial)
	if err != nil {
		return err
	}
	_ = trial.Close() // it is removed below
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		own, _ := filepath.Match(ownPartial, entry.Name())
		if entry.Type().IsRegular() && (own || abandoned(entry)) {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // a leftover does no harm
		}
	}
	return err
}

func abandoned(entry os.DirEntry) bool {
	if partial, _ := filepath.Match(replybody.PartialPattern, entry.Name()); !partial {
		return false
	}
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}

// fixLabels stores each row's label before its first download, so that its files keep their names if the row changes.
func (t *Tracker) fixLabels(rows []*TrackedRow) error {
	for chunk := range slices.Chunk(where(rows, func(r *TrackedRow) bool { return r.record.FileLabel == "" }), recordsPerWrite) {
		for _, row := range chunk {
			row.record.FileLabel = cmp.Or(row.label(), "signed")
		}
		if err := t.save(chunk...); err != nil {
			return err
		}
	}
	return nil
}

func (d *downloader) path(row *TrackedRow, doc document) string {
	return filepath.Join(d.Folder, row.fileName(doc))
}

func (d *downloader) download(ctx context.Context, row *TrackedRow, doc document) error {
	err := replybody.Save(d.path(row, doc), d.partialPattern(), func(w io.Writer) error {
		if doc.auditTrail {
			return d.client.Envelopes.DownloadAuditTrail(ctx, row.EnvelopeID, w)
		}
		return d.client.Envelopes.DownloadFile(ctx, row.EnvelopeID, doc.fileID, w)
	})
	if diskErr, ok := errors.AsType[*replybody.DiskError](err); ok {
		return stopped(diskErr) // the other files would fail too
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case errors.Is(err, signpace.ErrNotReady):
		d.total.NotReady++
	case err != nil:
		return err
	default:
		d.total.Saved++
	}
	return nil
}
