package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

// statusCommand is one run of "signpace status".
type statusCommand struct {
	followUpCommand
	report string
	asJSON bool
}

// statusWord is how the summary names a status.
type statusWord struct {
	status bulk.State
	text   string
	always bool // it is shown even if no row has it
}

func statusWords() []statusWord {
	return []statusWord{
		{bulk.StateCompleted, "signed", true}, {bulk.StateDeclined, "declined", true}, {bulk.StateExpired, "expired", true},
		{bulk.StateCancelled, "cancelled", true}, {bulk.StatePending, "waiting", true},
		{bulk.StateNotSent, "not sent", false}, {bulk.StateFailed, "failed", false}, {bulk.StateInDoubt, "in doubt", false},
		{bulk.StateGone, "gone", false}, {bulk.StateUntracked, "sent with no envelope id", false},
		{bulk.StateOther, "in another state", false}, {bulk.StateUnread, "not read", false},
	}
}

func newStatusCommand(known vendors.List) *cobra.Command {
	s := &statusCommand{}
	s.config.MayBeReadOnly = true
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who has signed a bulk job",
		Long: `Status counts the rows that are signed, declined, expired, cancelled or waiting,
and names those that need a look. It exits with 0 if it could read them all.`,
		Example: "  signpace status --provider letssign --journal run.db --report status.csv",
		PreRunE: func(*cobra.Command, []string) error {
			return checkReport(s.report, s.config.Journal)
		},
	}
	s.setUp(cmd, known, s.show)
	cmd.Flags().StringVar(&s.report, "report", "", "write each row's status to this CSV `file`")
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "print the counts and the rows as one JSON object")
	return cmd
}

func (s *statusCommand) show(ctx context.Context, job *bulk.Tracker) error {
	readErr := job.Refresh(ctx)
	if refusedOutright(readErr) {
		return readErr
	}
	counts := map[bulk.State]int{}
	for _, word := range statusWords() {
		counts[word.status] = 0
	}
	for _, row := range job.Rows {
		counts[row.State]++
		switch {
		case row.Problem != "":
			s.pointOut(row, fmt.Sprintf("%s: %s", row.Problem, row.Reason))
		case row.State == bulk.StatePending && row.Reason != "":
			s.pointOut(row, row.Reason)
		case row.State == bulk.StateFailed, row.State == bulk.StateInDoubt, row.State == bulk.StateGone, row.State == bulk.StateOther:
			s.pointOut(row, fmt.Sprintf("%s: %s", row.State, row.Reason))
		}
	}

	var err error
	if s.asJSON {
		err = writeStatusJSON(s.out, job, counts)
	} else {
		say(s.out, "%s: %s.", count(len(job.Rows), "row"), statusSummary(counts))
	}
	if err == nil && s.report != "" {
		err = writeStatusCSV(s.report, job.Rows)
	}
	if err != nil {
		return exitError{fmt.Errorf("writing the report: %w", err), exitStopped}
	}
	return readErr
}

func statusSummary(counts map[bulk.State]int) string {
	var parts []string
	for _, word := range statusWords() {
		if word.always || counts[word.status] > 0 {
			parts = append(parts, fmt.Sprint(counts[word.status], " ", word.text))
		}
	}
	return strings.Join(parts, ", ")
}
