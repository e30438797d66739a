package pacer

import (
	"encoding/json"
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/scope"
)

// This file reads versions 1 and 2 of the stored format. It keeps their buckets, routes, pauses,
// quotas, leases and appointments, and what is spent. The rest described how a limit refills, which
// the next window's replies show again. Times are nanoseconds.

type earlierLedger struct {
	Buckets []earlierBucket `json:"buckets"`
	Hidden  struct {
		Gap         time.Duration  `json:"gap"`
		PausedUntil ledger.Instant `json:"pausedUntil"`
		LastActive  ledger.Instant `json:"lastActive"`
	} `json:"hidden"`
	Leases []struct { // version 1
		Tick   uint64         `json:"tick"`
		Sent   ledger.Instant `json:"sent"`
		Routes []string       `json:"routes"`
		Urgent bool           `json:"urgent"`
	} `json:"leases"`
}

type earlierBucket struct {
	Name     string          `json:"name"`
	Limit    int             `json:"limit"`
	Refill   estimate.Refill `json:"refill"`
	Working  bool            `json:"working"`
	Stated   time.Duration   `json:"stated"`
	Longest  time.Duration   `json:"longest"`
	Readings []struct {
		Remaining int `json:"remaining"`
	} `json:"readings"`
	Cost struct {
		Size int `json:"size"`
		Each int `json:"each"`
	} `json:"cost"`
	Reset struct {
		Earliest ledger.Instant `json:"earliest"`
		Latest   ledger.Instant `json:"latest"`
	} `json:"reset"`
	Appointments struct {
		First ledger.Instant `json:"first"`
		Next  ledger.Instant `json:"next"`
	} `json:"appointments"`

	ReadAt      ledger.Instant `json:"readAt"`
	LastSent    ledger.Instant `json:"lastSent"`
	LastEnd     ledger.Instant `json:"lastEnd"`
	PausedUntil ledger.Instant `json:"pausedUntil"`
	QuotaUntil  ledger.Instant `json:"quotaUntil"`

	// Log is version 2's spends, as pairs: the milliseconds since the entry before, and the spends since then.
	Log []int64 `json:"log"`
	// Spent is version 1's, with running totals.
	Spent struct {
		Dropped int `json:"dropped"`
		Entries []struct {
			At    ledger.Instant `json:"at"`
			Total int            `json:"total"`
		} `json:"entries"`
	} `json:"spent"`
}

// upgrade fills in s, which has been read from the same value, and returns version 1's leases.
func (s *storedState) upgrade(value []byte) ([]lease, error) {
	var earlier earlierLedger
	if err := json.Unmarshal(value, &earlier); err != nil {
		return nil, err
	}
	s.Limits, s.Served = map[string]estimate.Stored{}, 1
	s.Hidden = map[string]estimate.Stored{"": estimate.EarlierHidden(earlier.Hidden.Gap, earlier.Hidden.LastActive, earlier.Hidden.PausedUntil)}
	for _, b := range earlier.Buckets {
		s.Limits[b.Name], s.LastSent = b.limit().Store(), max(s.LastSent, b.LastSent)
		if b.Appointments.Next != 0 {
			s.KeepAppointments(b.Name, b.Appointments.First, b.Appointments.Next)
		}
	}
	if s.Version > 1 {
		return nil, nil
	}
	for i := range s.Buckets { // in version 1, every learnt limit applied to all routes
		b := &s.Buckets[i]
		b.General = !b.Declared
		if b.General && i > 0 {
			b.Family = b.Name
		}
	}
	var leases []lease
	for _, l := range earlier.Leases {
		leases = append(leases, lease{ledger.Ticket{Target: scope.Target{Declared: l.Routes}, Tick: l.Tick, Sent: l.Sent, Urgent: l.Urgent}, 1})
	}
	return leases, nil
}

func (b earlierBucket) limit() estimate.Earlier {
	e := estimate.Earlier{
		Spec:       estimate.Spec{Size: b.Limit, Window: b.Stated, Refill: b.Refill, Working: b.Working},
		HeaderSize: b.Cost.Size, Cost: b.Cost.Each, ResetEarliest: b.Reset.Earliest, ResetLatest: b.Reset.Latest, LongestReset: b.Longest,
		ReadAt: b.ReadAt, LastSent: b.LastSent, LastEnd: b.LastEnd, PausedUntil: b.PausedUntil, QuotaUntil: b.QuotaUntil,
	}
	for _, r := range b.Readings {
		e.Remaining = append(e.Remaining, r.Remaining)
	}
	var at ledger.Instant
	for i := 0; i+1 < len(b.Log); i += 2 {
		at += time.Duration(b.Log[i]) * time.Millisecond
		e.Spent = append(e.Spent, estimate.Spent{At: at, Count: int(b.Log[i+1])})
	}
	total := b.Spent.Dropped
	for _, entry := range b.Spent.Entries {
		e.Spent = append(e.Spent, estimate.Spent{At: entry.At, Count: entry.Total - total})
		total = entry.Total
	}
	return e
}
