// Package stores tests clients that keep their ledgers and claims in a store, also while it fails.
// It holds only tests. The files in testdata are what releases have stored: never change one.
package stores
