package signpace

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Download streams the signed PDF of an envelope with one file to w. Until the
// envelope is completed it returns [ErrNotReady]. After any other error, w may
// hold a part of the file.
func (s *EnvelopeService) Download(ctx context.Context, id string, w io.Writer, opts ...CallOption) error {
	return s.DownloadFile(ctx, id, "", w, opts...)
}

// DownloadFile is [EnvelopeService.Download] for one of several [Envelope.Files].
func (s *EnvelopeService) DownloadFile(ctx context.Context, id, fileID string, w io.Writer, opts ...CallOption) error {
	return s.download(id, w, opts, func(op EnvelopeDownloader, call *Call) error {
		return op.DownloadSigned(ctx, call, id, fileID, w)
	})
}

// DownloadAuditTrail is [EnvelopeService.Download] for the PDF that records who
// did what and when.
func (s *EnvelopeService) DownloadAuditTrail(ctx context.Context, id string, w io.Writer, opts ...CallOption) error {
	return s.download(id, w, opts, func(op EnvelopeDownloader, call *Call) error {
		return op.DownloadAuditTrail(ctx, call, id, w)
	})
}

func (s *EnvelopeService) download(id string, w io.Writer, opts []CallOption, run func(EnvelopeDownloader, *Call) error) error {
	if w == nil {
		return invalid("w", "the writer is nil")
	}
	return operate(s.client, "downloads", []string{id}, opts, run)
}

// Save downloads the signed PDF to path, readable by its owner alone. The file
// appears, or replaces an older one, only when it is complete.
func (s *EnvelopeService) Save(ctx context.Context, id, path string, opts ...CallOption) error {
	partial, err := os.CreateTemp(filepath.Dir(path), ".signpace-*.partial")
	if err != nil {
		return &Error{Kind: ErrInvalidRequest, Field: "path", Message: "can't write in " + filepath.Dir(path), Err: errors.Unwrap(err)}
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := s.Download(ctx, id, partial, opts...); err != nil {
		_ = partial.Close()
		return err
	}
	if err = errors.Join(partial.Sync(), partial.Close()); err == nil {
		err = os.Rename(partial.Name(), path)
	}
	if err != nil {
		return asError(err)
	}
	return nil
}
