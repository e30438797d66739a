// Package mockserver is the engine of the fake vendors. It provides what they all need: accounts,
// envelopes, mail, signing links, limiters, faults and webhooks, behind a plain http.Handler.
// It names no vendor. It also shares no logic with the client, so that a mistake on one side
// shows on the other. Package signpacetest offers it to users and documents its settings.
//
// # Writing a vendor
//
// Each vendor is a package in a folder below this one, and exports functions that return a [Model].
// The Model creates one [Vendor] for each [Account]. A Vendor embeds its Account, lists its
// [Routes], and turns each [Request] into a [Reply]. It stores what all vendors have in common in
// [Envelope], [Recipient] and [Field], and keeps anything else in its own struct.
//
// # Locking
//
// One lock guards a server and all its accounts, and vendor code always runs with it held.
// The exported methods therefore fall into two groups:
//
//   - Tests drive the mock with methods such as [Server.Sign], [Server.Inject], [Server.Outbox] and
//     [Account.Key]. These take the lock, so vendor code that called one would deadlock.
//   - Vendors use the exported fields and methods such as [Account.Store], [Account.PublishEvent]
//     and [Server.After]. These expect the lock to be held, so tests must not use them.
package mockserver
