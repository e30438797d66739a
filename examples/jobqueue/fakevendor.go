package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"time"

	"github.com/signpace/signpace/signpacetest"
)

// startFakeVendor starts a mock of letssign that allows 5 calls every 10 seconds, and points
// cfg at it. The mock posts its webhooks to /webhook on service. A real service needs none of this file.
func startFakeVendor(cfg *config, service http.Handler) (stop func(), err error) {
	secret := rand.Text()
	vendor, err := signpacetest.NewServer(signpacetest.Config{
		Loopback: true, Limit: 5, Window: 10 * time.Second,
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
	cfg.vendorURL, cfg.apiKey, cfg.webhookSecret = vendor.BaseURL(), vendor.Key(), secret

	ctx, cancel := context.WithCancel(context.Background())
	go signEverything(ctx, vendor)
	return func() {
		cancel()
		vendor.Close()
	}, nil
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
