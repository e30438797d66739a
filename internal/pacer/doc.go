// Package pacer decides when a request may leave.
//
// A [Ledger] holds what is known about one key's limits. It is pure: state and
// time go in and a decision comes out, so it can live in memory or in a [Store]
// that processes share. A [Pacer] is the queue of calls that wait on a ledger.
// docs/pacing.md explains the rules.
package pacer
