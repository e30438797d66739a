package main

import (
	"net/http"
	"strconv"
	"time"
)

// headerWriter adds some of a service's headers to a reply.
type headerWriter func(http.Header, reply)

// resetForm is a way of writing a reset time.
type resetForm func(reset, now time.Time) string

func inSeconds(reset, now time.Time) string { return secondsUp(reset.Sub(now)) }

// asEpoch rounds up, so that a client that waits until then is never early.
func asEpoch(reset, _ time.Time) string {
	return strconv.FormatInt(reset.Add(time.Second-1).Unix(), 10)
}

// reports writes Limit, Remaining and Reset under prefix, if the named limit applied.
func reports(name, prefix string, form resetForm) headerWriter {
	return func(h http.Header, r reply) {
		b, applied := r.readings[name]
		if !applied {
			return
		}
		setInt(h, prefix+"Limit", b.limit)
		setInt(h, prefix+"Remaining", b.left)
		h.Set(prefix+"Reset", form(b.reset, r.now))
	}
}

func retryAfter(h http.Header, r reply) {
	if r.refused() {
		h.Set("Retry-After", secondsUp(r.wait))
	}
}

func setInt(h http.Header, name string, n int) { h.Set(name, strconv.Itoa(n)) }
