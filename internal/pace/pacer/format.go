package pacer

import (
	"time"

	"github.com/signpace/signpace/internal/pace/ledger"
)

// This file is the stored format. It has types of its own so that the ledger can change without
// changing what is stored. Times are nanoseconds, since the Unix epoch for instants.
//
// Version 2 added routes, the hidden limit and leases of several turns, and packs its lists as
// numbers. The fields marked "version 1" are read but no longer written.

// formatVersion must rise with any change that an earlier release would misread. Later
// releases must keep reading the earlier versions.
const formatVersion = 2

type storedLedger struct {
	Version int             `json:"version"`
	Tick    uint64          `json:"tick"`
	Buckets []*storedBucket `json:"buckets"`
	Routes  []storedRoute   `json:"routes,omitempty"`
	Hidden  storedHidden    `json:"hidden,omitzero"`
	Blocks  []storedBlocks  `json:"blocks,omitempty"`
	Leases  []leaseV1       `json:"leases,omitempty"` // version 1
}

type storedBucket struct {
	Name       string        `json:"name"`
	Declared   bool          `json:"route,omitempty"`
	Preset     bool          `json:"preset,omitempty"`
	ByUser     bool          `json:"byUser,omitempty"`
	Family     string        `json:"family,omitempty"`
	Label      string        `json:"label,omitempty"`
	General    bool          `json:"general,omitempty"`
	PartedFrom string        `json:"partedFrom,omitempty"`
	ID         string        `json:"id,omitempty"`
	Witness    storedWitness `json:"witness,omitzero"`

	Limit       int             `json:"limit,omitempty"`
	Readings    []storedReading `json:"readings,omitempty"`
	ReadAt      ledger.Instant  `json:"readAt,omitempty"`
	Latency     time.Duration   `json:"latency,omitempty"`
	Cost        storedCost      `json:"cost,omitzero"`
	LastSent    ledger.Instant  `json:"lastSent,omitempty"`
	LastEnd     ledger.Instant  `json:"lastEnd,omitempty"`
	Blind       []uint64        `json:"blind,omitempty"`
	Unheard     int             `json:"unheard,omitempty"`
	PausedUntil ledger.Instant  `json:"pausedUntil,omitempty"`
	QuotaUntil  ledger.Instant  `json:"quotaUntil,omitempty"`

	Kind     ledger.Kind    `json:"refill,omitempty"`
	Seen     ledger.Kind    `json:"seen,omitempty"`
	Working  bool           `json:"working,omitempty"`
	Reset    storedSpan     `json:"reset,omitzero"`
	Log      packedLog      `json:"log,omitempty"`
	Stated   time.Duration  `json:"stated,omitempty"`
	Longest  time.Duration  `json:"longest,omitempty"`
	Joined   bool           `json:"joined,omitempty"`
	FullAt   ledger.Instant `json:"fullAt,omitempty"`
	Within   time.Duration  `json:"within,omitempty"`
	Rounding time.Duration  `json:"rounding,omitempty"`
	Doubted  bool           `json:"doubted,omitempty"`
	Even     storedEven     `json:"even,omitzero"`

	Appointments storedAppointments `json:"appointments,omitzero"`

	Crowd     storedCrowd `json:"crowd,omitzero"`
	UrgentLog packedLog   `json:"urgentLog,omitempty"`

	InFlight int   `json:"inFlight,omitempty"` // version 1
	Spent    logV1 `json:"spent,omitzero"`     // version 1
	Urgent   logV1 `json:"urgent,omitzero"`    // version 1
}

// packedLog is a spend log as pairs of numbers: the milliseconds since the entry before, and
// the spends since then. The first pair counts from the epoch.
type packedLog []int64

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

