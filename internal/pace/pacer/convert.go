package pacer

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/ledger"
)

// This file converts between the stored format and the ledger.

func (s storedLedger) state() sharedState {
	state := sharedState{Ledger: ledger.Ledger{
		Tick: s.Tick, Hidden: ledger.Hidden(s.Hidden), Buckets: convert(s.Buckets, (*storedBucket).bucket),
		Routes: convert(s.Routes, func(r storedRoute) *ledger.Route { return new(ledger.Route(r)) }),
	}}
	for _, blocks := range s.Blocks {
		t := ledger.Ticket{Target: ledger.Target{Route: blocks.Route, ID: blocks.ID, Declared: blocks.Declared}, Urgent: blocks.Urgent}
		for _, packed := range blocks.Leases {
			t.Tick += uint64(packed[0]) //nolint:gosec // a damaged tick only fails to match a report
			t.Sent += time.Duration(packed[1]) * time.Millisecond
			state.leases = append(state.leases, lease{t, int(packed[2])})
		}
	}
	if s.Version == 1 {
		s.upgradeFromV1(&state)
	}
	return state
}

// upgradeFromV1 fills in what version 1 stored differently. In it, every learnt limit applied
// to all routes.
func (s storedLedger) upgradeFromV1(state *sharedState) {
	for i, b := range state.Buckets {
		b.Spent, b.Urgent, b.General = s.Buckets[i].Spent.log(), s.Buckets[i].Urgent.log(), !b.Declared
		if b.General && i > 0 {
			b.Family = b.Name
		}
	}
	for _, l := range s.Leases {
		state.leases = append(state.leases, lease{ledger.Ticket{Target: ledger.Target{Declared: l.Routes}, Tick: l.Tick, Sent: l.Sent, Urgent: l.Urgent}, 1})
	}
}

func newStoredLedger(state *sharedState) storedLedger {
	s := storedLedger{
		Version: formatVersion, Tick: state.Tick, Hidden: storedHidden(state.Hidden), Buckets: convert(state.Buckets, newStoredBucket),
		Routes: convert(state.Routes, func(r *ledger.Route) storedRoute { return storedRoute(*r) }),
	}
	var last []ledger.Ticket // of each of s.Blocks
	for _, l := range state.leases {
		i := slices.IndexFunc(last, func(t ledger.Ticket) bool { return t.Urgent == l.Urgent && t.Equal(l.Target) })
		if i < 0 {
			i = len(last)
			last = append(last, ledger.Ticket{})
			s.Blocks = append(s.Blocks, storedBlocks{Route: l.Route, ID: l.ID, Declared: l.Declared, Urgent: l.Urgent})
		}
		tick := int64(l.Tick - last[i].Tick) //nolint:gosec // ticks count requests
		s.Blocks[i].Leases = append(s.Blocks[i].Leases, [3]int64{tick, millisUp(l.Sent) - millisUp(last[i].Sent), int64(l.count)})
		last[i] = l.Ticket
	}
	return s
}

func (b *storedBucket) bucket() *ledger.Bucket {
	c := b.Crowd
	return &ledger.Bucket{
		Scope: ledger.Scope{
			Name: b.Name, Declared: b.Declared, Preset: b.Preset, ByUser: b.ByUser, Family: b.Family, Label: b.Label,
			General: b.General, PartedFrom: b.PartedFrom, ID: b.ID, Witness: ledger.Witness(b.Witness),
		},
		Credit: ledger.Credit{
			Limit: b.Limit, ReadAt: b.ReadAt, Latency: b.Latency, Cost: ledger.Cost(b.Cost), LastSent: b.LastSent, LastEnd: b.LastEnd,
			Blind: b.Blind, Unheard: b.Unheard, PausedUntil: b.PausedUntil, QuotaUntil: b.QuotaUntil,
			Readings: convert(b.Readings, func(r storedReading) ledger.Reading { return ledger.Reading(r) }),
		},
		Refill: ledger.Refill{
			Kind: b.Kind, Seen: b.Seen, Working: b.Working, Reset: ledger.Span(b.Reset), Spent: b.Log.log(), Stated: b.Stated, Longest: b.Longest,
			Joined: b.Joined, FullAt: b.FullAt, Within: b.Within, Rounding: b.Rounding, Doubted: b.Doubted, Even: ledger.Even(b.Even),
		},
		Neighbours: ledger.Neighbours{
			Foreign: c.Foreign, Since: c.Since, Inherited: c.Inherited, Period: c.Period, Peak: c.Peak, Earlier: c.Earlier,
			SeenAt: c.SeenAt, UsedAtFirst: c.AtFirst, Urgent: b.UrgentLog.log(),
		},
		Appointments: ledger.Appointments(b.Appointments),
	}
}

func newStoredBucket(b *ledger.Bucket) *storedBucket {
	return &storedBucket{
		Name: b.Name, Declared: b.Declared, Preset: b.Preset, ByUser: b.ByUser, Family: b.Family, Label: b.Label,
		General: b.General, PartedFrom: b.PartedFrom, ID: b.ID, Witness: storedWitness(b.Witness),

		Limit: b.Limit, ReadAt: b.ReadAt, Latency: b.Latency, Cost: storedCost(b.Cost), LastSent: b.LastSent, LastEnd: b.LastEnd,
		Blind: b.Blind, Unheard: b.Unheard, PausedUntil: b.PausedUntil, QuotaUntil: b.QuotaUntil,
		Readings: convert(b.Readings, func(r ledger.Reading) storedReading { return storedReading(r) }),

		Kind: b.Kind, Seen: b.Seen, Working: b.Working, Reset: storedSpan(b.Reset), Log: pack(b.Spent), Stated: b.Stated, Longest: b.Longest,
		Joined: b.Joined, FullAt: b.FullAt, Within: b.Within, Rounding: b.Rounding, Doubted: b.Doubted, Even: storedEven(b.Even),

		Crowd: storedCrowd{
			Foreign: b.Foreign, Since: b.Since, Inherited: b.Inherited, AtFirst: b.UsedAtFirst,
			Period: b.Period, Peak: b.Peak, Earlier: b.Earlier, SeenAt: b.SeenAt,
		},
		UrgentLog: pack(b.Urgent), Appointments: storedAppointments(b.Appointments),
	}
}

func pack(log ledger.SpendLog) packedLog {
	packed := make(packedLog, 0, 2*len(log.Entries))
	before := ledger.Spend{Total: log.Dropped}
	for _, entry := range log.Entries {
		packed = append(packed, millisUp(entry.At)-millisUp(before.At), int64(entry.Total-before.Total))
		before = entry
	}
	return packed
}

func (p packedLog) log() ledger.SpendLog {
	var log ledger.SpendLog
	var entry ledger.Spend
	for i := 0; i+1 < len(p); i += 2 {
		entry.At += time.Duration(p[i]) * time.Millisecond
		entry.Total += int(p[i+1])
		log.Entries = append(log.Entries, entry)
	}
	return log
}

func (l logV1) log() ledger.SpendLog {
	log := ledger.SpendLog{Dropped: l.Dropped}
	for _, entry := range l.Entries {
		log.Entries = append(log.Entries, ledger.Spend(entry))
	}
	return log
}

// millisUp rounds up, so that no token counts as back early.
func millisUp(t ledger.Instant) int64 { return int64((t + time.Millisecond - 1) / time.Millisecond) }

func convert[From, To any](from []From, each func(From) To) []To {
	var to []To
	for _, item := range from {
		to = append(to, each(item))
	}
	return to
}
