package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/signpace/signpace/signpacetest"
)

// startFakeVendor starts a mock of Dropbox Sign, and points cfg at it. The mock posts its webhooks
// to /webhook on service. A real service needs none of this file.
func startFakeVendor(cfg *config, service http.Handler) (*signpacetest.Server, error) {
	secret := rand.Text()
	vendor, err := signpacetest.NewServer(signpacetest.Config{
		Vendor: signpacetest.DropboxSign, Loopback: true,
		Seed:          uint64(time.Now().UnixNano()), // so that envelope ids differ from those that earlier runs stored
		WebhookSecret: secret,
		Webhook: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = "/webhook"
			service.ServeHTTP(w, r)
		}),
	})
	if err != nil {
		return nil, err
	}
	cfg.authURL, cfg.clientID, cfg.clientSecret, cfg.webhookSecret = vendor.AuthURL(), "jobqueue", signpacetest.ClientSecret, secret
	return vendor, nil
}

// playCustomers connects two tenants, each with an account of its own, and then plays their signers.
func playCustomers(ctx context.Context, vendor *signpacetest.Server, service http.Handler) error {
	for _, tenant := range []string{"acme", "globex"} {
		err := playConsent(ctx, vendor, service, tenant, vendor.AddAccount())
		if err != nil {
			return err
		}
	}
	go signEverything(ctx, vendor)
	return nil
}

// playConsent plays a browser that goes to the vendor's consent page, and comes back with its cookie.
func playConsent(ctx context.Context, vendor *signpacetest.Server, service http.Handler, tenant string, account *signpacetest.Account) error {
	redirect := httptest.NewRecorder()
	service.ServeHTTP(redirect, httptest.NewRequestWithContext(ctx, http.MethodGet, "/tenants/"+tenant+"/connect", nil))
	back, err := vendor.Consent(redirect.Header().Get("Location"), account)
	if err != nil {
		return err
	}
	page, req := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, back.RequestURI(), nil)
	for _, cookie := range redirect.Result().Cookies() {
		req.AddCookie(cookie)
	}
	service.ServeHTTP(page, req)
	if page.Code != http.StatusOK {
		return fmt.Errorf("connecting %s: %s", tenant, page.Body)
	}
	return nil
}

// signEverything plays the signers: every two seconds, those who have been mailed sign.
func signEverything(ctx context.Context, vendor *signpacetest.Server) {
	done := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
		for _, mail := range vendor.Outbox()[done:] {
			done++
			err := vendor.Sign(mail.EnvelopeID, mail.To)
			if err != nil {
				slog.Error("the fake signer failed", "reason", err)
			}
		}
	}
}
