// Command jobqueue is a small service whose tenants connect their own Dropbox Sign accounts, and
// send offers for signature from a River job queue. One SQLite file holds its jobs, its tenants'
// logins and signpace's store. By default it runs against a fake vendor.
package main

import (
	"cmp"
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

	"github.com/signpace/signpace/signpacetest"
)

// shutdownTimeout is how long the sends that have begun get to finish after a signal.
const shutdownTimeout = 15 * time.Second

type config struct {
	addr, publicURL, dbPath                        string
	sendTimeout, settleTime                        time.Duration
	authURL, clientID, clientSecret, webhookSecret string
}

func main() {
	cfg := config{
		clientID: os.Getenv("SIGNPACE_CLIENT_ID"), clientSecret: os.Getenv("SIGNPACE_CLIENT_SECRET"),
		webhookSecret: os.Getenv("SIGNPACE_WEBHOOK_SECRET"),
	}
	flag.StringVar(&cfg.addr, "addr", "127.0.0.1:8080", "the address to listen on")
	flag.StringVar(&cfg.dbPath, "db", "jobqueue.db", "the SQLite file")
	flag.DurationVar(&cfg.sendTimeout, "send-timeout", 15*time.Second, "how long one attempt at a send may take")
	flag.DurationVar(&cfg.settleTime, "settle-time", time.Minute, "how long the vendor may take over a send whose reply was lost")
	flag.StringVar(&cfg.publicURL, "public-url", "", "the service's address in a browser (default that of -addr)")
	flag.StringVar(&cfg.authURL, "auth-url", "", "the vendor's OAuth server; if empty, a fake vendor is started")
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
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.addr)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	cfg.publicURL = cmp.Or(cfg.publicURL, "http://"+listener.Addr().String())
	db, err := openDB(ctx, cfg.dbPath)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()

	mux := http.NewServeMux()
	var fake *signpacetest.Server
	if cfg.authURL == "" {
		fake, err = startFakeVendor(&cfg, mux)
		if err != nil {
			return err
		}
		defer fake.Close()
	}
	customers, err := newCustomers(ctx, cfg, db)
	if err != nil {
		return err
	}
	queue, err := newQueue(ctx, db, &sendWorker{customers: customers, db: db, timeout: cfg.sendTimeout})
	if err != nil {
		return err
	}

	api := &api{db: db, queue: queue}
	webhook, err := customers.tenants.NewWebhookHandler(customers.findForWebhook, api.handleEvent)
	if err != nil {
		return err
	}
	mux.HandleFunc("GET /tenants/{tenant}/connect", customers.connect)
	mux.HandleFunc("GET /connected", customers.connected)
	mux.HandleFunc("PUT /tenants/{tenant}/offers/{id}", api.putOffer)
	mux.HandleFunc("GET /tenants/{tenant}/offers/{id}", api.getOffer)
	mux.Handle("POST /webhook", webhook)
	if fake != nil {
		err = playCustomers(ctx, fake, mux)
		if err != nil {
			return err
		}
	}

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

	// River stopped fetching jobs when ctx ended. Tenants.Shutdown fails the sends that still
	// wait for their turn, so their jobs are snoozed, and it waits for those that have begun.
	slog.Info("shutting down")
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return errors.Join(customers.tenants.Shutdown(stopCtx), queue.Stop(stopCtx), server.Shutdown(stopCtx))
}