type storedRoute struct {
	Name     string         `json:"name"`
	Uses     []string       `json:"uses,omitempty"`
	ByID     bool           `json:"byId,omitempty"`
	Probed   bool           `json:"probed,omitempty"`
	Silent   bool           `json:"silent,omitempty"`
	LastSent ledger.Instant `json:"lastSent,omitempty"`
}

type storedHidden struct {
	Gap         time.Duration  `json:"gap,omitempty"`
	Due         ledger.Instant `json:"due,omitempty"`
	Since       ledger.Instant `json:"since,omitempty"`
	Served      int            `json:"served,omitempty"`
	Lost        time.Duration  `json:"lost,omitempty"`
	RefusedAt   ledger.Instant `json:"refusedAt,omitempty"`
	PausedUntil ledger.Instant `json:"pausedUntil,omitempty"`
	Base        time.Duration  `json:"base,omitempty"`
	Patience    int            `json:"patience,omitempty"`
	Refusals    int            `json:"refusals,omitempty"`
	Rounds      int            `json:"rounds,omitempty"`
	LastActive  ledger.Instant `json:"lastActive,omitempty"`
}

type storedWitness struct {
	Route      string         `json:"route,omitempty"`
	ID         string         `json:"id,omitempty"`
	Remaining  int            `json:"remaining,omitempty"`
	At         ledger.Instant `json:"at,omitempty"`
	ValidUntil ledger.Instant `json:"until,omitempty"`
	Misfits    int            `json:"misfits,omitempty"`
	MisfitAt   ledger.Instant `json:"misfitAt,omitempty"`
	Rejoined   int            `json:"rejoined,omitempty"`
}

type storedCost struct {
	Size          int            `json:"size,omitempty"`
	Each          int            `json:"each,omitempty"`
	Divisor       int            `json:"divisor,omitempty"`
	Samples       int            `json:"samples,omitempty"`
	Used          int            `json:"used,omitempty"`
	UsedAt        ledger.Instant `json:"usedAt,omitempty"`
	ResetEarliest ledger.Instant `json:"resetEarliest,omitempty"`
	ResetLatest   ledger.Instant `json:"resetLatest,omitempty"`
}

type storedEven struct {
	Fastest   time.Duration  `json:"fastest,omitempty"`
	Steady    int            `json:"steady,omitempty"`
	Due       ledger.Instant `json:"due,omitempty"`
	Stretch   float64        `json:"stretch,omitempty"`
	StretchAt ledger.Instant `json:"stretchAt,omitempty"`
	Lowest    int            `json:"lowest,omitempty"`
	Replies   int            `json:"replies,omitempty"`
}

type storedAppointments struct {
	First ledger.Instant `json:"first"`
	Next  ledger.Instant `json:"next"`
}

type storedReading struct {
	Tick      uint64 `json:"tick"`
	Remaining int    `json:"remaining"`
}

type storedSpan struct {
	Earliest ledger.Instant `json:"earliest"`
	Latest   ledger.Instant `json:"latest"`
	Inferred bool           `json:"inferred,omitempty"`
}

type storedCrowd struct {
	Foreign   int            `json:"foreign,omitempty"`
	Since     ledger.Instant `json:"since,omitempty"`
	Inherited int            `json:"inherited,omitempty"`
	AtFirst   int            `json:"atFirst,omitempty"`
	Period    ledger.Instant `json:"period,omitempty"`
	Peak      int            `json:"peak,omitempty"`
	Earlier   int            `json:"earlier,omitempty"`
	SeenAt    ledger.Instant `json:"seenAt,omitempty"`
}

type leaseV1 struct {
	Tick   uint64         `json:"tick"`
	Sent   ledger.Instant `json:"sent"`
	Routes []string       `json:"routes,omitempty"`
	Urgent bool           `json:"urgent,omitempty"`
}

type logV1 struct {
	Dropped int `json:"dropped,omitempty"`
	Entries []struct {
		At    ledger.Instant `json:"at"`
		Total int            `json:"total"`
	} `json:"entries,omitempty"`
}
