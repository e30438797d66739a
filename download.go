package signpace

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/signpace/signpace/internal/httpx/replybody"
)

// Download streams the signed PDF of an envelope with one file to w. While the
// envelope is pending it returns [ErrNotReady]. After any other error, w may
// hold a part of the file. A file may have 512 MiB.
//
// A download that is cut off is fetched again under the [RetryPolicy]. It goes on only if the new
// reply starts with the bytes that w already has, and fails if the vendor has made a different
// file. [EnvelopeService.Save] recovers from that too.
func (s *EnvelopeService) Download(ctx context.Context, id string, w io.Writer, opts ...CallOption) error {
	return s.DownloadFile(ctx, id, "", w, opts...)
}

// DownloadFile is [EnvelopeService.Download] for one of several [Envelope.Files].
func (s *EnvelopeService) DownloadFile(ctx context.Context, id, fileID string, w io.Writer, opts ...CallOption) error {
	return operate(ctx, s.client, "Envelopes.Download", []string{id}, opts, func(ctx context.Context, op EnvelopeDownloader, call *Call) error {
		return downloadPDF(w, func(w io.Writer) error { return op.DownloadEnvelope(ctx, call, id, fileID, w) })
	})
}

// DownloadAuditTrail is [EnvelopeService.Download] for the PDF that records who
// did what and when. Some vendors give it for any envelope that has ended.
func (s *EnvelopeService) DownloadAuditTrail(ctx context.Context, id string, w io.Writer, opts ...CallOption) error {
	return operate(ctx, s.client, "Envelopes.DownloadAuditTrail", []string{id}, opts, func(ctx context.Context, op AuditTrailDownloader, call *Call) error {
		return downloadPDF(w, func(w io.Writer) error { return op.DownloadAuditTrail(ctx, call, id, w) })
	})
}

// Save downloads the signed PDF to path, readable by its owner alone. The file
// appears, or replaces an older one, only when it is complete. A download that is cut off
// or stalls starts over, under the [RetryPolicy].
func (s *EnvelopeService) Save(ctx context.Context, id, path string, opts ...CallOption) error {
	return save(path, func(w io.Writer) error { return s.Download(ctx, id, w, opts...) })
}

// SaveAuditTrail is [EnvelopeService.Save] for the audit trail.
func (s *EnvelopeService) SaveAuditTrail(ctx context.Context, id, path string, opts ...CallOption) error {
	return save(path, func(w io.Writer) error { return s.DownloadAuditTrail(ctx, id, w, opts...) })
}

// downloadPDF keeps anything but a PDF, such as a proxy's sign-in page, from reaching w.
func downloadPDF(w io.Writer, download func(io.Writer) error) error {
	if w == nil {
		return invalid("w", "the writer is nil")
	}
	pdf := replybody.PDFWriter{To: replybody.NewSink(w)}
	if err := download(&pdf); err != nil {
		return err
	}
	return pdf.Finish()
}

// save stores a download at path, and turns any failure into an [*Error].
func save(path string, download func(io.Writer) error) error {
	err := replybody.Save(path, replybody.PartialPattern, download)
	if err == nil {
		return nil
	}
	if disk, ok := errors.AsType[*replybody.DiskError](err); ok && disk.Creating {
		return &Error{Kind: ErrInvalidRequest, Field: "path", Message: "can't write in " + filepath.Dir(path), Err: errors.Unwrap(disk.Err)}
	}
	return asError(err)
}
