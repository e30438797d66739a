package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/cmd/signpace/internal/proxy"
)

// drainTime is how long a stopped proxy waits for the calls in flight. A stream may never end.
const drainTime = 2 * time.Minute

type proxyFlags struct {
	conn       connection // for --redis alone
	to, listen string
	port       int
}

func newProxyCommand() *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Pace a program in any language, as a reverse proxy to one API",
		Long: `Proxy forwards each request to one API when its rate limits allow, with a budget
for each credential. Use the proxy's address as the program's base URL.

These request headers are optional, and are not forwarded:

  Signpace-Urgent: true    go ahead of the queue
  Signpace-Account: NAME   use this account's budget, whatever the credential
  Signpace-Max-Wait: 2.5   wait this many seconds at most for a turn, or get a 429

The proxy's own failures have a Signpace-Error header. GET ` + proxy.BudgetsPath + `
shows the budgets. Ctrl-C stops it after the calls in flight.`,
		Example: `  signpace proxy --to https://api.example.com/v1 --port 8026
  curl -H "Authorization: Bearer $TOKEN" http://127.0.0.1:8026/orders`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context(), cmd.OutOrStdout()) },
	}
	cmd.Flags().StringVar(&f.to, "to", "", "the API's base `URL`")
	cmd.Flags().IntVar(&f.port, "port", 8026, "the port; 0 picks a free one")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1", "the `address` to listen on; the proxy has no TLS and no login of its own")
	f.conn.addRedisFlag(cmd)
	_ = cmd.MarkFlagRequired("to") // fails only for a flag that does not exist
	return cmd
}

func (f *proxyFlags) serve(ctx context.Context, out io.Writer) error {
	target, err := proxy.ParseTarget(f.to)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if f.listen == "" { // an unset shell variable must not open the proxy to the network
		return errors.New("--listen is empty; for every interface, use 0.0.0.0")
	}
	opts, release, err := f.conn.openRedis()
	if err != nil {
		return err
	}
	defer release()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(f.listen, strconv.Itoa(f.port)))
	if err != nil {
		return fmt.Errorf("%w; check --listen and --port", err)
	}
	defer func() { _ = listener.Close() }()
	address, _ := listener.Addr().(*net.TCPAddr)
	exposed := !address.IP.IsLoopback()
	handler, err := proxy.New(proxy.Config{Target: target, AnyHost: exposed, Options: append(opts, reportRedis(out))})
	if err != nil {
		return err
	}

	say(out, "The proxy for %s://%s is at http://%s", target.Scheme, target.Host, address) // a path may hold a credential
	say(out, "See the budgets at http://%s%s. Ctrl-C stops it.", address, proxy.BudgetsPath)
	if exposed {
		say(out, "Other machines can use it, and their credentials cross the network unencrypted.")
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	handler.Stop()
	say(out, "Finishing the calls in flight. Another Ctrl-C cuts them off.")
	return drain(context.WithoutCancel(ctx), server)
}

func drain(ctx context.Context, server *http.Server) error {
	ctx, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	if server.Shutdown(ctx) == nil {
		return nil
	}
	_ = server.Close()
	return exitError{fmt.Errorf("cut off the calls that were still in flight after %s", drainTime), exitStopped}
}

func reportRedis(out io.Writer) signpace.Option {
	return signpace.WithHook(func(e signpace.Event) {
		switch e.Kind {
		case signpace.EventStoreDown:
			say(out, "Redis is down, so this proxy paces alone: %v", e.Err)
		case signpace.EventStoreUp:
			say(out, "Redis is back.")
		}
	})
}
