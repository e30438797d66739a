package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
)

// longWindow is the length above which a limit is a quota, unless it is a [signpace.Profile.WorkingLimit].
const longWindow = 20 * time.Minute

// timeFor estimates how long that many rows take, and returns the limit that decides it.
func (b *bulkCommand) timeFor(rows int) (longest time.Duration, binding signpace.RateLimit) {
	v, profile := b.conn.vendor(), b.client.Profile()
	perRow := v.RequestsPerFileRow
	if len(b.sheet.Files) == 0 {
		perRow = v.RequestsPerTemplateRow
	}
	if b.job.Sequential && len(b.sheet.Files) == 0 && profile.Offers.TemplateOrder {
		perRow += 2 // to set the order, unless the template has one
	}
	tier := sendTier(profile)
	for i, limit := range b.client.RateLimits() {
		requests := rows * perRow
		onAll := slices.ContainsFunc(profile.LimitHeaders, func(h signpace.LimitHeaders) bool { return h.Bucket == limit.Bucket })
		switch {
		case limit.Bucket == tier:
			requests = rows
		case i > 0 && (!onAll || limit.Window > longWindow):
			continue // another route's limit, or a quota
		}
		if took := timeAt(limit, requests); i == 0 || took > longest || took == longest && limit.Bucket == tier {
			longest, binding = took, limit
		}
	}
	return longest, binding
}

// sendTier names the tier that a send is in, if the vendor has tiers.
func sendTier(profile signpace.Profile) string {
	for _, r := range profile.Routes {
		if r.Tier && strings.HasPrefix(r.Pattern, http.MethodPost) {
			return r.Bucket
		}
	}
	return ""
}

// timeAt estimates how long that many requests take under one limit.
func timeAt(limit signpace.RateLimit, requests int) time.Duration {
	untilReset := max(time.Until(limit.Reset), 0)
	if limit.Window > longWindow {
		return timeInLongWindows(limit, requests, untilReset)
	}
	if requests <= limit.Remaining {
		return 0
	}
	took := limit.Window / time.Duration(max(limit.Limit, 1)) * time.Duration(requests-limit.Remaining/2)
	if limit.Remaining == 0 {
		took += untilReset
	}
	return took
}

// timeInLongWindows counts the resets that the job must wait for. It does not know how the client
// paces the last window, so it errs long: half of that budget goes at once, and half is spread to the end.
func timeInLongWindows(limit signpace.RateLimit, requests int, untilReset time.Duration) (took time.Duration) {
	left, length := limit.Remaining, untilReset
	if limit.Reset.IsZero() {
		length = limit.Window
	}
	if requests > left {
		whole := (requests - left - 1) / max(limit.Limit, 1)
		took, requests = length+time.Duration(whole)*limit.Window, requests-left-whole*limit.Limit
		left, length = limit.Limit, limit.Window
	}
	atOnce := left / 2
	spread := max(requests-atOnce, 0)
	return took + length/time.Duration(max(left-atOnce, 1))*time.Duration(spread)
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

// ending gives the local time at which a long job will end.
func ending(d time.Duration) string {
	if d < 30*time.Minute {
		return ""
	}
	return " (until " + time.Now().Add(d).Format("Mon 15:04") + ")"
}
