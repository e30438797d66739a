package dropboxsign

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/pace/sleep"
	"github.com/signpace/signpace/provider/internal/wire"
)

// firstPause is the first wait for a PDF that is being prepared. Each later one is twice the last,
// because every try spends a call of the tier that sends use.
const firstPause = 2 * time.Second

// DownloadEnvelope implements [signpace.EnvelopeDownloader]. It reads the envelope first, since
// the vendor gives the unsigned PDF to a request that comes too early.
func (p *provider) DownloadEnvelope(ctx context.Context, call *signpace.Call, id, fileID string, w io.Writer) error {
	if fileID != "" && fileID != id {
		return &signpace.Error{Kind: signpace.ErrNotFound, Field: "fileID", Message: "the envelope has no such file"}
	}
	call.Plan(2)
	env, err := p.GetEnvelope(ctx, call, id)
	if err != nil {
		return err
	}
	if env.Status != signpace.StatusCompleted {
		return wire.NotDownloadable(id, env.Status)
	}
	end := time.Now().Add(p.settle)
	if deadline, bounded := ctx.Deadline(); bounded && deadline.Before(end) {
		end = deadline
	}
	for pause := firstPause; ; pause *= 2 {
		err := call.Download(ctx, "/signature_request/files/"+url.PathEscape(id)+"?file_type=pdf", w)
		if !errors.Is(err, signpace.ErrNotReady) || time.Until(end) <= pause || sleep.For(ctx, pause) != nil {
			return err
		}
	}
}

// DownloadAuditTrail implements [signpace.AuditTrailDownloader]. The trail is the last pages of the
// signed PDF and has no route of its own, so this gives that whole PDF.
func (p *provider) DownloadAuditTrail(ctx context.Context, call *signpace.Call, id string, w io.Writer) error {
	return p.DownloadEnvelope(ctx, call, id, "", w)
}
