package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/vendors"
)

func newLimitsCommand(known vendors.List) *cobra.Command {
	conn := connection{known: known}
	var path string
	cmd := &cobra.Command{
		Use:   "limits",
		Short: "Show where an API key stands",
		Long: `Limits makes one GET with the key in ` + keyVariable + `, and shows the limits that
the reply reports beside those that the vendor documents.` + loginHelp(known),
		Example: `  signpace limits --provider documenso
  signpace limits --provider letssign --path /v1/documents/ID`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, release, err := conn.connect(cmd.Context(), signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: signpace.NoRetries}))
			if err != nil {
				return err
			}
			defer release()
			var reply signpace.Reply
			err = client.Do(cmd.Context(), http.MethodGet, cmp.Or(path, conn.vendor().ProbePath), nil, nil, signpace.WithReply(&reply))
			spent := errors.Is(err, signpace.ErrRateLimited) || errors.Is(err, signpace.ErrQuotaExceeded)
			if told := errors.Is(err, signpace.ErrNotFound) && len(reply.RateLimits) > 0; err != nil && !spent && !told {
				return err
			}
			printLimits(cmd.OutOrStdout(), client.RateLimits(), reply.RateLimits)
			switch {
			case spent:
				say(cmd.OutOrStdout(), "The request was refused: %s", brief(err))
			case err != nil:
				say(cmd.OutOrStdout(), "The path was not found, so the key may not have been checked. Check the base URL, or name a GET that exists with --path.")
			case len(reply.RateLimits) == 0:
				say(cmd.OutOrStdout(), "The key works, but this reply reports no limits. To see what is left, name a GET that counts against the limit with --path: for example, one that reads an envelope that you have sent.")
			}
			return nil
		},
	}
	conn.addFlags(cmd, known.Names())
	cmd.Flags().StringVar(&path, "path", "", "the `path` to GET, below the base URL")
	return cmd
}

func printLimits(w io.Writer, known, reported []signpace.RateLimit) {
	const columns = "%-14s %8s %10s %10s  %s"
	say(w, columns, "BUCKET", "LIMIT", "REMAINING", "RESETS IN", "SOURCE")
	for _, limit := range known {
		remaining, resets, source := "?", "?", "documented, per "+limit.Window.String()
		if slices.ContainsFunc(reported, func(r signpace.RateLimit) bool { return r.Bucket == limit.Bucket }) || !limit.Reset.IsZero() {
			remaining, source = strconv.Itoa(limit.Remaining), "the server"
		}
		if !limit.Reset.IsZero() {
			resets = time.Until(limit.Reset).Round(time.Second).String()
		}
		if limit.Routes != "" {
			source += ", for " + limit.Routes
		}
		say(w, columns, limit.Bucket, fmt.Sprint(limit.Limit), remaining, resets, source)
	}
}
