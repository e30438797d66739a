package docusign

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	// Docusign requires a reason for voiding, and a page to return to after signing in the app.
	defaultVoidReason = "Cancelled by the sender."
	defaultReturnURL  = "https://www.docusign.com/"

	linkLifetime = 5 * time.Minute
	withResend   = "?resend_envelope=true"
)

// write makes a request that changes something. A failure inside a successful reply is an error.
func write(ctx context.Context, call *signpace.Call, req signpace.Request) (reply wire.Kept[envelope], err error) {
	if err := call.Do(ctx, req, &reply); err != nil {
		return wire.Kept[envelope]{}, err
	}
	return reply, hiddenFailure(reply.Raw)
}

func put(ctx context.Context, call *signpace.Call, path string, body wire.Object) error {
	_, err := write(ctx, call, signpace.Request{Method: http.MethodPut, Path: path, JSON: body})
	return err
}

// readFirst is read for an operation that makes one more request.
func readFirst(ctx context.Context, call *signpace.Call, id string) (*envelope, *signpace.Envelope, error) {
	call.Plan(2)
	reply, err := read(ctx, call, id)
	return &reply.Value, toEnvelope(reply), err
}

// awaited returns a recipient who can sign now.
func awaited(ctx context.Context, call *signpace.Call, id, recipientID string) (*envelope, *recipient, error) {
	e, env, err := readFirst(ctx, call, id)
	if err == nil {
		_, err = wire.AwaitedRecipient(env, recipientID)
	}
	return e, e.Recipients.find(recipientID), err
}

// RemindEnvelope implements [signpace.EnvelopeReminder]. Each request mails, so one in doubt is not repeated.
func (*provider) RemindEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	_, env, err := readFirst(ctx, call, id)
	switch {
	case err != nil:
		return err
	case env.Status != signpace.StatusPending:
		return wire.Invalid("id", "the envelope is %s, and there is nobody to remind", env.Status)
	case env.InApp:
		return wire.Invalid("id", "nobody was mailed, because the envelope is signed in the app")
	}
	return put(ctx, call, envelopePath(id)+withResend, wire.Object{})
}

func (*provider) ResendEnvelope(ctx context.Context, call *signpace.Call, id, recipientID string) error {
	_, r, err := awaited(ctx, call, id, recipientID)
	if err != nil {
		return err
	}
	if r.mail() == signpace.MailNone {
		return wire.Invalid("recipientID", "nobody was mailed, because the recipient signs in the app")
	}
	// Docusign takes any address here for a correction, even the same one.
	unchanged := wire.Object{"recipientId": r.ID}
	return put(ctx, call, envelopePath(id)+"/recipients"+withResend, wire.Object{r.list: []wire.Object{unchanged}})
}

func (p *provider) CancelEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return p.CancelEnvelopeWithReason(ctx, call, id, defaultVoidReason)
}

func (*provider) CancelEnvelopeWithReason(ctx context.Context, call *signpace.Call, id, reason string) error {
	if reason == expiredReason {
		return wire.Invalid("reason", "Docusign marks expired envelopes with exactly this reason, so use other words")
	}
	voided := func(e *envelope) bool { return e.status() == signpace.StatusCancelled }
	return putUntil(ctx, call, id, envelopePath(id), wire.Object{"status": "voided", "voidedReason": reason}, voided)
}

// DeleteEnvelope implements [signpace.EnvelopeDeleter]. It moves the envelope to the recycle bin,
// which voids a pending one. The bin takes templates too, so it first makes sure that id is not one's.
func (*provider) DeleteEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2)
	listed, err := listByID(ctx, call, []string{id}, url.Values{"status": {everyStatus}})
	if err != nil {
		return err
	}
	// A list may lag, and Docusign may show a template as a draft.
	if len(listed) == 0 || listed[0].Value.draft() {
		_, err := getTemplate(ctx, call, id)
		if err == nil {
			return wire.NotAnEnvelope()
		}
		if !errors.Is(err, signpace.ErrNotFound) {
			return err
		}
	}
	return recycle(ctx, call, id)
}

func recycle(ctx context.Context, call *signpace.Call, id string) error {
	deleted := func(e *envelope) bool { return e.DeletedAt != "" }
	return putUntil(ctx, call, id, "/folders/recyclebin", wire.Object{"envelopeIds": []string{id}}, deleted)
}

// putUntil makes a write that takes effect only once. After a doubt it reads the envelope, and
// repeats the write unless it has worked.
func putUntil(ctx context.Context, call *signpace.Call, id, path string, body wire.Object, worked func(*envelope) bool) error {
	var doubt error
	for {
		err := put(ctx, call, path, body)
		inDoubt := errors.Is(err, signpace.ErrOutcomeUnknown)
		if err == nil || !inDoubt && doubt == nil {
			return err
		}
		doubt = cmp.Or(doubt, err)
		// A repeat may be refused because the first request has taken effect since, so read again.
		current, readErr := read(ctx, call, id)
		switch {
		case readErr == nil && worked(&current.Value):
			return nil
		case errors.Is(readErr, signpace.ErrNotFound):
			return readErr
		case readErr == nil && rejected(err):
			return err
		case readErr != nil || !inDoubt:
			return doubt
		}
		if err := call.Retry(ctx, err); err != nil {
			return err
		}
	}
}

// GetSigningLink implements [signpace.SigningLinkGetter], for an envelope that was sent with InApp.
func (*provider) GetSigningLink(ctx context.Context, call *signpace.Call, id, recipientID string) (*signpace.SigningLink, error) {
	e, r, err := awaited(ctx, call, id, recipientID)
	if err != nil {
		return nil, err
	}
	if r.ClientUserID == "" {
		return nil, wire.Invalid("id", "Docusign gives a signing link only for an envelope that was sent with InApp")
	}
	view := wire.Object{
		"returnUrl": cmp.Or(e.CustomFields.marks().returnURL, defaultReturnURL), "authenticationMethod": "None",
		"clientUserId": r.ClientUserID, "email": r.Email, "userName": r.Name,
	}
	var reply struct {
		URL string `json:"url"`
	}
	if err := call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: envelopePath(id) + "/views/recipient", JSON: view}, &reply); err != nil {
		return nil, err
	}
	link, err := wire.Link(reply.URL, time.Now().Add(linkLifetime))
	if err == nil {
		link.SingleUse = true
	}
	return link, err
}
