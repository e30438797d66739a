// Package testredis gives tests a Redis: miniredis, or the server that
// SIGNPACE_TEST_REDIS names.
package testredis

import (
	"os"
	"testing"

	"github.com/alicebob/miniredis/v2"
)

// URL returns a server that lasts as long as the test. A real one may hold other
// tests' values.
func URL(tb testing.TB) string {
	tb.Helper()
	if url := os.Getenv("SIGNPACE_TEST_REDIS"); url != "" {
		return url
	}
	return "redis://" + miniredis.RunT(tb).Addr()
}
