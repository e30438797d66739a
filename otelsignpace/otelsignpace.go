// Package otelsignpace reports the calls of a [signpace.Client] or a [signpace.Transport] to
// OpenTelemetry:
//
//	client, err := signpace.New(provider, apiKey, otelsignpace.Instrument())
//
// Each call gets a span, with an event for each wait. Each attempt gets a child span that follows
// the HTTP client conventions. docs/recipes.md lists the spans and the metrics.
//
// Bodies, queries, credentials and error texts are never recorded, and no trace header is sent to
// the server. A path is recorded as a template, with "{id}" for each segment that is not a version
// or lower-case words. In Client.Do and a Transport, an id that consists of lower-case words, as in
// /users/alice, looks like part of the route and is recorded.
package otelsignpace

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/signpace/signpace"
)

const scope = "github.com/signpace/signpace/otelsignpace"

// An Option configures [Instrument].
type Option func(*config)

type config struct {
	traces  trace.TracerProvider
	metrics metric.MeterProvider
}

// WithTracerProvider sends spans to provider. The default, also for nil, is the global one.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(c *config) { c.traces = provider }
}

// WithMeterProvider sends metrics to provider. The default, also for nil, is the global one.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.metrics = provider }
}

// Instrument returns an option for [signpace.New] or [signpace.NewTransport] that records spans
// and metrics. Several clients may share it, and the clients for tenants inherit it.
//
// If a metric can't be created, the error goes to [otel.Handle] and the rest are still recorded.
func Instrument(opts ...Option) signpace.Option {
	var cfg config
	for _, opt := range opts {
		if opt != nil {
			opt(&cfg)
		}
	}
	if cfg.traces == nil {
		cfg.traces = otel.GetTracerProvider()
	}
	if cfg.metrics == nil {
		cfg.metrics = otel.GetMeterProvider()
	}
	r := &recorder{
		tracer:  cfg.traces.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		metrics: newMetrics(cfg.metrics.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))),
		labels:  newLabels(),
	}
	return signpace.WithContextHook(r.hook)
}

// recorder turns events into spans and metrics. It does not change once it is made.
type recorder struct {
	tracer  trace.Tracer
	metrics metrics
	labels  labels
}

// callKey holds the recorder, so that two recorders on one client keep their spans apart.
type callKey struct{ *recorder }

func (r *recorder) hook(ctx context.Context, e signpace.Event) context.Context {
	switch e.Kind {
	case signpace.EventCallStarted:
		return r.startCall(ctx, e)
	case signpace.EventStoreDown:
		r.metrics.storeOutages.Add(ctx, 1)
		return ctx
	}
	c, ok := ctx.Value(callKey{r}).(*call)
	if !ok {
		return ctx
	}
	switch e.Kind {
	case signpace.EventAttemptStarted:
		return c.startAttempt(ctx, e)
	case signpace.EventAttemptFinished:
		c.finishAttempt(ctx, e)
	case signpace.EventWaited:
		c.wait(ctx, e, e.Reason)
	case signpace.EventRetried:
		c.retry(ctx, e)
	case signpace.EventRefused, signpace.EventQuotaSpent:
		if e.Err != nil { // a success can use up a quota too
			c.refusal(ctx, e)
		}
	case signpace.EventCallFinished:
		c.finish(ctx, e)
	}
	return ctx
}
