package main

import (
	"context"
	"fmt"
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
		if problems++; problems <= mostListed {
			b.progress.say("%s: %s", b.path, text)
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
	var toSend, toSettle, sent, stuck int
	for r, err := range bulk.Results(ctx, b.client, b.job, readable) {
		switch {
		case err != nil:
			return 0, err
		case r.Status == bulk.Sent:
			sent++
		case r.Status == bulk.Unknown && r.Due:
			toSettle++
		case r.Status == bulk.Unknown:
			stuck++
		case r.Due:
			toSend++
		default:
			complain(fmt.Sprintf("line %d: %s", r.Row.Line, r.Reason))
		}
		if b.dryRun && (r.Edited || r.Status == bulk.Unknown && !r.Due) {
			b.progress.say("%s", describe(r))
		}
	}
	if problems > mostListed {
		b.progress.say("%s: and %d more", b.path, problems-mostListed)
	}
	if problems > 0 {
		return 0, fmt.Errorf("%s has %s; nothing was sent", b.path, count(problems, "problem"))
	}

	parts := []string{fmt.Sprintf("%d to send", toSend), fmt.Sprintf("%d already sent", sent)}
	if toSettle > 0 {
		parts = append(parts, fmt.Sprintf("%d in doubt to settle", toSettle))
	}
	if stuck > 0 {
		parts = append(parts, fmt.Sprintf("%d unknown and left alone", stuck))
	}
	say(b.out, "Plan: %s.", strings.Join(parts, ", "))
	if due = toSend + toSettle; due > 0 {
		limit := b.keyLimit()
		say(b.out, "Expected time: %s, if the key allows %d requests per %s.", roughly(b.timeFor(due)), limit.Limit, limit.Window)
	}
	return due, nil
}

func (b *bulkCommand) keyLimit() signpace.RateLimit {
	if limits := b.client.RateLimits(); len(limits) > 0 {
		return limits[0]
	}
	return signpace.RateLimit{}
}

// timeFor is how long the limit makes that many rows take.
func (b *bulkCommand) timeFor(rows int) time.Duration {
	v, limit := vendors()[b.conn.provider], b.keyLimit()
	requests := rows * v.perFileRow
	if len(b.files) == 0 {
		requests = rows * v.perTemplateRow
	}
	if requests <= limit.Remaining {
		return 0
	}
	return limit.Window / time.Duration(max(limit.Limit, 1)) * time.Duration(requests-limit.Remaining/2)
}

func roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "under a minute"
	case d < time.Hour:
		return "about " + count(int(d.Round(time.Minute).Minutes()), "minute")
	}
	return fmt.Sprintf("about %.1f hours", d.Hours())
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
