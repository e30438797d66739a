package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// untilStopped returns a context that ends on Ctrl-C, SIGTERM or SIGHUP, or when stop is called.
func untilStopped() (ctx context.Context, stop func()) {
	ctx = context.Background()
	if !signal.Ignored(syscall.SIGHUP) { // under nohup the job must go on
		// This handler stays, because a terminal that closes may send the signal twice.
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	// A write to a closed pipe then fails, and does not end the process; see stopIfClosed.
	signal.Ignore(syscall.SIGPIPE)

	ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the process at once
	return ctx, stop
}

// stopIfClosed returns a writer that calls stop once out can't be written, as when the
// reader of a pipe has gone. A terminal is returned as it is, since closing one sends SIGHUP.
func stopIfClosed(out *os.File, stop func()) io.Writer {
	if isTerminal(out) {
		return out
	}
	return stoppingWriter{out, stop}
}

type stoppingWriter struct {
	out  io.Writer
	stop func()
}

func (w stoppingWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	if err != nil {
		w.stop()
	}
	return n, err
}
