// Package conformance tests every provider in package vendors against each of its mocks.
// It holds only tests.
//
// The suite finds a provider's operations by its optional interfaces, so a new vendor
// needs no change here. A new operation needs an entry in operations_test.go.
package conformance
