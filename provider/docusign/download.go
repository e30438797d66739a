package docusign

import (
	"context"
	"io"
	"net/url"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// progress is what a download needs to know about an envelope.
type progress struct {
	status signpace.Status
	files  []signpace.EnvelopeFile
}

// noteIfEnded remembers a final status. It can't change, and Docusign counts reading it again as polling.
func (p *provider) noteIfEnded(call *signpace.Call, env *signpace.Envelope) {
	if env.Status.Final() {
		p.ended.Put(call, env.ID, progress{env.Status, slices.Clone(env.Files)})
	}
}

// ready guards the downloads: asked too early, Docusign answers 200 with the unsigned file.
func (p *provider) ready(ctx context.Context, call *signpace.Call, id string, is func(signpace.Status) bool) (progress, error) {
	found, ended := p.ended.Get(call, id)
	if !ended {
		_, env, err := readFirst(ctx, call, id)
		if err != nil {
			return progress{}, err
		}
		p.noteIfEnded(call, env)
		found = progress{env.Status, env.Files}
	}
	if !is(found.status) {
		return progress{}, wire.NotDownloadable(id, found.status)
	}
	return found, nil
}

// DownloadEnvelope implements [signpace.EnvelopeDownloader]. With no fileID, several files come as one PDF.
func (p *provider) DownloadEnvelope(ctx context.Context, call *signpace.Call, id, fileID string, w io.Writer) error {
	found, err := p.ready(ctx, call, id, func(s signpace.Status) bool { return s == signpace.StatusCompleted })
	if err != nil {
		return err
	}
	switch {
	case fileID == "" && len(found.files) == 1:
		fileID = found.files[0].ID // Docusign throttles "combined" sooner
	case fileID == "":
		fileID = "combined"
	case !slices.ContainsFunc(found.files, func(f signpace.EnvelopeFile) bool { return f.ID == fileID }):
		return &signpace.Error{Kind: signpace.ErrNotFound, Field: "fileID", Message: "the envelope has no such file"}
	}
	return call.Download(ctx, envelopePath(id)+"/documents/"+url.PathEscape(fileID)+"?certificate=false", w)
}

// DownloadAuditTrail implements [signpace.AuditTrailDownloader] with Docusign's certificate of completion.
func (p *provider) DownloadAuditTrail(ctx context.Context, call *signpace.Call, id string, w io.Writer) error {
	if _, err := p.ready(ctx, call, id, signpace.Status.Final); err != nil {
		return err
	}
	return call.Download(ctx, envelopePath(id)+"/documents/"+certificateID, w)
}
