package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

const (
	rowFlagHelp = "a row's id, address or line number (`WHO`); write id:7 or line:7 if a number could be either"
	runAgain    = "run the same command again to go on"
	// mostRowsNamed keeps a large job's troubles from flooding the terminal.
	mostRowsNamed = 100
)

// followUpCommand is what the commands that work on a sent job share.
type followUpCommand struct {
	conn   connection
	config bulk.TrackParams
	yes    bool

	stdin    io.Reader
	out      io.Writer
	progress *progress
	client   *signpace.Client

	mu    sync.Mutex
	named int // rows whose trouble was printed
}

func newFollowUpCommands(known vendors.List) []*cobra.Command {
	return []*cobra.Command{newStatusCommand(known), newRemindCommand(known), newDownloadCommand(known), newCancelCommand(known), newCorrectCommand(known)}
}

// setUp gives cmd the shared flags and help, and makes it call work with the open job.
func (f *followUpCommand) setUp(cmd *cobra.Command, known vendors.List, work func(context.Context, *bulk.Tracker) error) {
	f.conn.known = known
	f.conn.addFlags(cmd, known.Where(canSend).Names())
	cmd.Flags().StringVar(&f.config.Journal, "journal", "", "the `file` that signpace bulk kept for the job")
	makeProviderOptional(cmd)
	f.conn.addRedisFlag(cmd)
	_ = cmd.MarkFlagRequired("journal") // fails only for a flag that does not exist
	cmd.Long += `

It needs the job's journal and the key in ` + keyVariable + `, but no sheet.
The provider, the base URL and the test mode come from the journal.

Exit codes: 0 done; 1 refused, nothing done; 2 some rows failed or need a look;
3 stopped early, run it again.` + loginHelp(known)
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f.stdin, f.out, f.progress = cmd.InOrStdin(), cmd.OutOrStdout(), newProgress(cmd.ErrOrStderr())
		return f.run(cmd.Context(), work)
	}
}

func (f *followUpCommand) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "go ahead without asking")
}

func (f *followUpCommand) run(ctx context.Context, work func(context.Context, *bulk.Tracker) error) error {
	server, err := bulk.ServerOf(f.config.Journal)
	if err != nil {
		return err
	}
	client, release, err := f.conn.connectToJob(ctx, server, f.progress.hook())
	if err != nil {
		return err
	}
	defer release()
	f.client, f.config.OnPhase, f.config.OnRow = client, f.onPhase, f.onRow
	job, err := bulk.Track(client, f.config)
	if err != nil {
		return err
	}
	defer func() { _ = job.Close() }() // each write is on disk when it returns
	switch {
	case job.Untried() > 0:
		f.progress.say("The send stopped before it reached %s, which no report or export lists. Run signpace bulk again to go on.", count(job.Untried(), "row"))
	case job.Unfinished():
		f.progress.say("The send has not finished, so the rows that it has not tried may be missing here. Run signpace bulk again to go on with them.")
	}

	err = work(ctx, job)
	if f.named > mostRowsNamed {
		f.progress.say("And %d more; signpace status --report lists every row.", f.named-mostRowsNamed)
	}
	switch {
	case errors.Is(err, bulk.ErrStopped) && ctx.Err() != nil:
		return exitError{errors.New("interrupted; " + runAgain), exitStopped}
	case errors.Is(err, bulk.ErrStopped):
		return exitError{fmt.Errorf("%w. When that is settled, %s", err, runAgain), exitStopped}
	case err != nil:
		return err
	}
	return rowFailures(job.Rows)
}

// rowFailures returns the error that ends a run in which some rows failed.
func rowFailures(rows []*bulk.TrackedRow) error {
	failed, unanswered, gone := 0, 0, 0
	for _, row := range rows {
		switch {
		case row.Retryable():
			unanswered++
		case row.Err != nil:
			failed++
		case row.State == bulk.StateGone:
			gone++
		}
	}
	switch {
	case unanswered > 0:
		return exitError{fmt.Errorf("%s could not be finished; %s", count(unanswered+failed, "row"), runAgain), exitStopped}
	case failed > 0:
		return exitError{fmt.Errorf("%s failed or may have; see above", count(failed, "row")), exitRowsFailed}
	case gone > 0:
		return exitError{fmt.Errorf("the vendor does not have %s; unless someone deleted them, check that the key and --base-url are those that the job was sent with", count(gone, "envelope")), exitRowsFailed}
	}
	return nil
}

// refusedOutright reports whether an operation's error means that it did not begin, so that there is nothing to sum up.
func refusedOutright(err error) bool { return err != nil && !errors.Is(err, bulk.ErrStopped) }

func (f *followUpCommand) ask(ctx context.Context, format string, args ...any) error {
	if f.yes {
		return nil
	}
	return confirm(ctx, f.stdin, f.progress.out, fmt.Sprintf(format, args...))
}

// pointOut prints one row's trouble.
func (f *followUpCommand) pointOut(row *bulk.TrackedRow, trouble string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.named++
	if f.named <= mostRowsNamed {
		f.progress.say("%s: %s", row, trouble)
	}
}

func (f *followUpCommand) onRow(row *bulk.TrackedRow) {
	f.progress.advance()
	if row.Err != nil {
		f.pointOut(row, rowError(row.Err))
	}
}

// rowError leaves out what is for a programmer: the advice on a write in doubt, and the ids that were not read.
func rowError(err error) string {
	e, ok := errors.AsType[*signpace.Error](err)
	switch {
	case ok && e.OutcomeUnknown:
		return "no clear answer came to " + e.Request + ", so it may or may not have gone through"
	case ok && len(e.Unread) > 0:
		alone := *e
		alone.Unread = nil
		return brief(&alone)
	}
	return brief(err)
}

func (f *followUpCommand) onPhase(doing string, rows int) (end func()) {
	start := time.Now()
	return f.progress.show(rows, plainInterval, func(left int) string {
		text := doing
		// The first minute says little about the rest, because it spends a full budget at once.
		if took := time.Since(start); took > time.Minute && left < rows {
			text += ", " + roughly(took/time.Duration(rows-left)*time.Duration(left)) + " left"
		}
		for _, limit := range f.client.RateLimits() {
			if until := time.Until(limit.Reset).Round(time.Second); limit.Remaining == 0 && until > 0 {
				return fmt.Sprintf("%s, waiting %s for the limit to reset", text, until)
			}
		}
		return text
	})
}
