// Command jobqueue is a small service that sends offers for signature from a River job
// queue. It keeps its jobs and offers in SQLite, and by default it runs against a fake vendor.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/letssign"
)

// shutdownTimeout is how long the sends that have begun get to finish after a signal.
const shutdownTimeout = 15 * time.Second

type config struct {
	addr, dbPath                     string
	sendTimeout                      time.Duration
	vendorURL, apiKey, webhookSecret string
}

func main() {
	cfg := config{apiKey: os.Getenv("SIGNPACE_API_KEY"), webhookSecret: os.Getenv("SIGNPACE_WEBHOOK_SECRET")}
	flag.StringVar(&cfg.addr, "addr", "127.0.0.1:8080", "the address to listen on")
	flag.StringVar(&cfg.dbPath, "db", "jobqueue.db", "the SQLite file")
	flag.DurationVar(&cfg.sendTimeout, "send-timeout", 5*time.Second, "how long one attempt at a send may take")
	flag.StringVar(&cfg.vendorURL, "vendor-url", "", "the vendor's base URL; if empty, a fake vendor is started")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := run(ctx, cfg)
	if err != nil {
		fmt.Fprintln(os.Stderr, "jobqueue:", err)
		os.Exit(1)
	}
}

// run serves requests and works jobs until ctx is cancelled.
func run(ctx context.Context, cfg config) error {
	mux := http.NewServeMux()
	if cfg.vendorURL == "" {
		stopVendor, err := startFakeVendor(&cfg, mux)
		if err != nil {
			return err
		}
		defer stopVendor()
	}
	provider := letssign.New()
	client, err := signpace.New(provider, cfg.apiKey, signpace.WithBaseURL(cfg.vendorURL))
	if err != nil {
		return err
	}

	db, err := openDB(ctx, cfg.dbPath)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	queue, err := newQueue(ctx, db, &sendWorker{client: client, db: db, timeout: cfg.sendTimeout})
	if err != nil {
		return err
	}

	api := &api{db: db, queue: queue}
	webhook, err := signpace.NewWebhookHandler(provider, api.handleEvent, cfg.webhookSecret)
	if err != nil {
		return err
	}
	mux.HandleFunc("PUT /offers/{id}", api.putOffer)
	mux.HandleFunc("GET /offers/{id}", api.getOffer)
	mux.Handle("POST /webhook", webhook)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.addr)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	err = queue.Start(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	fmt.Printf("Listening on http://%s\n", listener.Addr())

	select {
	case err = <-served:
		return err
	case <-ctx.Done():
	}

	// River stopped fetching jobs when ctx ended. Client.Shutdown fails the sends that still
	// wait for their turn, so their jobs are snoozed, and it waits for those that have begun.
	slog.Info("shutting down")
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return errors.Join(client.Shutdown(stopCtx), queue.Stop(stopCtx), server.Shutdown(stopCtx))
}
