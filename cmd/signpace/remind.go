package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/internal/vendors"
)

func newRemindCommand(known vendors.List) *cobra.Command {
	var f followUpCommand
	params := bulk.RemindParams{Interval: 24 * time.Hour}
	cmd := &cobra.Command{
		Use:   "remind",
		Short: "Remind the signers of a bulk job whose turn it is",
		Long: `Remind mails those whose signature is awaited, after asking. The journal records
each reminder, so a second run within a day reminds nobody again.`,
		Example: `  signpace remind --journal run.db --yes
  signpace remind --journal run.db --signer max@example.com`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if params.Interval < 0 {
				return errors.New("--interval is negative")
			}
			if params.Interval == 0 {
				params.Interval = -1 // no minimum; package bulk takes zero for its default
			}
			return checkNotEmpty(cmd, "signer")
		},
	}
	f.setUp(cmd, known, func(ctx context.Context, job *bulk.Tracker) error {
		params.Confirm = func(signers int) error { return f.ask(ctx, "Remind %s?", count(signers, "signer")) }
		done, err := job.Remind(ctx, params)
		if refusedOutright(err) {
			return err
		}
		say(f.out, "Reminded %s.", count(done.Sent, "signer"))
		if done.TooSoon > 0 {
			say(f.out, "Passed over %s whose last reminder is too recent for --interval or for the vendor.", count(done.TooSoon, "signer"))
		}
		if params.Signer != "" && err == nil && done == (bulk.Reminders{}) && !isAwaited(job, params.Signer) {
			say(f.out, "It is not the turn of %s: they have signed, an earlier signer has not, or the envelope has ended. To see whose turn it is, run signpace status.", params.Signer)
		}
		for _, row := range job.Rows {
			if row.State == bulk.StateGone || row.State == bulk.StateWaiting && row.Reason != "" && row.Problem != bulk.ProblemDropped {
				f.pointOut(row, "passed over: "+row.Reason)
			}
		}
		return err
	})
	f.addYesFlag(cmd)
	cmd.Flags().StringArrayVar(&params.Rows, "row", nil, "remind only this row, and repeat it for more: "+rowFlagHelp)
	cmd.Flags().StringVar(&params.Signer, "signer", "", "remind only the person with this `address`, on each row where it is their turn")
	cmd.Flags().Var((*duration)(&params.Interval), "interval", "the least `time` between two reminders to one signer, such as 3d or 12h")
	return cmd
}

// isAwaited reports whether it is that person's turn on some row, or may be, since the row could not be read.
func isAwaited(job *bulk.Tracker, email string) bool {
	return slices.ContainsFunc(job.Rows, func(row *bulk.TrackedRow) bool { return row.Err != nil }) ||
		slices.ContainsFunc(job.WaitingFor(), func(person bulk.Awaited) bool { return address.Same(person.Email, email) })
}
