package pacer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/signpace/signpace/internal/ledger"
)

// sharedState is the value in a store, as the code works with it.
type sharedState struct {
	ledger.Ledger
	leases []ledger.Ticket // the requests in flight, in all processes
}

func decode(value []byte, now ledger.Instant) (sharedState, error) {
	if len(value) == 0 {
		return sharedState{}, nil
	}
	var stored storedV1
	err := json.Unmarshal(value, &stored)
	switch {
	case stored.Version > formatVersion:
		return sharedState{}, fmt.Errorf("the stored state has format %d and this release reads %d: upgrade signpace", stored.Version, formatVersion)
	case err != nil:
		return sharedState{}, fmt.Errorf("the stored state is not signpace's: %w", err)
	case stored.Version < 1 || len(stored.Buckets) == 0 || slices.Contains(stored.Buckets, nil):
		return sharedState{}, errors.New("the stored state is not signpace's")
	}
	state := stored.state()
	if !state.Sound(now, state.leases) {
		return sharedState{}, errors.New("the stored state is damaged, or the store's clock has gone back; delete the value")
	}
	return state, nil
}

func (state *sharedState) encode() ([]byte, error) { return json.Marshal(newStoredV1(state)) }

// expireLeases counts the requests of processes that died as spent. It reports whether there were any.
func (state *sharedState) expireLeases(now ledger.Instant) bool {
	held := len(state.leases)
	state.leases = slices.DeleteFunc(state.leases, func(t ledger.Ticket) bool {
		expired := now >= t.Sent+leaseTime
		if expired {
			state.End(now, t, ledger.Outcome{})
		}
		return expired
	})
	return len(state.leases) < held
}
