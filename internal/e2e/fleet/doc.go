// Package fleet tests real processes that share a real PostgreSQL or Redis, on the real clock.
// It holds only tests, which are skipped unless SIGNPACE_TEST_SERVERS is set.
package fleet
