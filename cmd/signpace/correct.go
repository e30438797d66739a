package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

// correctCommand is one run of "signpace correct".
type correctCommand struct {
	followUpCommand
	params bulk.CorrectParams
	rows   []string
}

func newCorrectCommand(known vendors.List) *cobra.Command {
	c := &correctCommand{}
	cmd := &cobra.Command{
		Use:   "correct",
		Short: "Correct or replace a signer of a bulk job, on one row or on all theirs",
		Long: `Correct changes a signer's address, after asking, and says whether the vendor is
certain to end the old link. With --signer and no --row, it makes the change on every
envelope that still waits for that person. For a new person, pass --name too.
Afterwards bulk mails nobody for those rows, whether the sheet has the old address or
the new one.`,
		Example: `  signpace correct --journal run.db --row ann@example.org --email ann@example.com
  signpace correct --journal run.db --signer max@example.com --email nia@example.com --name 'Nia Cole'`,
		PreRunE: func(*cobra.Command, []string) error {
			if len(c.rows) > 1 {
				return errors.New("give one --row, or --signer alone for all of a person's rows")
			}
			if len(c.rows) == 0 && c.params.Signer == "" {
				return errors.New("give --row for one row, or --signer for all of a person's rows")
			}
			return nil
		},
	}
	c.setUp(cmd, known, func(ctx context.Context, job *bulk.Tracker) error {
		work := c.correct
		if len(c.rows) == 0 {
			work = c.replace
		}
		err := work(ctx, job)
		if slices.ContainsFunc(job.Rows, func(r *bulk.TrackedRow) bool { return errors.Is(r.Err, bulk.ErrNotCorrectable) }) {
			c.progress.say(resendAdvice)
		}
		return err
	})
	c.addYesFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&c.rows, "row", nil, rowFlagHelp)
	flags.StringVar(&c.params.Signer, "signer", "", "the `address` to replace: on all its rows, or on the one that --row names")
	flags.StringVar(&c.params.Email, "email", "", "the right `address`")
	flags.StringVar(&c.params.Name, "name", "", "the right `name`, if that changes too")
	flags.BoolVar(&c.params.RevokeLink, "revoke-link", false, "refuse unless the vendor is certain to end the old link")
	_ = cmd.MarkFlagRequired("email") // fails only for a flag that does not exist
	return cmd
}

func (c *correctCommand) correct(ctx context.Context, job *bulk.Tracker) error {
	c.params.Row = c.rows[0]
	c.params.Confirm = func(row *bulk.TrackedRow, from, to bulk.Signer) error {
		return c.ask(ctx, "On %s, change %s to %s?", row, from.Email, strings.TrimSpace(to.Name+" <"+to.Email+">"))
	}
	done, err := job.Correct(ctx, c.params)
	switch {
	case err != nil:
		return err
	case errors.Is(done.Row.Err, signpace.ErrOutcomeUnknown):
		return exitError{errors.New("the correction may be half done; " + runAgain), exitStopped}
	case done.Row.Err != nil:
		return nil //nolint:nilerr // the error has been printed, and run gives it its exit code
	case done.Already:
		say(c.out, "The envelope of %s has that signer already.", done.Row)
		return nil
	}
	say(c.out, "Corrected %s.", done.Row)
	if !done.NewAddress {
		return nil
	}
	switch {
	case done.OldLinkWorks:
		say(c.out, "The old link still works: whoever got it can sign. If that matters, cancel the row.")
	case c.conn.vendor().CorrectionMayKeepLink:
		say(c.out, "The old link should no longer work, but %s does not promise that. To be certain, cancel the row.", c.conn.provider)
	default:
		say(c.out, "The old link no longer works.")
	}
	switch to := done.Recipient; {
	case to.Status == signpace.StatusQueued:
		say(c.out, "The new address is invited when its turn comes.")
	case to.Mail == signpace.MailNone:
		say(c.out, "Nobody was mailed, because the envelope is signed in your app.")
	case c.conn.vendor().CorrectionMayNotMail:
		say(c.out, "It is not known whether %s mails the new address. If nothing arrives, use signpace remind with --signer %s.", c.conn.provider, to.Email)
	default:
		say(c.out, "The new address has been invited.")
	}
	return nil
}
