package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

func newDownloadCommand(known vendors.List) *cobra.Command {
	var f followUpCommand
	var params bulk.DownloadParams
	cmd := &cobra.Command{
		Use:   "download",
		Short: "Save the signed PDFs of a bulk job",
		Long: `Download saves the PDFs of each completed envelope, named by the row's id, name
and address. It skips the files that the folder has, so run it as often as you like.`,
		Example: "  signpace download --journal run.db --to signed",
	}
	f.setUp(cmd, known, func(ctx context.Context, job *bulk.Tracker) error {
		done, err := job.Download(ctx, params)
		if refusedOutright(err) {
			return err
		}
		waiting := 0
		for _, row := range job.Rows {
			switch row.State {
			case bulk.StateWaiting:
				waiting++
			case bulk.StateGone, bulk.StateUntracked:
				f.pointOut(row, row.Reason)
			default:
			}
		}
		say(f.out, "Saved %s in %s, which had %d already. Still waiting for %s.", count(done.Saved, "file"), params.Folder, done.Present, count(waiting, "envelope"))
		switch {
		case err != nil:
			return err
		case done.NotReady > 0:
			return exitError{fmt.Errorf("the vendor is still preparing %s; %s", count(done.NotReady, "file"), runAgain), exitStopped}
		}
		return nil
	})
	cmd.Flags().StringVar(&params.Folder, "to", "", "the `folder` to save in; it is made if need be")
	cmd.Flags().BoolVar(&params.AuditTrail, "audit-trail", false, "save each envelope's audit trail too")
	_ = cmd.MarkFlagRequired("to") // fails only for a flag that does not exist
	return cmd
}
