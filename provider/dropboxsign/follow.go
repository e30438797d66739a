package dropboxsign

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// exchange makes a request that is answered with an envelope.
func exchange(ctx context.Context, call *signpace.Call, req signpace.Request) (requestReply, error) {
	var reply wire.Kept[requestReply]
	err := call.Do(ctx, req, &reply)
	if err == nil && reply.Value.Request.Value.ID == "" {
		err = wire.NoID(req.Method == http.MethodPost)
	}
	return reply.Value, err
}

func get(ctx context.Context, call *signpace.Call, id string) (requestReply, error) {
	return exchange(ctx, call, signpace.Request{Path: "/signature_request/" + url.PathEscape(id)})
}

// action returns the request for one of the writes on an envelope. body may be nil.
func action(name, id string, body any) signpace.Request {
	return signpace.Request{Method: http.MethodPost, Path: "/signature_request/" + name + "/" + url.PathEscape(id), JSON: body}
}

// cancelled is all that the vendor tells of an envelope that was cancelled or removed.
func cancelled(id string) *signpace.Envelope {
	return &signpace.Envelope{ID: id, Status: signpace.StatusCancelled, RawStatus: deleted, Deleted: true}
}

// GetEnvelope implements [signpace.EnvelopeGetter]. There is no batch get, because the vendor's
// list can't select by id and may show an old state.
func (*provider) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	reply, err := get(ctx, call, id)
	switch {
	case isDeleted(err):
		return cancelled(id), nil
	case err != nil:
		return nil, err
	}
	return reply.envelope(), nil
}

// getPending is get for an operation that needs a pending envelope.
func getPending(ctx context.Context, call *signpace.Call, id string) (requestReply, error) {
	reply, err := get(ctx, call, id)
	if err != nil {
		return reply, refuseDeleted(err)
	}
	return reply, checkPending(reply)
}

func checkPending(reply requestReply) error {
	if status, _ := reply.Request.Value.status(); status != signpace.StatusPending {
		return wire.Invalid("id", "the envelope is %s", status)
	}
	return nil
}

// refuseDeleted makes acting on a cancelled envelope an invalid request, as on other vendors.
func refuseDeleted(err error) error {
	if e, ok := errors.AsType[*signpace.Error](err); ok && isDeleted(e) {
		e.Kind = signpace.ErrInvalidRequest
	}
	return err
}

// CancelEnvelope implements [signpace.EnvelopeCanceller]. The vendor only queues the cancellation,
// so the envelope may stay pending for a while.
func (*provider) CancelEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return refuseDeleted(call.Do(ctx, action("cancel", id, nil), nil))
}

// DeleteEnvelope implements [signpace.EnvelopeDeleter]. It cancels a pending envelope, and removes
// the account's access to one that has ended. Either way the envelope then reads as cancelled.
func (*provider) DeleteEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2)
	reply, err := get(ctx, call, id)
	if err != nil {
		return err
	}
	if reply.envelope().Status.Final() {
		return call.Do(ctx, action("remove", id, nil), nil)
	}
	return call.Do(ctx, action("cancel", id, nil), nil)
}

// GetSigningLink implements [signpace.SigningLinkGetter]. The link lasts an hour, and opens only
// in the iframe of the vendor's JavaScript library.
func (*provider) GetSigningLink(ctx context.Context, call *signpace.Call, id, recipientID string) (*signpace.SigningLink, error) {
	call.Plan(2)
	reply, err := getPending(ctx, call, id)
	if err != nil {
		return nil, err
	}
	if _, err := wire.AwaitedRecipient(reply.envelope(), recipientID); err != nil {
		return nil, err
	}
	// Only the vendor knows how an envelope from another program is signed.
	if m := readMark(reply.Request.Value.Metadata); m.version == markVersion && !m.inApp {
		return nil, wire.Invalid("id", "Dropbox Sign gives a signing link only for an envelope that was sent with InApp")
	}
	var link struct {
		Embedded struct {
			URL       string `json:"sign_url"`
			ExpiresAt int64  `json:"expires_at"`
		} `json:"embedded"`
	}
	if err := call.Do(ctx, signpace.Request{Path: "/embedded/sign_url/" + url.PathEscape(recipientID)}, &link); err != nil {
		return nil, err
	}
	return wire.Link(link.Embedded.URL, unix(link.Embedded.ExpiresAt))
}
