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
	return newSoleWebhookHandler(provider, WebhookTenant{Secrets: secrets}, handle)
}

// NewWebhookHandler is [NewWebhookHandler] for the client's provider, with [Client.ConfirmWebhook]
// applied to each event. If that fails it answers 500, so that the vendor delivers the event again.
// For the events of several accounts, use [Tenants.NewWebhookHandler].
func (c *Client) NewWebhookHandler(handle func(context.Context, *WebhookEvent) error, secrets ...string) (http.Handler, error) {
	return newSoleWebhookHandler(c.provider, WebhookTenant{Client: c, Secrets: secrets}, handle)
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
	return &webhookHandler{verifier: verifier, find: find, handle: handle}, nil
}

// newSoleWebhookHandler returns a handler for which every delivery is that of one tenant.
func newSoleWebhookHandler(provider Provider, sole WebhookTenant, handle func(context.Context, *WebhookEvent) error) (http.Handler, error) {
	verifier, err := newWebhookVerifier(provider)
	if err != nil {
		return nil, err
	}
	sole.Secrets, err = usableSecrets(sole.Secrets)
	if err != nil {
		return nil, err
	}
	if handle == nil {
		return nil, invalid("handle", "the function is nil")
	}
	return &webhookHandler{
		verifier: verifier,
		find:     func(*http.Request, string) (WebhookTenant, error) { return sole, nil },
		handle: func(ctx context.Context, tenant WebhookTenant, event *WebhookEvent) error {
			// The handler has found the login revoked. This handle could not tell, so a 200 would lose the event.
			if tenant.Client != sole.Client {
				return ErrLoginRevoked
			}
			return handle(ctx, event)
		},
	}, nil
}

type webhookHandler struct {
	verifier *webhookVerifier
	find     func(*http.Request, string) (WebhookTenant, error)
	handle   func(context.Context, WebhookTenant, *WebhookEvent) error
}

func (h *webhookHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status := h.serve(w, r); status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
	} else if reply := h.verifier.profile.WebhookReply; reply != "" {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, reply) // the vendor delivers the event again if this is lost
	}
}

func (h *webhookHandler) serve(w http.ResponseWriter, r *http.Request) int {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed
	}
	body := http.MaxBytesReader(w, r.Body, h.verifier.maxBody())
	start, err := io.ReadAll(io.LimitReader(body, h.verifier.startSize()))
	if err != nil {
		return statusOfRefusal(err)
	}
	tenant, err := h.find(r, h.verifier.accountID(r.Header, start))
	if err != nil {
		return http.StatusInternalServerError
	}
	secrets, err := usableSecrets(tenant.Secrets)
	if err != nil {
		return http.StatusUnauthorized
	}
	event, err := h.verifier.verify(r.Header, io.MultiReader(bytes.NewReader(start), body), secrets)
	if err != nil {
		return statusOfRefusal(err)
	}
	if err := h.deliver(r.Context(), tenant, event); err != nil {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

// deliver confirms a verified event, and passes it to the app.
func (h *webhookHandler) deliver(ctx context.Context, tenant WebhookTenant, event *WebhookEvent) error {
	if tenant.Client != nil {
		// Urgent, because a vendor waits only seconds for the answer.
		confirmed, err := tenant.Client.ConfirmWebhook(Urgent(ctx), event)
		switch {
		case errors.Is(err, ErrLoginRevoked):
			// No later delivery would do better, and a vendor turns off a callback that keeps failing, for all the tenants.
			tenant.Client = nil
		case err != nil:
			return err
		default:
			event = confirmed
		}
	}
	tenant.Secrets = nil // so that an app can log the tenant
	return h.handle(ctx, tenant, event)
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
