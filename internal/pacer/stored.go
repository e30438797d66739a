package pacer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// formatVersion is that of the stored state. Raise it for any change that an
// earlier release would misread, and keep reading the earlier versions.
const formatVersion = 1

// sharedState is the value in the store.
type sharedState struct {
	Version int `json:"version"`
	Ledger
	Leases []Ticket `json:"leases,omitempty"`
}

func decode(stored []byte, now Instant) (sharedState, error) {
	if len(stored) == 0 {
		return sharedState{Version: formatVersion}, nil
	}
	var state sharedState
	err := json.Unmarshal(stored, &state)
	switch {
	case state.Version > formatVersion:
		return state, fmt.Errorf("the stored state has format %d and this release reads %d: upgrade signpace", state.Version, formatVersion)
	case err != nil:
		return state, fmt.Errorf("the stored state is not signpace's: %w", err)
	case state.Version < 1 || len(state.Buckets) == 0 || slices.Contains(state.Buckets, nil):
		return state, errors.New("the stored state is not signpace's")
	case !state.sound(now):
		return state, errors.New("the stored state is damaged, or the store's clock has gone back; delete the value")
	}
	return state, nil
}

// sound reports whether a ledger could have reached this state. Any other might
// hold every process up for good.
func (state *sharedState) sound(now Instant) bool {
	if key := state.Buckets[0]; key.Name != KeyBucket || key.Route {
		return false
	}
	latest := now + time.Minute // a store's clock may be set back a little
	for _, b := range state.Buckets {
		leased := 0
		for _, t := range state.Leases {
			if !within(0, latest, t.Sent) {
				return false
			}
			if b.covers(t.Routes) {
				leased++
			}
		}
		if b.InFlight != leased || !b.sound(latest) {
			return false
		}
	}
	return true
}

func (b *bucket) sound(latest Instant) bool {
	const longest = limitheader.LongestWindow + time.Minute
	c := b.Crowd
	return within(0, latest, b.LastSent, b.LastEnd, b.ReadAt, b.FullAt, c.Since, c.Period, c.SeenAt) &&
		within(0, latest+longest, b.Reset.Earliest, b.Reset.Latest, b.QuotaUntil, b.PausedUntil) &&
		within(0, longest, b.Stated, b.Longest, b.Within, b.Latency) &&
		within(0, math.MaxInt32, b.Limit, b.Unheard, c.Foreign, c.Inherited, c.Peak, c.Earlier) &&
		!slices.ContainsFunc(b.Readings, func(r reading) bool { return !within(-1, unbounded, r.Remaining) }) &&
		b.Spent.sound(latest) && b.Urgent.sound(latest)
}

func (l *spendLog) sound(latest Instant) bool {
	before := spend{Total: l.Dropped}
	for _, entry := range l.Entries {
		if !within(before.At, latest, entry.At) || entry.Total <= before.Total {
			return false
		}
		before = entry
	}
	return l.Dropped >= 0
}

func within[T int | time.Duration](least, most T, values ...T) bool {
	return least <= slices.Min(values) && slices.Max(values) <= most
}

// expireLeases settles the requests of processes that died.
func (state *sharedState) expireLeases(now Instant) bool {
	held := len(state.Leases)
	state.Leases = slices.DeleteFunc(state.Leases, func(t Ticket) bool {
		expired := now >= t.Sent+leaseTime
		if expired {
			state.End(now, t, Outcome{})
		}
		return expired
	})
	return len(state.Leases) < held
}
