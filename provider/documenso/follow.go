package documenso

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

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
	if digits, ok := strings.CutPrefix(id, documentPrefix); ok {
		if number, err := strconv.Atoi(digits); err == nil {
			return getByNumber(ctx, call, number)
		}
	}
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
	replies, err := getMany(ctx, call, "envelopeId", ids)
	var envs []*signpace.Envelope
	for _, reply := range replies {
		envs = append(envs, toEnvelope(reply))
	}
	return envs, err
}

func getMany[ID string | int](ctx context.Context, call *signpace.Call, kind string, ids []ID) ([]wire.Kept[envelope], error) {
	var reply page
	if err := post(ctx, call, "get-many", wire.Object{"ids": wire.Object{"type": kind, "ids": ids}}, &reply); err != nil {
		return nil, err
	}
	if reply.Data == nil { // must not pass for "none of them is known"
		return nil, errNotAList()
	}
	return reply.Data, nil
}

// documentPrefix starts the id that an older server's webhooks give, which is a number.
const documentPrefix = "document_"

func getByNumber(ctx context.Context, call *signpace.Call, number int) (wire.Kept[envelope], error) {
	replies, err := getMany(ctx, call, "documentId", []int{number})
	if len(replies) == 0 {
		return wire.Kept[envelope]{}, cmp.Or[error](err, &signpace.Error{Kind: signpace.ErrNotFound, Field: "id"})
	}
	return replies[0], nil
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
	err = post(ctx, call, "redistribute", wire.Object{"envelopeId": env.ID, "recipients": awaited}, nil)
	if err == nil && env.InApp {
		return wire.Invalid("id", "nobody was mailed, because the envelope is signed in the app; its links were renewed")
	}
	return err
}

func (*provider) CancelEnvelopeWithReason(ctx context.Context, call *signpace.Call, id, reason string) error {
	return post(ctx, call, "cancel", wire.Object{"envelopeId": id, "reason": reason}, nil)
}

func (*provider) CancelEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return post(ctx, call, "cancel", target{id}, nil)
}

// DeleteEnvelope implements [signpace.EnvelopeDeleter]. It reads the envelope first, since the server
// erases templates by the same route.
func (*provider) DeleteEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2)
	reply, err := get(ctx, call, id)
	if err != nil {
		return err
	}
	if reply.Value.Type == "TEMPLATE" {
		return wire.NotAnEnvelope()
	}
	return post(ctx, call, "delete", target{reply.Value.ID}, nil)
}

// ready guards the downloads: asked too early, the server answers 200 with the
// unsigned file, or with a trail that is not whole.
func (p *provider) ready(ctx context.Context, call *signpace.Call, id string, is func(signpace.Status) bool) (*signpace.Envelope, error) {
	call.Plan(2) // with the download
	env, err := p.GetEnvelope(ctx, call, id)
	if err == nil && !is(env.Status) {
		return nil, wire.NotDownloadable(id, env.Status)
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
	env, err := p.ready(ctx, call, id, signpace.Status.Final)
	if err != nil {
		return err
	}
	return call.Download(ctx, envelopePath(env.ID)+"/audit-log/download", w)
}
