package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

// cancelCommand is one run of "signpace cancel".
type cancelCommand struct {
	followUpCommand
	params bulk.CancelParams
}

func newCancelCommand(known vendors.List) *cobra.Command {
	c := &cancelCommand{}
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Withdraw chosen rows of a bulk job, or all of it",
		Long: `Cancel withdraws the envelopes that still wait for a signature, after asking.
Choose rows with --row, or the whole job with --all.
Bulk sends a cancelled row again only if its --resend names it.`,
		Example: `  signpace cancel --journal run.db --row ann@example.com --row 17
  signpace cancel --journal run.db --all --reason "The start date has changed."`,
		PreRunE: func(*cobra.Command, []string) error {
			if c.params.All == (len(c.params.Rows) > 0) {
				return errors.New("give either --row to cancel chosen rows, or --all to cancel the whole job")
			}
			return nil
		},
	}
	c.setUp(cmd, known, c.cancel)
	c.addYesFlag(cmd)
	cmd.Flags().StringArrayVar(&c.params.Rows, "row", nil, "cancel this row, and repeat it for more: "+rowFlagHelp)
	cmd.Flags().BoolVar(&c.params.All, "all", false, "cancel the whole job")
	cmd.Flags().StringVar(&c.params.Reason, "reason", "", "`text` that the vendor records and may mail to the signers; not every vendor takes it")
	return cmd
}

func (c *cancelCommand) cancel(ctx context.Context, job *bulk.Tracker) error {
	c.params.Confirm = func(rows []*bulk.TrackedRow) error {
		if c.params.All {
			return c.ask(ctx, "Cancel the WHOLE JOB, which has %s waiting? This can't be undone.", count(len(rows), "envelope"))
		}
		for _, row := range rows {
			c.progress.say("To cancel: %s", row)
		}
		return c.ask(ctx, "Cancel %s?", count(len(rows), "envelope"))
	}
	done, err := job.Cancel(ctx, c.params)
	if refusedOutright(err) {
		return err
	}
	say(c.out, "Cancelled %s, and left alone %d that were completed or had ended.", count(done.Cancelled, "envelope"), done.Ended)
	if done.NotSent > 0 {
		say(c.out, "There is nothing to cancel for %s that had not been sent. Bulk still sends such a row, unless you take it out of the sheet.", count(done.NotSent, "row"))
	}
	for _, row := range done.OutOfReach {
		if row.State == bulk.StateInDoubt {
			c.pointOut(row, "it is in doubt, so it can't be cancelled; look for it at the vendor, or let bulk settle it, which may send it")
		} else {
			c.pointOut(row, "it can't be cancelled: "+row.Reason)
		}
	}
	if err == nil && len(done.OutOfReach) > 0 && rowFailures(job.Rows) == nil {
		return exitError{fmt.Errorf("%s could not be cancelled; see above", count(len(done.OutOfReach), "row")), exitRowsFailed}
	}
	return err
}
