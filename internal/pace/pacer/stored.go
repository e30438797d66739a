package pacer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/ledger"
)

// keptFor is how long a store keeps a ledger after the last of its windows has ended.
const keptFor = 25 * time.Hour

var errDamaged = errors.New("the stored state is damaged, or the store's clock has gone back; delete the value")

// decode reads any version of the stored format.
func decode(value []byte, now ledger.Instant) (sharedState, error) {
	if len(value) == 0 {
		return sharedState{}, nil
	}
	var stored storedLedger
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
	if !state.Sound(now) {
		return sharedState{}, errDamaged
	}
	for _, l := range state.leases {
		if l.count < 1 || l.count > 2*mostTurns || l.Sent < 0 || l.Sent > now+time.Minute {
			return sharedState{}, errDamaged
		}
		state.AddFlights(l.Target, l.count)
	}
	for i, b := range stored.Buckets {
		if stored.Version == 1 && b.InFlight != state.Buckets[i].InFlight {
			return sharedState{}, errDamaged
		}
	}
	return state, nil
}

// encode writes the present version, and returns how long the store must keep it.
func (state *sharedState) encode(now ledger.Instant) ([]byte, time.Duration, error) {
	value, err := json.Marshal(newStoredLedger(state))
	return value, max(state.LastReset()-now, 0) + keptFor, err
}
