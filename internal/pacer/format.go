package pacer

import (
	"time"

	"github.com/signpace/signpace/internal/ledger"
)

// This file is the stored format. It has types of its own so that the ledger can change
// without changing what is stored. Times are nanoseconds, since the Unix epoch for instants.

// formatVersion must rise with any change that an earlier release would misread. Later
// releases must keep reading the earlier versions.
const formatVersion = 1

type storedV1 struct {
	Version int         `json:"version"`
	Tick    uint64      `json:"tick"`
	Buckets []*bucketV1 `json:"buckets"`
	Leases  []leaseV1   `json:"leases,omitempty"`
}

type bucketV1 struct {
	Name        string         `json:"name"`
	Route       bool           `json:"route,omitempty"`
	Preset      bool           `json:"preset,omitempty"`
	ByUser      bool           `json:"byUser,omitempty"`
	Limit       int            `json:"limit,omitempty"`
	Refill      ledger.Kind    `json:"refill,omitempty"`
	Stated      time.Duration  `json:"stated,omitempty"`
	InFlight    int            `json:"inFlight,omitempty"`
	LastSent    ledger.Instant `json:"lastSent,omitempty"`
	LastEnd     ledger.Instant `json:"lastEnd,omitempty"`
	Spent       logV1          `json:"spent,omitzero"`
	Urgent      logV1          `json:"urgent,omitzero"`
	Blind       []uint64       `json:"blind,omitempty"`
	Unheard     int            `json:"unheard,omitempty"`
	Readings    []readingV1    `json:"readings,omitempty"`
	ReadAt      ledger.Instant `json:"readAt,omitempty"`
	Reset       spanV1         `json:"reset,omitzero"`
	Longest     time.Duration  `json:"longest,omitempty"`
	Seen        ledger.Kind    `json:"seen,omitempty"`
	Joined      bool           `json:"joined,omitempty"`
	FullAt      ledger.Instant `json:"fullAt,omitempty"`
	Within      time.Duration  `json:"within,omitempty"`
	Latency     time.Duration  `json:"latency,omitempty"`
	Crowd       crowdV1        `json:"crowd,omitzero"`
	PausedUntil ledger.Instant `json:"pausedUntil,omitempty"`
	QuotaUntil  ledger.Instant `json:"quotaUntil,omitempty"`
}

type leaseV1 struct {
	Tick   uint64         `json:"tick"`
	Sent   ledger.Instant `json:"sent"`
	Routes []string       `json:"routes,omitempty"`
	Urgent bool           `json:"urgent,omitempty"`
}

type logV1 struct {
	Dropped int       `json:"dropped,omitempty"`
	Entries []spendV1 `json:"entries,omitempty"`
}

type spendV1 struct {
	At    ledger.Instant `json:"at"`
	Total int            `json:"total"`
}

type readingV1 struct {
	Tick      uint64 `json:"tick"`
	Remaining int    `json:"remaining"`
}

type spanV1 struct {
	Earliest ledger.Instant `json:"earliest"`
	Latest   ledger.Instant `json:"latest"`
	Inferred bool           `json:"inferred,omitempty"`
}

type crowdV1 struct {
	Foreign   int            `json:"foreign,omitempty"`
	Since     ledger.Instant `json:"since,omitempty"`
	Inherited int            `json:"inherited,omitempty"`
	Period    ledger.Instant `json:"period,omitempty"`
	Peak      int            `json:"peak,omitempty"`
	Earlier   int            `json:"earlier,omitempty"`
	SeenAt    ledger.Instant `json:"seenAt,omitempty"`
}

func (s storedV1) state() sharedState {
	return sharedState{
		Ledger: ledger.Ledger{Tick: s.Tick, Buckets: convert(s.Buckets, (*bucketV1).bucket)},
		leases: convert(s.Leases, func(l leaseV1) ledger.Ticket { return ledger.Ticket(l) }),
	}
}

func newStoredV1(state *sharedState) storedV1 {
	return storedV1{
		Version: formatVersion, Tick: state.Tick, Buckets: convert(state.Buckets, newBucketV1),
		Leases: convert(state.leases, func(t ledger.Ticket) leaseV1 { return leaseV1(t) }),
	}
}

func (b *bucketV1) bucket() *ledger.Bucket {
	c := b.Crowd
	return &ledger.Bucket{
		Scope: ledger.Scope{Name: b.Name, Route: b.Route, Preset: b.Preset, ByUser: b.ByUser},
		Credit: ledger.Credit{
			Limit: b.Limit, ReadAt: b.ReadAt, Latency: b.Latency, InFlight: b.InFlight, LastSent: b.LastSent, LastEnd: b.LastEnd,
			Blind: b.Blind, Unheard: b.Unheard, PausedUntil: b.PausedUntil, QuotaUntil: b.QuotaUntil,
			Readings: convert(b.Readings, func(r readingV1) ledger.Reading { return ledger.Reading(r) }),
		},
		Refill: ledger.Refill{
			Kind: b.Refill, Seen: b.Seen, Reset: ledger.Span(b.Reset), Spent: b.Spent.log(),
			Stated: b.Stated, Longest: b.Longest, Joined: b.Joined, FullAt: b.FullAt, Within: b.Within,
		},
		Neighbours: ledger.Neighbours{
			Foreign: c.Foreign, Since: c.Since, Inherited: c.Inherited, Period: c.Period, Peak: c.Peak, Earlier: c.Earlier,
			SeenAt: c.SeenAt, Urgent: b.Urgent.log(),
		},
	}
}

func newBucketV1(b *ledger.Bucket) *bucketV1 {
	return &bucketV1{
		Name: b.Name, Route: b.Route, Preset: b.Preset, ByUser: b.ByUser,
		Limit: b.Limit, ReadAt: b.ReadAt, Latency: b.Latency, InFlight: b.InFlight, LastSent: b.LastSent, LastEnd: b.LastEnd,
		Blind: b.Blind, Unheard: b.Unheard, PausedUntil: b.PausedUntil, QuotaUntil: b.QuotaUntil,
		Readings: convert(b.Readings, func(r ledger.Reading) readingV1 { return readingV1(r) }),
		Refill:   b.Kind, Seen: b.Seen, Reset: spanV1(b.Reset), Spent: newLogV1(b.Spent), Urgent: newLogV1(b.Urgent),
		Stated: b.Stated, Longest: b.Longest, Joined: b.Joined, FullAt: b.FullAt, Within: b.Within,
		Crowd: crowdV1{Foreign: b.Foreign, Since: b.Since, Inherited: b.Inherited, Period: b.Period, Peak: b.Peak, Earlier: b.Earlier, SeenAt: b.SeenAt},
	}
}

func (l logV1) log() ledger.SpendLog {
	return ledger.SpendLog{Dropped: l.Dropped, Entries: convert(l.Entries, func(s spendV1) ledger.Spend { return ledger.Spend(s) })}
}

func newLogV1(l ledger.SpendLog) logV1 {
	return logV1{Dropped: l.Dropped, Entries: convert(l.Entries, func(s ledger.Spend) spendV1 { return spendV1(s) })}
}

func convert[From, To any](from []From, each func(From) To) []To {
	var to []To
	for _, item := range from {
		to = append(to, each(item))
	}
	return to
}
