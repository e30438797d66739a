// Package live runs a short suite against the mocks, or against the real server that the
// environment names. It holds only tests. See docs/testing.md for the variables.
package live
