package estimate

import (
	"math"
	"time"
)

// crowd measures what others take from a limit. Tokens that have come back stay back, so when the
// acknowledged token falls, someone else has spent the difference.
type crowd struct {
	floor   int     // the acknowledged token was at least this
	floorAt Instant // when; zero if there is no floor

	// These fade by the length of a window.
	taken       float64 // by others
	watched     float64 // in windows
	own, urgent float64 // our requests, and the urgent ones among them
	fadedAt     Instant

	level     float64 // tokens in use that our requests of the last window don't explain
	inherited bool    // the first reply showed that others had been there
	since     Instant // of the first reply, or of the last that showed others
}

func (c *crowd) fade(now Instant, window time.Duration) {
	if now <= c.fadedAt {
		return
	}
	if c.fadedAt != 0 {
		kept := math.Exp(-float64(now-c.fadedAt) / float64(window))
		c.taken, c.own, c.urgent = c.taken*kept, c.own*kept, c.urgent*kept
		c.watched = c.watched*kept + 1 - kept
	}
	c.fadedAt = now
}

func (c *crowd) noteOwn(r Reply, window time.Duration) {
	c.fade(r.Ended, window)
	c.own++
	if r.Urgent {
		c.urgent++
	}
}

// observe compares only readings that are certain to be in order, which is once in a round trip.
func (c *crowd) observe(r Reply, a acknowledged, window time.Duration) {
	c.fade(r.Ended, window)
	if c.since == 0 {
		c.since, c.inherited = r.Ended, a.most < 0
	}
	switch {
	case c.floorAt == 0:
		c.floor = a.least
	case r.Sent < c.floorAt:
		return
	case a.most < c.floor:
		c.taken += float64(c.floor - a.most)
		c.floor, c.since = a.most, r.Ended
	default:
		c.floor = max(c.floor, a.least)
	}
	c.floorAt = r.Ended
}

// observeLevel takes the tokens in use that are not ours. Where tokens come back all the time, they
// hide most of the falls, so this is the better measure once a fall has shown that others are there.
func (c *crowd) observeLevel(others int, window time.Duration) {
	c.level += (float64(max(others, 0)) - c.level) / 4
}

func (c *crowd) forgetFloor() { c.floorAt = 0 }

// present holds for two windows after a single token has gone.
func (c *crowd) present() bool { return c.taken > 0.13 }

// perWindow is how many tokens others take in a window.
func (c *crowd) perWindow(gradual bool) float64 {
	if !c.present() {
		return 0
	}
	others := c.taken / max(c.watched, 0.02)
	if gradual {
		others = max(others, c.level)
	}
	return others
}
