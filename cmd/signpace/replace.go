package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/text/address"
)

// replace is "signpace correct" for one person on all their rows.
func (c *correctCommand) replace(ctx context.Context, job *bulk.Tracker) error {
	done, err := job.Replace(ctx, bulk.ReplaceParams{
		Signer: c.params.Signer, Email: c.params.Email, Name: c.params.Name, RevokeLink: c.params.RevokeLink,
		Confirm: func(rows []*bulk.TrackedRow, from, to bulk.Signer) error {
			if to.Name == "" && from.Name != "" {
				c.progress.say("The name stays %s. For another person, pass --name too.", from.Name)
			}
			return c.ask(ctx, "On %s, change %s to %s?", count(len(rows), "envelope"), from.Email, strings.TrimSpace(cmp.Or(to.Name, from.Name)+" <"+to.Email+">"))
		},
	})
	if refusedOutright(err) {
		return err
	}
	say(c.out, "Corrected %s. Left alone %d that had the new signer already, and %d that the old one had signed or that had ended.",
		count(done.Replaced, "envelope"), done.Already, done.Ended)
	if !address.Same(c.params.Signer, c.params.Email) {
		c.describeNewAddress(done)
	}
	if done.NotSent > 0 {
		say(c.out, "There is nothing to correct on %s that had not been sent.", count(done.NotSent, "row"))
	}
	say(c.out, "A row that is not sent yet goes to whoever the sheet names, so change the sheet too.")
	for _, row := range done.OutOfReach {
		if row.State == bulk.StateInDoubt {
			c.pointOut(row, "it is in doubt; run bulk with the row as it was to settle it, and then this command again")
		} else {
			c.pointOut(row, "it can't be corrected: "+row.Reason)
		}
	}

	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(job.Rows, func(r *bulk.TrackedRow) bool { return errors.Is(r.Err, signpace.ErrOutcomeUnknown) }):
		return exitError{errors.New("some corrections may be half done; " + runAgain), exitStopped}
	case len(done.OutOfReach) > 0 && rowFailures(job.Rows) == nil:
		return exitError{fmt.Errorf("%s could not be corrected; see above", count(len(done.OutOfReach), "row")), exitRowsFailed}
	}
	return nil
}

// describeNewAddress says what has become of the old links and the new invitations.
func (c *correctCommand) describeNewAddress(done bulk.Replacements) {
	invited := done.Replaced - done.Queued
	if done.Queued > 0 {
		say(c.out, "On %s, the new address is invited when its turn comes.", count(done.Queued, "envelope"))
	}
	if invited == 0 {
		return
	}
	if c.conn.vendor().CorrectionMayNotMail {
		say(c.out, "It is not known whether %s mails the new address. If nothing arrives, use signpace remind with --signer %s.", c.conn.provider, c.params.Email)
	} else {
		say(c.out, "On %s, it is the new address's turn now.", count(invited, "envelope"))
	}
	if c.conn.vendor().CorrectionMayKeepLink {
		say(c.out, "The old links should no longer work, but %s does not promise that. To be certain, cancel the rows.", c.conn.provider)
	}
}
