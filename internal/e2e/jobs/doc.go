// Package jobs tests long runs of calls: batches, job queues, many tenants and the soak.
// It holds only tests.
package jobs
