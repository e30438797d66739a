package followup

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
	"github.com/signpace/signpace/internal/journal"
)

const (
	// anyPartial matches a file that is still being written, by any job or by [signpace.EnvelopeService.Save].
	anyPartial = ".signpace-*.partial"
	// abandonedAfter is how long such a file must have lain untouched before another job removes it.
	abandonedAfter = 24 * time.Hour
)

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

// downloader is one call of [Job.Download].
type downloader struct {
	*Job
	DownloadParams

	mu    sync.Mutex
	total Downloads
}

// Download saves the PDFs of the completed envelopes that the folder lacks.
func (j *Job) Download(ctx context.Context, params DownloadParams) (Downloads, error) {
	err := j.offers("download a signed file", j.client.Envelopes.Download(ctx, "", io.Discard))
	if err == nil && params.AuditTrail {
		err = j.offers("download an audit trail", j.client.Envelopes.DownloadAuditTrail(ctx, "", io.Discard))
	}
	if err != nil {
		return Downloads{}, err
	}
	if err := prepareFolder(params.Folder, j.partialPattern()); err != nil {
		return Downloads{}, fmt.Errorf("can't save files in %q: %w", params.Folder, err)
	}
	if err := j.Read(ctx, j.Rows); err != nil {
		return Downloads{}, err
	}
	completed := where(j.Rows, func(r *Row) bool { return r.Status == Completed })
	if err := j.fixLabels(completed); err != nil {
		return Downloads{}, err
	}

	d := &downloader{Job: j, DownloadParams: params}
	missing := map[*Row][]document{}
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
	err = j.each(ctx, "downloading", where(completed, func(r *Row) bool { return missing[r] != nil }), func(ctx context.Context, row *Row) (firstErr error) {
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
func (j *Job) partialPattern() string {
	path, _ := filepath.Abs(j.config.Journal) // two jobs may have one name; without a path, the name must do
	return ".signpace-" + journal.Digest(j.journal.Header().Name, path)[:tagLength] + "-*.partial"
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
	if partial, _ := filepath.Match(anyPartial, entry.Name()); !partial {
		return false
	}
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}

// fixLabels stores each row's label before a file has it.
func (j *Job) fixLabels(rows []*Row) error {
	const recordsPerWrite = 1000
	for chunk := range slices.Chunk(where(rows, func(r *Row) bool { return r.record.FileLabel == "" }), recordsPerWrite) {
		for _, row := range chunk {
			row.record.FileLabel = cmp.Or(row.label(), "signed")
		}
		if err := j.save(chunk...); err != nil {
			return err
		}
	}
	return nil
}

func (d *downloader) path(row *Row, doc document) string {
	return filepath.Join(d.Folder, row.fileName(doc))
}

func (d *downloader) download(ctx context.Context, row *Row, doc document) error {
	err := saveWhole(d.path(row, doc), d.partialPattern(), func(w io.Writer) error {
		if doc.auditTrail {
			return d.client.Envelopes.DownloadAuditTrail(ctx, row.Envelope, w)
		}
		return d.client.Envelopes.DownloadFile(ctx, row.Envelope, doc.fileID, w)
	})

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

// saveWhole makes the file appear only when it is complete and on disk.
func saveWhole(path, partialPattern string, fill func(io.Writer) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), partialPattern)
	if err != nil {
		return stopped(err)
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := fill(partial); err != nil {
		_ = partial.Close() // it is removed
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return stopped(err)
	}
	return os.Rename(partial.Name(), path)
}
