package once

import (
	"strconv"
	"sync/atomic"
	"time"
)

// longestLease bounds how long the draft of a killed process can hold up its key.
const longestLease = 10 * time.Minute

// Leases decides how long a provider's drafts may be sent for. The zero value is ready for use.
//
// The usual lease is twice the settle time. That is too short behind a low ceiling, or where the
// search lags for longer. So each lease is at least twice what the last draft needed, and a draft
// with a longer lease than the usual one states it, for other calls to read.
type Leases struct{ needed atomic.Int64 }

// A Lease is how long after its creation a draft may be sent. Zero stands for the usual lease.
type Lease time.Duration

// ParseLease reads what [Lease.String] wrote. Any other text gives the usual lease.
func ParseLease(text string) Lease {
	seconds, _ := strconv.ParseUint(text, 10, 16)
	return Lease(min(time.Duration(seconds)*time.Second, longestLease))
}

// String returns the whole seconds, or nothing for the usual lease.
func (l Lease) String() string {
	if l == 0 {
		return ""
	}
	return strconv.Itoa(int(time.Duration(l) / time.Second))
}

func (l Lease) length(settle time.Duration) time.Duration { return max(time.Duration(l), 2*settle) }

// lifetime is how long after its creation a draft is dead: a request to send it has then ended.
func (l Lease) lifetime(settle time.Duration) time.Duration { return l.length(settle) + settle }

func (l *Leases) next(settle time.Duration) Lease {
	wanted := min(2*time.Duration(l.needed.Load()), longestLease)
	if wanted <= Lease(0).length(settle) {
		return 0
	}
	return Lease((wanted + time.Second - 1).Truncate(time.Second))
}

// note records how long after its creation a draft was ready to be sent, or was given up unseen.
func (l *Leases) note(needed time.Duration) { l.needed.Store(int64(needed)) }
