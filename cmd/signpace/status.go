package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

// statusCommand is one run of "signpace status".
type statusCommand struct {
	followUpCommand
	report, values string
	asJSON         bool
}

// mostAwaitedNamed bounds the people that the summary lists.
const mostAwaitedNamed = 5

// The summary always shows the envelopes' states, and the others only if a row has them.
func envelopeStates() []bulk.State {
	return []bulk.State{bulk.StateCompleted, bulk.StateDeclined, bulk.StateExpired, bulk.StateCancelled, bulk.StateWaiting}
}

func otherStates() []bulk.State {
	return []bulk.State{bulk.StateNotSent, bulk.StateFailed, bulk.StateInDoubt, bulk.StateGone, bulk.StateUntracked, bulk.StateOther, bulk.StateUnread}
}

func newStatusCommand(known vendors.List) *cobra.Command {
	s := &statusCommand{}
	s.config.MayBeReadOnly = true
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who has signed a bulk job",
		Long: `Status counts the rows that are completed, declined, expired, cancelled or
waiting, says whose turn it is, and names the rows that need a look, such as one
that was declined, or in which a signer changed a prefilled value. It exits with 0
if it could read them all.

With --values it also exports what the signers entered. So that a rerun need not
read them again, it keeps those values beside the journal, in a private file that
ends in .values. You can delete that file at any time.`,
		Example: `  signpace status --journal run.db --report status.csv
  signpace status --journal run.db --values answers.xlsx`,
		PreRunE: func(*cobra.Command, []string) error {
			journal, cache := s.config.Journal, s.config.Journal+".values"
			return cmp.Or(checkReport(s.report, journal, cache), checkExport(s.values, journal, cache, s.report))
		},
	}
	s.setUp(cmd, known, s.show)
	cmd.Flags().StringVar(&s.report, "report", "", "write each row's status to this CSV `file`")
	cmd.Flags().StringVar(&s.values, "values", "", "write what each row's fields hold to this `file`: CSV, or a workbook if its name ends in .xlsx")
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "print the counts and the rows as one JSON object")
	return cmd
}

func (s *statusCommand) show(ctx context.Context, job *bulk.Tracker) error {
	var table *bulk.ValueTable
	var readErr error
	if s.values == "" {
		readErr = job.Refresh(ctx)
	} else {
		table, readErr = job.Values(ctx)
	}
	if refusedOutright(readErr) {
		return readErr
	}
	counts := map[bulk.State]int{}
	for _, state := range slices.Concat(envelopeStates(), otherStates()) {
		counts[state] = 0
	}
	counts[bulk.StateNotSent] = job.Untried()
	for _, row := range job.Rows {
		counts[row.State]++
		s.pointOutTroubles(row)
	}

	// The files come first, so that a closed pipe can't keep them from being written.
	var valuesErr, reportErr, jsonErr error
	if table != nil {
		valuesErr = writeExport(s.values, table)
	}
	if s.report != "" {
		reportErr = writeStatusCSV(s.report, job.Rows)
	}
	if s.asJSON {
		jsonErr = writeStatusJSON(s.out, job, counts)
	} else {
		s.printSummary(job, counts)
	}
	switch {
	case valuesErr != nil:
		return exitError{fmt.Errorf("writing the values: %w", valuesErr), exitStopped}
	case reportErr != nil || jsonErr != nil:
		return exitError{fmt.Errorf("writing the report: %w", cmp.Or(reportErr, jsonErr)), exitStopped}
	case table != nil:
		read := 0
		for _, line := range table.Lines {
			if line.Cells != nil {
				read++
			}
		}
		s.progress.say("Wrote %s, with the values of %d of %s.", s.values, read, count(len(table.Lines)+job.Untried(), "row"))
	case s.values != "":
		s.progress.say("%s was not written, since the values could not all be read.", s.values)
	}
	return readErr
}

func (s *statusCommand) pointOutTroubles(row *bulk.TrackedRow) {
	switch {
	case row.Problem != "":
		s.pointOut(row, fmt.Sprintf("%s: %s", row.Problem, row.Reason))
	case row.State == bulk.StateWaiting && row.Reason != "":
		s.pointOut(row, row.Reason)
	case row.State == bulk.StateDeclined, row.State == bulk.StateExpired:
		s.pointOut(row, cmp.Or(row.Reason, row.State.Label()))
	case row.State == bulk.StateFailed, row.State == bulk.StateInDoubt, row.State == bulk.StateGone, row.State == bulk.StateOther:
		s.pointOut(row, fmt.Sprintf("%s: %s", row.State.Label(), row.Reason))
	}
	if changed := row.Changed(); len(changed) > 0 {
		s.pointOut(row, fmt.Sprintf("a signer changed the prefilled value of %q", changed))
	}
}

func (s *statusCommand) printSummary(job *bulk.Tracker, counts map[bulk.State]int) {
	var parts []string
	for _, state := range slices.Concat(envelopeStates(), otherStates()) {
		if counts[state] > 0 || slices.Contains(envelopeStates(), state) {
			parts = append(parts, fmt.Sprint(counts[state], " ", state.Label()))
		}
	}
	say(s.out, "%s: %s.", count(len(job.Rows)+job.Untried(), "row"), strings.Join(parts, ", "))

	if counts[bulk.StateDeclined]+counts[bulk.StateExpired] > 0 {
		say(s.out, "To send a declined or expired row again, add --resend with its id or line number to the job's bulk command.")
	}

	changed := 0
	for _, row := range job.Rows {
		if len(row.Changed()) > 0 {
			changed++
		}
	}
	if changed > 0 {
		say(s.out, "A signer changed a prefilled value in %s.", count(changed, "row"))
	}

	people := job.WaitingFor()
	if len(people) > 0 {
		say(s.out, "Waiting for:")
	}
	for i, person := range people {
		if i == mostAwaitedNamed {
			say(s.out, "  and %d more, with at most %s each; --report names them", len(people)-i, count(person.Rows, "row"))
			break
		}
		say(s.out, "  %s: %s", count(person.Rows, "row"), strings.TrimSpace(person.Name+" <"+person.Email+">"))
	}
}
