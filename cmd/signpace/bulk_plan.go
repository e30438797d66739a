package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
)

// mostListed keeps a file with the wrong column from flooding the terminal.
const mostListed = 100

// plan checks every row, prints what a run would do, and returns how many rows it would try.
func (b *bulkCommand) plan(ctx context.Context) (due int, err error) {
	problems := 0
	complain := func(text string) {
		problems++
		if problems <= mostListed {
			b.progress.say("%s: %s", b.source(), text)
		}
	}
	readable := func(yield func(bulk.Row, error) bool) {
		for row, err := range b.rows {
			if err != nil {
				complain(err.Error())
			} else if !yield(row, nil) {
				return
			}
		}
	}
	var tally [len(planParts)]int
	var first *bulk.Row
	mailed, overQuota, mostSigners := 0, 0, 0
	changeable := map[string]bool{}
	for r, err := range bulk.Results(ctx, b.client, b.job, readable) {
		switch {
		case err != nil:
			return 0, err
		case r.Status == bulk.StatusFailed && !r.Due:
			complain(fmt.Sprintf("line %d: %s", r.Row.Line, r.Reason))
		case r.Warning != "":
			b.progress.say("line %d (%s): %s", r.Row.Line, addresses(r.Row), r.Warning)
		case r.Replaces != "":
			say(b.out, "To send again: line %d (%s)", r.Row.Line, addresses(r.Row))
		case b.dryRun && (r.Edited || r.MailDropped || r.Status == bulk.StatusUnknown && !r.Due):
			b.progress.say("%s", describe(r))
		}
		tally[planPart(r)]++
		if r.Status == bulk.StatusSent || r.Status == bulk.StatusUnknown || r.Replaces != "" {
			mailed++
		}
		if r.Due {
			due++
		}
		if r.Untried {
			b.job.Untried++
		}
		if r.OverQuota {
			overQuota++
		}
		if r.Due && len(r.Row.Signers) > mostSigners {
			mostSigners = len(r.Row.Signers)
			if err := checkSignatures(b.job.Fields, mostSigners, b.conn.vendor()); err != nil {
				complain(fmt.Sprintf("line %d: %s", r.Row.Line, err))
			}
		}
		if r.Due && first == nil {
			first = &r.Row
		}
		for _, label := range r.Changeable {
			changeable[label] = true
		}
	}
	if problems > mostListed {
		b.progress.say("%s: and %d more", b.source(), problems-mostListed)
	}
	if problems > 0 {
		return 0, fmt.Errorf("%s has %s; nothing was sent", b.source(), count(problems, "problem"))
	}

	if first != nil {
		if err := checkNoneIsAPreview(b.filesOf(*first)); err != nil {
			return 0, err
		}
		b.showRow(*first)
		sayWhereToSign(b.out, b.job, mostSigners, b.conn.vendor())
	}
	if b.job.Journal == "" {
		say(b.out, "No --journal is given, so this plan is for a new journal: everyone will be sent to.")
	} else if info, err := os.Stat(b.job.Journal); err != nil || info.Size() == 0 {
		say(b.out, "This is a new journal, so everyone will be sent to. If the job has begun, check --journal.")
	}
	var parts []string
	for i, n := range tally {
		if n > 0 || i < 2 {
			parts = append(parts, fmt.Sprint(n, " ", planParts[i]))
		}
	}
	say(b.out, "Plan: %s.", strings.Join(parts, ", "))
	inJournal, _ := bulk.CountMailed(b.job.Journal) // the plan has just read it, and a failure only loses this warning
	if missing := inJournal - mailed; missing > 0 && tally[0] > 0 {
		b.progress.say("Warning: the sheet no longer has %s that the journal has as sent. If a row to send replaces one of them, "+
			"the first envelope stays open; use signpace correct or cancel.", count(missing, "row"))
	}
	if b.conn.keyless && tally[3]+tally[4] > 0 {
		b.progress.say("With no key, this plan can't tell which of the rows in doubt a run would settle.")
	}
	switch {
	case overQuota > 0 && b.job.ExceedQuota:
		say(b.out, "The job goes over the account's quota by %s, which may raise the bill.", count(overQuota, "envelope"))
	case overQuota > 0:
		say(b.out, "The account's quota is %s short, so the job will stop at the quota. To go over it, which may raise the bill, pass --exceed-quota.", count(overQuota, "envelope"))
	}
	if len(changeable) > 0 {
		b.progress.say("Warning: signers can change the prefilled values of %q. To prevent that, make those fields read-only in the template.", slices.Sorted(maps.Keys(changeable)))
	}
	if due > 0 {
		b.conn.warnOfTestMode(b.progress)
		b.learnLimit(ctx)
		took, limit := b.timeFor(due)
		say(b.out, "Expected time: %s%s, if the key allows %d requests in %gs.", roughly(took), ending(took), limit.Limit, limit.Window.Round(time.Second).Seconds())
	}
	return due, b.writePreview(ctx, first)
}

// filesOf returns a row's documents. Either the job has them or each row does, never both.
func (b *bulkCommand) filesOf(row bulk.Row) []signpace.File {
	return slices.Concat(b.job.Send.Files, row.Files)
}

// showRow shows a row as it will go out, so that the user sees a wrong column before anyone else does.
func (b *bulkCommand) showRow(row bulk.Row) {
	say(b.out, "First to go, from line %d:", row.Line)
	show := func(label, text string) {
		if text != "" {
			say(b.out, "  %-9s %s", label+":", text)
		}
	}
	show("Id", row.ID)
	for _, s := range row.Signers {
		text := strings.TrimSpace(s.Name + " <" + s.Email + ">")
		if s.Slot != "" {
			text += " as " + s.Slot
		}
		show("Signer", text)
	}
	show("CC", strings.Join(row.CC, ", "))
	for _, file := range b.filesOf(row) {
		show("File", file.Name)
	}
	show("Template", b.job.Template.TemplateID)
	show("Subject", row.Subject)
	show("Message", row.Message)
	for _, f := range b.job.Fields {
		if f.ReadOnly {
			show("Value", cmp.Or(f.Label, placeOf(f.Field))+" = "+f.ValueFor(row))
		}
	}
	if len(b.job.Fields) > 0 {
		return // the row's values are those of the fields
	}
	for _, label := range slices.Sorted(maps.Keys(row.Values)) {
		show("Value", label+" = "+row.Values[label])
	}
}

var planParts = [...]string{"to send", "already sent", "in doubt to settle", "to send again AT THE RISK OF A SECOND MAIL", "in doubt and left alone"}

// planPart returns an index into planParts.
func planPart(r bulk.Result) int {
	switch {
	case r.Status == bulk.StatusSent:
		return 1
	case r.Status != bulk.StatusUnknown:
		return 0
	case !r.Due:
		return 4
	case r.Risky:
		return 3
	}
	return 2
}

// learnLimit makes one request, so that the estimate uses the key's real limit. It ignores
// a failure, since the run will meet the same failure and report it.
func (b *bulkCommand) learnLimit(ctx context.Context) {
	if b.conn.vendor().ProbeBeforePlan && !b.conn.keyless {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = b.client.Do(ctx, http.MethodGet, b.conn.vendor().ProbePath, nil, nil)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
