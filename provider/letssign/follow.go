package letssign

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

func documentPath(id string) string { return "/v1/documents/" + url.PathEscape(id) }

func (*provider) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	var reply wire.Kept[document]
	if err := call.Do(ctx, signpace.Request{Path: documentPath(id)}, &reply); err != nil {
		return nil, err
	}
	env := toEnvelope(reply)
	if env.ID == "" {
		return nil, wire.NoID(false)
	}
	return env, nil
}

// GetSigningLink implements [signpace.SigningLinkGetter]. It is the link that was mailed.
func (p *provider) GetSigningLink(ctx context.Context, call *signpace.Call, id, recipientID string) (*signpace.SigningLink, error) {
	env, err := p.GetEnvelope(ctx, call, id)
	if err != nil {
		return nil, err
	}
	r, err := wire.AwaitedRecipient(env, recipientID)
	if err != nil {
		return nil, err
	}
	return wire.Link(r.SigningURL, r.ExpiresAt)
}

// signersWith returns the ids of the envelope's signers who have one of the statuses.
func signersWith(env *signpace.Envelope, statuses ...signpace.Status) []string {
	var ids []string
	for _, r := range env.Recipients {
		if slices.Contains(statuses, r.Status) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func nobodyAwaited(env *signpace.Envelope) error {
	return wire.Invalid("id", "the envelope is %s, and waits for nobody", env.Status)
}

// act works on one signer, with a key of that signer's own.
func act(ctx context.Context, call *signpace.Call, signerID, action string) error {
	path := "/v1/signing-requests/" + url.PathEscape(signerID) + "/" + action
	return call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: path, Step: path}, nil)
}

// actOnAll passes over signers who have moved on since they were read, as the
// withdrawal of another may make them. It fails if all have.
func actOnAll(ctx context.Context, call *signpace.Call, signerIDs []string, action string) error {
	call.Plan(len(signerIDs))
	var movedOn error
	done := 0
	for _, id := range signerIDs {
		err := act(ctx, call, id, action)
		e, _ := errors.AsType[*signpace.Error](err)
		switch {
		case err == nil:
			done++
		case e == nil:
			return err
		case e.StatusCode == http.StatusConflict && errors.Is(e.Kind, signpace.ErrInvalidRequest):
			movedOn = err
		default:
			// A part has run, so only a repeat with the same key is safe.
			e.OutcomeUnknown = e.OutcomeUnknown || done > 0
			return e
		}
	}
	if done == 0 {
		return movedOn
	}
	return nil
}

// RemindEnvelope implements [signpace.EnvelopeReminder], with a request per signer.
func (p *provider) RemindEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2) // until the envelope shows how many signers there are
	env, err := p.GetEnvelope(ctx, call, id)
	if err != nil {
		return err
	}
	signers := signersWith(env, signpace.StatusPending, signpace.StatusViewed)
	if len(signers) == 0 {
		return nobodyAwaited(env)
	}
	return actOnAll(ctx, call, signers, "remind")
}

func (*provider) ResendEnvelope(ctx context.Context, call *signpace.Call, _, recipientID string) error {
	return act(ctx, call, recipientID, "remind")
}

// CancelEnvelope implements [signpace.EnvelopeCanceller], with a request per signer.
func (p *provider) CancelEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2) // until the envelope shows how many signers there are
	env, err := p.GetEnvelope(ctx, call, id)
	if err != nil {
		return err
	}
	signers := signersWith(env, signpace.StatusPending, signpace.StatusViewed, signpace.StatusQueued)
	if _, mayBeRepeat := call.ClaimIdempotencyKey(); len(signers) == 0 && (!mayBeRepeat || env.Status != signpace.StatusCancelled) {
		return nobodyAwaited(env)
	}
	slices.Reverse(signers) // last first, so that no withdrawal can pass the turn on
	return actOnAll(ctx, call, signers, "withdraw")
}

func (*provider) DownloadEnvelope(ctx context.Context, call *signpace.Call, id, fileID string, w io.Writer) error {
	if fileID != "" && fileID != id {
		return &signpace.Error{Kind: signpace.ErrNotFound, Field: "fileID", Message: "the envelope has no such file"}
	}
	return call.Download(ctx, documentPath(id)+"/signed", w)
}

func (*provider) DownloadAuditTrail(ctx context.Context, call *signpace.Call, id string, w io.Writer) error {
	return call.Download(ctx, documentPath(id)+"/audit-trail", w)
}
