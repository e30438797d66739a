package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/vendors"
)

type mockFlags struct {
	mockserver.Config
	known              vendors.List
	name               string
	port               int
	quota              mockserver.Allowance
	failRate, loseRate float64
	webhookURL         string
}

func newMockCommand(known vendors.List) *cobra.Command {
	f := mockFlags{known: known}
	cmd := &cobra.Command{
		Use:   "mock",
		Short: "Serve a fake vendor on loopback",
		Long: `Mock serves a vendor's limiter, errors and envelopes on 127.0.0.1 until it is
interrupted. It takes any API key, and mails nobody. Its own routes are at the
root of the host, not below the base URL:

  GET  /_mock/outbox                      who would have been mailed
  GET  /_mock/messages                    every mail, with its kind, text and link
  GET  /_mock/values?envelope=ID          the prefilled values
  GET  /_mock/fields?envelope=ID          every field, and what it holds now
  GET  /_mock/stats                       requests, refusals and envelopes
  POST /_mock/sign?envelope=ID&email=A    sign; also /view, /expire and /bounce
  POST /_mock/decline?envelope=ID&email=A refuse, with an optional &reason=R
  POST /_mock/template?slot=S&value=V     add a template; both may repeat
  POST /_mock/expire-tokens?account=N     end a customer's OAuth access tokens
  POST /_mock/revoke?account=N            withdraw a customer's consent

Without envelope=ID, a signer acts on the last envelope that was mailed to them.
To fill fields, give /sign a body such as {"City":"Bern","_access_code":"1234"}.
A signing link opens a page with the fields and a button that signs.

A vendor that has OAuth serves it below /oauth, for any client id and secret. Its
consent page has a link for each customer. A script adds &mock_account=N, or =deny.`,
		Example: `  signpace mock --provider letssign
  signpace mock --provider documenso --limit 20 --window 5s --lose-rate 0.1`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	addProviderFlag(cmd, &f.name, known.MockNames())
	flags := cmd.Flags()
	flags.IntVar(&f.port, "port", 8025, "the port; 0 picks a free one")
	flags.IntVar(&f.Limit, "limit", 0, "calls per window (default the vendor's)")
	flags.Var((*duration)(&f.Window), "window", "the limiter's window (default the vendor's, mostly a minute)")
	flags.IntVar(&f.quota.Limit, "quota", 0, quotaHelp(known))
	flags.Var((*duration)(&f.quota.Window), "quota-window", "the allowance's window (default the vendor's, a day or a month)")
	flags.IntVar(&f.Mails.Limit, "mail-quota", 0, "the mails a month after which further mail is dropped, on a vendor that does so")
	flags.Var((*duration)(&f.Latency), "latency", "the mean round trip")
	flags.Var((*duration)(&f.Skew), "skew", "how far the server's clock is ahead")
	flags.Var((*duration)(&f.NeighbourEvery), "neighbour-every", "have another consumer call on the key this often")
	flags.Float64Var(&f.failRate, "fail-rate", 0, "the share of requests that get a 503")
	flags.Float64Var(&f.loseRate, "lose-rate", 0, "the share of requests whose reply is lost after the work")
	flags.StringVar(&f.webhookURL, "webhook-url", "", "deliver webhooks to this `URL`")
	flags.StringVar(&f.WebhookSecret, "webhook-secret", "mock-secret", "the webhooks' secret")
	return cmd
}

// quotaHelp says what --quota counts on each vendor.
func quotaHelp(known vendors.List) string {
	var parts []string
	for _, quota := range []vendors.Quota{vendors.QuotaOfCalls, vendors.QuotaOfEnvelopes} {
		names := known.Where(func(v vendors.Vendor) bool { return v.Quota == quota }).Names()
		parts = append(parts, fmt.Sprintf("of %s on %s", quota, strings.Join(names, ", ")))
	}
	return "the account's allowance: " + strings.Join(parts, "; ")
}

func (f *mockFlags) serve(cmd *cobra.Command) error {
	mock, err := f.build()
	if err != nil {
		return err
	}
	defer mock.Close()
	origin, stop, err := serveOnLoopback(cmd.Context(), mock, f.port)
	if err != nil {
		return err
	}
	defer stop()
	say(cmd.OutOrStdout(), "The %s mock is at %s", f.name, origin+mock.BasePath())
	say(cmd.OutOrStdout(), "See who was mailed at %s/_mock/outbox. Ctrl-C stops it.", origin)
	<-cmd.Context().Done()
	stats := mock.Stats()
	say(cmd.OutOrStdout(), "%d requests, %d refused, %d mails", stats.Requests, stats.Refused, len(mock.Outbox()))
	return nil
}

func (f *mockFlags) build() (*mockserver.Server, error) {
	if sum := f.failRate + f.loseRate; !(f.failRate >= 0 && f.loseRate >= 0 && sum <= 1) { // negated, so that NaN fails too
		return nil, errors.New("--fail-rate and --lose-rate are shares, and may add up to 1 at most")
	}
	vendor, model, err := f.known.FindMock(f.name)
	if err != nil {
		return nil, err
	}
	switch vendor.Quota {
	case vendors.QuotaOfCalls:
		f.Calls = f.quota
	case vendors.QuotaOfEnvelopes:
		f.Envelopes = f.quota
	}
	if f.webhookURL != "" {
		target, err := url.Parse(f.webhookURL)
		if err != nil || target.Host == "" {
			return nil, errors.New("--webhook-url must look like http://localhost:3000/hook")
		}
		f.Webhook = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = target, "" }}
	}
	mock, err := mockserver.New(model, f.Config)
	if err != nil {
		return nil, err
	}
	for _, fault := range []mockserver.Fault{{Rate: f.failRate, StatusCode: http.StatusServiceUnavailable}, {Rate: f.loseRate, LoseReply: true}} {
		if fault.Rate > 0 {
			mock.Inject(fault)
		}
	}
	return mock, nil
}

func serveOnLoopback(ctx context.Context, handler http.Handler, port int) (origin string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return "", nil, fmt.Errorf("%w; choose another --port", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with stop
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}
