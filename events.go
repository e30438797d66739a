package signpace

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// EventKind says what happened. Later releases may add kinds.
type EventKind string

// The kinds of [Event].
const (
	EventWaited     EventKind = "waited"      // an attempt was held for Wait and is now leaving
	EventRetried    EventKind = "retried"     // an attempt failed with Err, and the next follows in Wait
	EventRefused    EventKind = "refused"     // the server turned an attempt away over a short window
	EventQuotaLow   EventKind = "quota_low"   // a tenth or less of a long window's allowance is left
	EventQuotaSpent EventKind = "quota_spent" // nothing is left for Wait, or for a time not known
	EventStoreDown  EventKind = "store_down"  // the Store failed with Err, and pacing is now local
	EventStoreUp    EventKind = "store_up"    // the Store is in use again
)

// Event is what [WithHook] and [WithLogger] report. Fields that do not apply are zero.
type Event struct {
	Kind    EventKind
	Request string // the method and the path, without the query
	Attempt int    // from 1
	Bucket  string
	Wait    time.Duration
	Err     error
}

type observer struct {
	hook   func(Event)
	logger *slog.Logger
}

// emitFor reports an event about the current attempt at req.
func (o observer) emitFor(ctx context.Context, req request, e Event) {
	if o.hook == nil && o.logger == nil {
		return
	}
	e.Request, e.Attempt = req.name(), req.attempt
	if failure, ok := errors.AsType[*Error](e.Err); ok {
		kept := *failure // a hook may keep it while the call goes on
		kept.Request, kept.Attempts = e.Request, e.Attempt
		e.Err = &kept
	}
	o.emit(ctx, e)
}

func (o observer) storeChanged(ctx context.Context, err error) {
	e := Event{Kind: EventStoreUp}
	if err != nil {
		e = Event{Kind: EventStoreDown, Err: err}
	}
	o.emit(ctx, e)
}

func (o observer) emit(ctx context.Context, e Event) {
	if o.hook != nil {
		o.hook(e)
	}
	if o.logger == nil {
		return
	}
	level := slog.LevelWarn
	switch e.Kind {
	case EventWaited:
		level = slog.LevelDebug
	case EventRetried, EventStoreUp:
		level = slog.LevelInfo
	}
	var attrs []slog.Attr
	if e.Request != "" {
		attrs = append(attrs, slog.String("request", e.Request), slog.Int("attempt", e.Attempt))
	}
	if e.Bucket != "" {
		attrs = append(attrs, slog.String("bucket", e.Bucket))
	}
	if e.Wait > 0 {
		attrs = append(attrs, slog.Duration("wait", e.Wait))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	o.logger.LogAttrs(ctx, level, "signpace: "+string(e.Kind), attrs...)
}
