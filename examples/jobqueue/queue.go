package main

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// newQueue creates River's tables if they are missing, and returns a client that runs worker.
func newQueue(ctx context.Context, db *sql.DB, worker *sendWorker) (*river.Client[*sql.Tx], error) {
	driver := riversqlite.New(db)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return nil, err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	if err != nil {
		return nil, err
	}

	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	jobTimeout := worker.timeout + 5*time.Second
	return river.NewClient(driver, &river.Config{
		Queues:     map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		Workers:    workers,
		JobTimeout: jobTimeout,
		// A killed process leaves its jobs marked as running. River runs them again once they
		// are this old, which by default is an hour. It checks every 30 seconds.
		RescueStuckJobsAfter: 2 * jobTimeout,
		// Without this, cancelling the context given to Start would cancel the running jobs too.
		SoftStopTimeout: shutdownTimeout,
	})
}
