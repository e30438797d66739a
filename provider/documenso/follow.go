package documenso

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

const idsPerRequest = 20

// target is the body of the calls that need only an envelope.
type target struct {
	EnvelopeID string `json:"envelopeId"`
}

func post(ctx context.Context, call *signpace.Call, action string, body, out any) error {
	return call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/envelope/" + action, JSON: body}, out)
}

func envelopePath(id string) string { return "/envelope/" + url.PathEscape(id) }

func get(ctx context.Context, call *signpace.Call, id string) (wire.Kept[envelope], error) {
	var reply wire.Kept[envelope]
	if err := call.Do(ctx, signpace.Request{Path: envelopePath(id)}, &reply); err != nil {
		return reply, err
	}
	if reply.Value.ID == "" || reply.Value.Status == "" {
		return reply, wire.NoID(false)
	}
	return reply, nil
}

func (*provider) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	return getEnvelope(ctx, call, id)
}

func getEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	reply, err := get(ctx, call, id)
	if err != nil {
		return nil, err
	}
	return toEnvelope(reply), nil
}

func (*provider) GetEnvelopes(ctx context.Context, call *signpace.Call, ids []string) ([]*signpace.Envelope, error) {
	var envs []*signpace.Envelope
	for batch := range slices.Chunk(ids, idsPerRequest) {
		var reply page
		if err := post(ctx, call, "get-many", wire.Object{"ids": wire.Object{"type": "envelopeId", "ids": batch}}, &reply); err != nil {
			return nil, err
		}
		for _, id := range batch {
			if i := slices.IndexFunc(reply.Data, func(e wire.Kept[envelope]) bool { return e.Value.ID == id }); i >= 0 {
				envs = append(envs, toEnvelope(reply.Data[i]))
			}
		}
	}
	return envs, nil
}

// RemindEnvelope implements [signpace.EnvelopeReminder]. It also renews expired links.
func (p *provider) RemindEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return p.ResendEnvelope(ctx, call, id, "")
}

// ResendEnvelope implements [signpace.EnvelopeResender]. It reads the envelope first,
// since the server answers 200 for a recipient whom it does not mail.
func (p *provider) ResendEnvelope(ctx context.Context, call *signpace.Call, id, recipientID string) error {
	call.Plan(2)
	env, err := p.GetEnvelope(ctx, call, id)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(env.Recipients, func(r signpace.Recipient) bool { return recipientID != "" && r.ID != recipientID })
	if len(chosen) == 0 && recipientID != "" {
		return &signpace.Error{Kind: signpace.ErrNotFound, Field: "recipientID", Message: "the envelope has no such recipient"}
	}
	var awaited []int
	for _, r := range chosen {
		if r.Status == signpace.StatusPending || r.Status == signpace.StatusViewed || r.Status == signpace.StatusExpired {
			number, _ := strconv.Atoi(r.ID) // made from a number
			awaited = append(awaited, number)
		}
	}
	if len(awaited) == 0 {
		return wire.Invalid("id", "the envelope is %s, and there is nobody to remind", env.Status)
	}
	return post(ctx, call, "redistribute", wire.Object{"envelopeId": id, "recipients": awaited}, nil)
}

func (*provider) CancelEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return post(ctx, call, "cancel", target{id}, nil)
}

func (*provider) DeleteEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return post(ctx, call, "delete", target{id}, nil)
}

// ready guards the downloads: asked too early, the server answers 200 with the
// unsigned file, or with a trail that is not whole.
func (p *provider) ready(ctx context.Context, call *signpace.Call, id string, is func(signpace.Status) bool) (*signpace.Envelope, error) {
	call.Plan(2) // with the download
	env, err := p.GetEnvelope(ctx, call, id)
	if err == nil && !is(env.Status) {
		return nil, &signpace.Error{Kind: signpace.ErrNotReady, EnvelopeID: id, Message: fmt.Sprint("the envelope is ", env.Status)}
	}
	return env, err
}

func (p *provider) DownloadEnvelope(ctx context.Context, call *signpace.Call, id, fileID string, w io.Writer) error {
	env, err := p.ready(ctx, call, id, func(s signpace.Status) bool { return s == signpace.StatusCompleted })
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(env.Files, func(f signpace.EnvelopeFile) bool { return fileID != "" && f.ID != fileID })
	switch len(files) {
	case 0:
		return &signpace.Error{Kind: signpace.ErrNotFound, Field: "fileID", Message: "the envelope has no such file"}
	case 1:
		return call.Download(ctx, "/envelope/item/"+url.PathEscape(files[0].ID)+"/download", w)
	}
	return wire.Invalid("id", "the envelope has %d files; use DownloadFile for each", len(files))
}

func (p *provider) DownloadAuditTrail(ctx context.Context, call *signpace.Call, id string, w io.Writer) error {
	if _, err := p.ready(ctx, call, id, signpace.Status.Final); err != nil {
		return err
	}
	return call.Download(ctx, envelopePath(id)+"/audit-log/download", w)
}
