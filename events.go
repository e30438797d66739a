package signpace

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"time"
)

// EventKind says what happened. Later releases may add kinds.
type EventKind string

// The kinds of [Event] that every hook and logger gets.
const (
	EventWaited     EventKind = "waited"      // an attempt was held for Wait and is now leaving
	EventRetried    EventKind = "retried"     // an attempt failed with Err, and the next follows in Wait
	EventRefused    EventKind = "refused"     // the server turned an attempt away over a short window
	EventQuotaLow   EventKind = "quota_low"   // a tenth or less of a long window's allowance is left
	EventQuotaSpent EventKind = "quota_spent" // nothing is left for Wait, or for a time not known
	EventStoreDown  EventKind = "store_down"  // the Store failed with Err, and this process now works alone
	EventStoreUp    EventKind = "store_up"    // the Store is in use again
)

// The kinds that only [WithContextHook] gets. A call is one method of a [Client], one page of
// a list, or one request to a [Transport]. An attempt is one request on the wire.
const (
	EventCallStarted     EventKind = "call_started"
	EventCallFinished    EventKind = "call_finished"
	EventAttemptStarted  EventKind = "attempt_started"
	EventAttemptFinished EventKind = "attempt_finished" // when the reply's headers arrive, or it fails
)

// Event is what hooks and loggers are told. Fields that do not apply are zero.
type Event struct {
	Kind    EventKind
	Request string // the method and the path, without the query
	Attempt int    // from 1
	Bucket  string
	Wait    time.Duration
	Err     error

	// The rest is for [WithContextHook] alone.

	Operation string // of a call, such as "Envelopes.Send"
	// Route is Request with "{id}" for each id in the path, so it suits a metric's label.
	Route  string
	Origin string // the server's scheme and host
	// Reason is why an attempt waited: "quota_spent", "paused", "budget_spent", "probing",
	// "spreading", "spacing", "sharing", "queued" or "ceiling". Later releases may add reasons.
	Reason string
	// Took and Reply describe a call or an attempt that has finished.
	Took  time.Duration
	Reply *Reply
}

// WithHook has hook called for each wait, retry and refusal, and for news of quotas and of
// the store. It runs on the goroutine of the call concerned, so it must be quick and safe for
// concurrent use. Several hooks add up.
func WithHook(hook func(Event)) Option {
	if hook == nil {
		return nil
	}
	return WithContextHook(func(ctx context.Context, e Event) context.Context {
		if !e.Kind.routine() {
			hook(Event{Kind: e.Kind, Request: e.Request, Attempt: e.Attempt, Bucket: e.Bucket, Wait: e.Wait, Err: e.Err})
		}
		return ctx
	})
}

// WithContextHook is [WithHook] for tracing and metrics. hook gets the call's context, all the
// fields of an [Event], and an event at the start and the end of each call and each attempt.
//
// hook must return ctx or a context derived from it. The one that it returns for a start is used
// for that call or attempt, up to and including its end, so it can carry a span.
func WithContextHook(hook func(ctx context.Context, e Event) context.Context) Option {
	return func(c *config) error {
		if hook != nil {
			c.observer.hooks = append(c.observer.hooks, hook)
		}
		return nil
	}
}

// WithLogger logs the events of [WithHook] to logger. Nothing is logged by default.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) error {
		c.observer.logger = logger
		return nil
	}
}

// routine reports whether k happens on every call.
func (k EventKind) routine() bool {
	return k == EventCallStarted || k == EventCallFinished || k == EventAttemptStarted || k == EventAttemptFinished
}

type observer struct {
	hooks  []func(context.Context, Event) context.Context
	logger *slog.Logger
}

func (o observer) listening() bool { return len(o.hooks) > 0 || o.logger != nil }

// observe is the layer that reports each attempt.
func (o observer) observe(next layer) layer {
	if len(o.hooks) == 0 {
		return next
	}
	return func(ctx context.Context, req request) result {
		start := time.Now()
		ctx = o.emitFor(ctx, req, Event{Kind: EventAttemptStarted})
		res := next(ctx, req)
		o.emitFor(ctx, req, Event{Kind: EventAttemptFinished, Took: time.Since(start), Reply: res.reply(), Err: res.failure()})
		return res
	}
}

// emitFor reports an event about the current attempt at req.
func (o observer) emitFor(ctx context.Context, req request, e Event) context.Context {
	if !o.listening() {
		return ctx
	}
	e.Request, e.Route, e.Origin, e.Attempt = req.name(), req.template, originOf(req.http.URL), req.attempt
	if failure, ok := errors.AsType[*Error](e.Err); ok {
		kept := *failure // a hook may keep it while the call goes on
		kept.Request, kept.Attempts = e.Request, e.Attempt
		e.Err = &kept
	}
	return o.emit(ctx, e)
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

func (o observer) storeChanged(ctx context.Context, err error) {
	e := Event{Kind: EventStoreUp}
	if err != nil {
		e = Event{Kind: EventStoreDown, Err: err}
	}
	o.emit(ctx, e)
}

func (o observer) emit(ctx context.Context, e Event) context.Context {
	for _, hook := range o.hooks {
		if derived := hook(ctx, e); derived != nil {
			ctx = derived
		}
	}
	if o.logger != nil && !e.Kind.routine() {
		o.log(ctx, e)
	}
	return ctx
}

func (o observer) log(ctx context.Context, e Event) {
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
	if e.Reason != "" {
		attrs = append(attrs, slog.String("reason", e.Reason))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	o.logger.LogAttrs(ctx, level, "signpace: "+string(e.Kind), attrs...)
}
