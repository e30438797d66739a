// Package testkit holds the helpers that tests in several packages share: virtual time, a scripted
// server, stores in memory and short forms of common calls. Only tests may import it.
package testkit
