package pacer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/scope"
)

// formatVersion must rise with any change that an earlier release would misread. Later
// releases must keep reading the earlier versions.
const formatVersion = 3

// StoreKeySuffix ends the name of a ledger in a store, and must change with formatVersion. A release
// that finds a later format under its own name takes the store for down, and loses its claims on
// idempotency keys too. So during a rolling upgrade each release keeps a ledger of its own.
const StoreKeySuffix = ".3"

// keptFor is how long a store keeps a ledger after the last of its windows has ended.
const keptFor = 25 * time.Hour

var errDamaged = errors.New("the stored state is damaged, or the store's clock has gone back; delete the value")

// storedState is the value in a store.
type storedState struct {
	Version int `json:"version"`
	ledger.Stored
	Blocks []storedBlocks `json:"blocks,omitempty"`
}

// storedBlocks is the leases for one target.
type storedBlocks struct {
	Route    string   `json:"route,omitempty"`
	ID       string   `json:"id,omitempty"`
	Declared []string `json:"declared,omitempty"`
	Urgent   bool     `json:"urgent,omitempty"`
	// Each lease is its tick, the milliseconds of its last turn, and its count. The first two
	// count from the lease before.
	Leases [][3]int64 `json:"leases"`
}

// decode reads any version of the stored format.
func decode(value []byte, now ledger.Instant) (state sharedState, err error) {
	if len(value) == 0 {
		return sharedState{}, nil
	}
	var stored storedState
	err = json.Unmarshal(value, &stored)
	if err == nil && stored.Version < formatVersion {
		state.leases, err = stored.upgrade(value)
	}
	switch {
	case stored.Version > formatVersion:
		return sharedState{}, fmt.Errorf("the stored state has format %d and this release reads %d: upgrade signpace", stored.Version, formatVersion)
	case err != nil:
		return sharedState{}, fmt.Errorf("the stored state is not signpace's: %w", err)
	case stored.Version < 1 || len(stored.Buckets) == 0 || stored.Buckets[0].Name == "":
		return sharedState{}, errors.New("the stored state is not signpace's")
	}
	var sound bool
	state.Ledger, sound = stored.Ledger(now)
	if !sound {
		return sharedState{}, errDamaged
	}
	state.leases = append(state.leases, unpack(stored.Blocks)...)
	for _, l := range state.leases {
		if l.count < 1 || l.count > 2*mostTurns || l.Sent < 0 || l.Sent > now+time.Minute {
			return sharedState{}, errDamaged
		}
		state.AddFlights(l.Target, l.count)
	}
	return state, nil
}

// encode writes the present version, and returns how long the store must keep it.
func (state *sharedState) encode(now ledger.Instant) ([]byte, time.Duration, error) {
	value, err := json.Marshal(storedState{Version: formatVersion, Stored: state.Store(), Blocks: pack(state.leases)})
	return value, max(state.LastReset(now)-now, 0) + keptFor, err
}

func pack(leases []lease) (all []storedBlocks) {
	var last []ledger.Ticket // of each of all
	for _, l := range leases {
		i := slices.IndexFunc(last, func(t ledger.Ticket) bool { return t.Urgent == l.Urgent && t.Equal(l.Target) })
		if i < 0 {
			i = len(last)
			last = append(last, ledger.Ticket{})
			all = append(all, storedBlocks{Route: l.Route, ID: l.ID, Declared: l.Declared, Urgent: l.Urgent})
		}
		tick := int64(l.Tick - last[i].Tick) //nolint:gosec // ticks count requests
		all[i].Leases = append(all[i].Leases, [3]int64{tick, millisUp(l.Sent) - millisUp(last[i].Sent), int64(l.count)})
		last[i] = l.Ticket
	}
	return all
}

func unpack(all []storedBlocks) (leases []lease) {
	for _, blocks := range all {
		t := ledger.Ticket{Target: scope.Target{Route: blocks.Route, ID: blocks.ID, Declared: blocks.Declared}, Urgent: blocks.Urgent}
		for _, packed := range blocks.Leases {
			t.Tick += uint64(packed[0]) //nolint:gosec // a damaged tick only fails to match a report
			t.Sent += time.Duration(packed[1]) * time.Millisecond
			leases = append(leases, lease{t, int(packed[2])})
		}
	}
	return leases
}

func millisUp(t ledger.Instant) int64 { return int64((t + time.Millisecond - 1) / time.Millisecond) }
