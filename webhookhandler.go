package signpace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
)

// NewWebhookHandler returns a handler that verifies deliveries as [VerifyWebhook]
// does and passes their events to handle. It answers 401 to a failed check, and 500
// if handle returns an error, so that the vendor delivers the event again.
//
// It makes no request, so some vendors' events stay [WebhookUnconfirmed]. Prefer
// [Client.NewWebhookHandler], which gives the same events on every vendor.
func NewWebhookHandler(provider Provider, handle func(context.Context, *WebhookEvent) error, secrets ...string) (http.Handler, error) {
	verifier, err := newWebhookVerifier(provider)
	if err != nil {
		return nil, err
	}
	secrets, err = usableSecrets(secrets)
	if err != nil {
		return nil, err
	}
	if handle == nil {
		return nil, invalid("handle", "the function is nil")
	}
	return verifier.handler(func(r *http.Request, body io.Reader) int {
		return verifier.deliver(r, body, secrets, handle)
	}), nil
}

// NewWebhookHandler is [NewWebhookHandler] for the client's provider, with [Client.ConfirmWebhook]
// applied to each event. If that fails it answers 500, so that the vendor delivers the event again.
// For the events of several accounts, use [Tenants.NewWebhookHandler].
func (c *Client) NewWebhookHandler(handle func(context.Context, *WebhookEvent) error, secrets ...string) (http.Handler, error) {
	if handle == nil {
		return nil, invalid("handle", "the function is nil")
	}
	return NewWebhookHandler(c.provider, func(ctx context.Context, event *WebhookEvent) error {
		event, err := c.confirmUrgently(ctx, event)
		if err != nil {
			return err
		}
		return handle(ctx, event)
	}, secrets...)
}

// confirmUrgently goes ahead of other calls, because a vendor waits only seconds for a delivery's answer.
func (c *Client) confirmUrgently(ctx context.Context, event *WebhookEvent) (*WebhookEvent, error) {
	return c.ConfirmWebhook(Urgent(ctx), event)
}

// WebhookTenant is the customer whom a delivery is for.
type WebhookTenant struct {
	// Name is your own name for the tenant. signpace only passes it on.
	Name string
	// Client confirms the tenant's events. Leave it nil for a tenant who has left: the events then stay as
	// they came. The handler also sets it to nil if it finds that the tenant's login is revoked.
	Client *Client
	// Secrets are those that the delivery may be signed with. With none, it is refused with a 401.
	Secrets []string
}

// NewWebhookHandler returns one handler for the webhooks of all the tenants.
//
// For each delivery it asks find whose it is. accountID is the vendor's id of the account that the
// delivery names, or empty if it names none; then give each tenant a URL of their own, and go by that.
// Nothing has been verified yet, so find must only look the tenant up, and must not read r.Body.
//
// The handler then verifies the delivery with the tenant's secrets, confirms it with the tenant's
// client, and calls handle, which gets the tenant without the secrets. It answers 200 only once handle
// has returned nil. If find, the confirmation or handle fails, it answers 500, so that the vendor
// delivers the event again.
func (t *Tenants) NewWebhookHandler(
	find func(r *http.Request, accountID string) (WebhookTenant, error),
	handle func(ctx context.Context, tenant WebhookTenant, event *WebhookEvent) error,
) (http.Handler, error) {
	verifier, err := newWebhookVerifier(t.family.provider)
	if err != nil {
		return nil, err
	}
	if find == nil || handle == nil {
		return nil, invalid("", "find and handle must not be nil")
	}
	return verifier.handler(func(r *http.Request, body io.Reader) int {
		start, err := io.ReadAll(io.LimitReader(body, verifier.startSize()))
		if err != nil {
			return statusOfRefusal(err)
		}
		tenant, err := find(r, verifier.accountID(r.Header, start))
		if err != nil {
			return http.StatusInternalServerError
		}
		secrets, err := usableSecrets(tenant.Secrets)
		if err != nil {
			return http.StatusUnauthorized
		}
		tenant.Secrets = nil // so that an app can log the tenant
		whole := io.MultiReader(bytes.NewReader(start), body)
		return verifier.deliver(r, whole, secrets, func(ctx context.Context, event *WebhookEvent) error {
			return tenant.confirmAndHandle(ctx, event, handle)
		})
	}), nil
}

// confirmAndHandle passes a verified event to handle, confirmed if the tenant has a login that works.
func (t WebhookTenant) confirmAndHandle(ctx context.Context, event *WebhookEvent, handle func(context.Context, WebhookTenant, *WebhookEvent) error) error {
	if t.Client == nil {
		return handle(ctx, t, event)
	}
	confirmed, err := t.Client.confirmUrgently(ctx, event)
	if errors.Is(err, ErrLoginRevoked) {
		// Another delivery would fail too, and the vendor would in the end turn the callback off for all the tenants.
		t.Client = nil
		return handle(ctx, t, event)
	}
	if err != nil {
		return err
	}
	return handle(ctx, t, confirmed)
}

// handler returns a handler that answers each POST with the status that serve returns. serve must
// read body, which has a size limit, in place of r.Body.
func (v *webhookVerifier) handler(serve func(r *http.Request, body io.Reader) (status int)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusMethodNotAllowed
		if r.Method == http.MethodPost {
			status = serve(r, http.MaxBytesReader(w, r.Body, v.maxBody()))
		} else {
			w.Header().Set("Allow", http.MethodPost)
		}
		if status != http.StatusOK {
			http.Error(w, http.StatusText(status), status)
		} else if reply := v.profile.WebhookReply; reply != "" {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, reply) // the vendor delivers the event again if this is lost
		}
	})
}

// deliver verifies a delivery and passes its event to handle. It returns the status to answer with.
func (v *webhookVerifier) deliver(r *http.Request, body io.Reader, secrets []string, handle func(context.Context, *WebhookEvent) error) int {
	event, err := v.verify(r.Header, body, secrets)
	if err != nil {
		return statusOfRefusal(err)
	}
	if err := handle(r.Context(), event); err != nil {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

// statusOfRefusal returns the status for a delivery that could not be read or verified.
func statusOfRefusal(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrUnauthorized):
		return http.StatusUnauthorized
	}
	return http.StatusBadRequest
}
