package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/signpace/signpace/bulk"
)

func (b *bulkCommand) send(ctx context.Context, due int) error {
	var whyPending string
	b.job.OnResult = func(r bulk.Result, _ bulk.Summary) {
		if r.Status == bulk.StatusPending && r.Reason != "" {
			whyPending = " (" + r.Reason + ")"
		}
		if !r.SentEarlier && !r.MailDropped && r.Status != bulk.StatusPending {
			b.progress.advance()
		}
		if r.Status == bulk.StatusFailed || r.Status == bulk.StatusUnknown || r.Edited || r.MailDropped {
			b.progress.say("%s", describe(r))
		}
	}
	unhook := context.AfterFunc(ctx, func() {
		b.progress.say("Stopping: calls in flight will finish. Ctrl-C again quits at once, which is safe too.")
	})
	stopBar := b.progress.show(due, plainInterval, b.status)
	summary, stopped := bulk.Run(ctx, b.client, b.job, b.rows)
	stopBar()
	unhook()
	if stopped != nil && summary == (bulk.Summary{}) {
		return stopped // the job did not begin
	}

	say(b.out, "%d sent now, %d sent earlier, %d failed, %d in doubt, %d not sent.",
		summary.Sent-summary.SentEarlier, summary.SentEarlier, summary.Failed, summary.Unknown, summary.Pending)
	if summary.Sent > summary.SentEarlier {
		say(b.out, "To see who has signed, run signpace status with the same --journal.")
	}
	reportErr := b.writeReport(context.WithoutCancel(ctx))
	switch {
	case reportErr != nil:
		return exitError{fmt.Errorf("writing the report: %w; %s", reportErr, runAgain), exitStopped}
	case stopped != nil && ctx.Err() != nil:
		return exitError{errors.New("interrupted; " + runAgain), exitStopped}
	case stopped != nil:
		return exitError{fmt.Errorf("stopped: %w. When that is settled, %s", stopped, runAgain), exitStopped}
	case summary.Pending > 0:
		return exitError{fmt.Errorf("the vendor did not take %s%s; %s", count(summary.Pending, "row"), whyPending, runAgain), exitStopped}
	case summary.Unknown > 0:
		return exitError{errors.New("some rows are in doubt; the same command settles those that can be, and --resend-unknown sends the rest again"), exitRowsFailed}
	case summary.Failed > 0:
		return exitError{errors.New("some rows failed; correct them and run the same command again"), exitRowsFailed}
	case summary.MailDropped > 0:
		return exitError{fmt.Errorf("the vendor dropped the mail for %s", count(summary.MailDropped, "row")), exitRowsFailed}
	}
	return nil
}

func describe(r bulk.Result) string {
	return fmt.Sprintf("line %d (%s): %s: %s", r.Row.Line, addresses(r.Row), r.Status.Label(), detail(r))
}

func detail(r bulk.Result) string {
	const edited = "it has been edited since, and the new version was not sent. "
	switch {
	case !r.Edited || r.Status != bulk.StatusSent || r.Reason != "":
		return r.Reason
	case r.Row.ID != "":
		return edited + "To replace the envelope, cancel it if it is still waiting, and pass --resend. For a wrong address, use signpace correct. " +
			"To send both versions, give it another id"
	}
	return edited + "To replace the envelope, cancel it if it is still waiting, and pass --resend. " +
		"To send both versions, put this row alone in a new file with a new journal"
}

// status says how long the rest will take, and why nothing is moving.
func (b *bulkCommand) status(left int) string {
	if left == 0 {
		return "checking that the mail went out"
	}
	took, _ := b.timeFor(left)
	text := roughly(took) + " left" + ending(took)
	for _, limit := range b.client.RateLimits() {
		switch until := time.Until(limit.Reset).Round(time.Second); {
		case limit.Remaining == 0 && until > 0:
			return fmt.Sprintf("%s, waiting %s for the limit to reset", text, until)
		case limit.Waiting > 0 && limit.Remaining <= limit.Limit/4:
			return fmt.Sprintf("%s, slowed down: %d of %d calls remain", text, limit.Remaining, limit.Limit)
		case limit.Waiting > 0 && limit.InFlight == 0:
			return text + ", leaving room for others on the key"
		}
	}
	return text
}
