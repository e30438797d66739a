// Package pacer is the queue of calls that wait on a [ledger.Ledger]. The ledger is in
// memory, or in a [Store] that several processes share.
package pacer
