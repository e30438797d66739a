package main

import (
	"context"
	"errors"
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
		Short: "Correct the address of one signer of a bulk job",
		Long: `Correct changes one signer's address, after asking, which ends the old link.
Afterwards bulk mails nobody for that row, whether the sheet has the old address or
the new one.`,
		Example: "  signpace correct --provider documenso --journal run.db --row ann@example.org --email ann@example.com",
		PreRunE: func(*cobra.Command, []string) error {
			if len(c.rows) > 1 {
				return errors.New("give one --row; a correction is for one signer")
			}
			return nil
		},
	}
	c.setUp(cmd, known, c.correct)
	c.addYesFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&c.rows, "row", nil, rowFlagHelp)
	flags.StringVar(&c.params.Signer, "signer", "", "the `address` to replace, if the row has several signers and --row does not say which")
	flags.StringVar(&c.params.Email, "email", "", "the right `address`")
	flags.StringVar(&c.params.Name, "name", "", "the right `name`, if that changes too")
	flags.BoolVar(&c.params.RevokeLink, "revoke-link", false, "refuse unless the vendor is certain to end the old link")
	// Both fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("row")
	_ = cmd.MarkFlagRequired("email")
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
		say(c.out, "It is not known whether %s mails the new address. If nothing arrives, use signpace remind with --row %s.", c.conn.provider, to.Email)
	default:
		say(c.out, "The new address has been invited.")
	}
	return nil
}
