package otelsignpace

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/signpace/signpace"
)

// call is the state of one call. It needs no lock, because a call makes one attempt at a time.
type call struct {
	*recorder
	span  trace.Span
	attrs []attribute.KeyValue // the operation and the server

	attempt      trace.Span
	attemptAttrs []attribute.KeyValue
	redirected   bool // the last response was a redirect
	redirects    int  // that the current request has followed
}

func (r *recorder) startCall(ctx context.Context, e signpace.Event) context.Context {
	_, server := serverOf(e.Origin)
	c := &call{recorder: r, attrs: append(server, operationKey.String(e.Operation))}
	ctx, c.span = r.tracer.Start(ctx, "signpace "+e.Operation, trace.WithAttributes(c.attrs...))
	return context.WithValue(ctx, callKey{r}, c)
}

// with returns the call's attributes and the given ones.
func (c *call) with(attrs ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(c.attrs, attrs)...)
}

func (c *call) finish(ctx context.Context, e signpace.Event) {
	defer c.span.End()
	// A Transport hands a 3xx response to its caller, so that is not a failure.
	handedOver := e.Route != "" && c.redirected
	if e.Err == nil || handedOver {
		c.metrics.callDuration.Record(ctx, e.Took.Seconds(), c.with())
		return
	}
	errorType := semconv.ErrorTypeKey.String(errorTypeOf(e.Err))
	c.span.SetAttributes(errorType)
	c.span.SetStatus(codes.Error, "")
	c.metrics.callDuration.Record(ctx, e.Took.Seconds(), c.with(errorType))
	if errors.Is(e.Err, signpace.ErrOutcomeUnknown) {
		c.span.SetAttributes(inDoubtKey.Bool(true))
		c.metrics.inDoubt.Add(ctx, 1, c.with())
	}
}

func (c *call) startAttempt(ctx context.Context, e signpace.Event) context.Context {
	if c.redirected {
		c.redirects++
	} else if e.Attempt == 1 {
		c.redirects = 0
	}
	method, template := c.labels.route(e.Route)
	scheme, server := serverOf(e.Origin)
	c.attemptAttrs = append([]attribute.KeyValue{semconv.HTTPRequestMethodKey.String(method), semconv.URLScheme(scheme)}, server...)
	name := method
	if method == otherMethod {
		name = "HTTP"
	}
	if !c.redirected { // after a redirect, the route is still that of the first URL
		name += " " + template
		c.attemptAttrs = append(c.attemptAttrs, semconv.URLTemplate(template))
	}
	ctx, c.attempt = c.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(c.attemptAttrs...))
	if resends := e.Attempt - 1 + c.redirects; resends > 0 {
		c.attempt.SetAttributes(semconv.HTTPRequestResendCount(resends))
	}
	return ctx
}

func (c *call) finishAttempt(ctx context.Context, e signpace.Event) {
	defer c.attempt.End()
	status := e.Reply.StatusCode
	c.redirected = status/100 == 3
	var outcome []attribute.KeyValue
	if status != 0 {
		outcome = append(outcome, semconv.HTTPResponseStatusCode(status))
	}
	if e.Err != nil && !c.redirected {
		outcome = append(outcome, semconv.ErrorTypeKey.String(attemptErrorType(e.Err)))
		c.attempt.SetStatus(codes.Error, "")
	}
	c.attempt.SetAttributes(outcome...)
	if e.Reply.Requests > 0 { // a shutdown or a lost claim can stop a write before it is sent
		c.metrics.requestDuration.Record(ctx, e.Took.Seconds(), metric.WithAttributes(slices.Concat(c.attemptAttrs, outcome)...))
	}
	for _, limit := range e.Reply.RateLimits {
		if limit.Remaining >= 0 {
			_, server := serverOf(e.Origin)
			c.metrics.remaining.Record(ctx, int64(limit.Remaining), metric.WithAttributes(append(server, c.labels.bucket(limit.Bucket))...))
		}
	}
}

func (c *call) wait(ctx context.Context, e signpace.Event, reason string) {
	attrs := []attribute.KeyValue{reasonKey.String(reason)}
	if e.Bucket != "" {
		attrs = append(attrs, c.labels.bucket(e.Bucket))
	}
	c.metrics.waitDuration.Record(ctx, e.Wait.Seconds(), c.with(attrs...))
	c.span.AddEvent("signpace.wait", trace.WithAttributes(append(attrs, waitKey.Float64(e.Wait.Seconds()))...))
}

func (c *call) retry(ctx context.Context, e signpace.Event) {
	c.metrics.retries.Add(ctx, 1, c.with(semconv.ErrorTypeKey.String(attemptErrorType(e.Err))))
	c.wait(ctx, e, "backoff")
}

func (c *call) refusal(ctx context.Context, e signpace.Event) {
	c.metrics.refusals.Add(ctx, 1, c.with(c.labels.bucket(e.Bucket), semconv.ErrorTypeKey.String(errorTypeOf(e.Err))))
}
