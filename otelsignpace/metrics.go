package otelsignpace

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

type metrics struct {
	requestDuration, callDuration, waitDuration metric.Float64Histogram
	remaining                                   metric.Int64Gauge
	refusals, retries, inDoubt, storeOutages    metric.Int64Counter
}

func newMetrics(meter metric.Meter) metrics {
	seconds := func(name, description string, bounds []float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		return orElse[metric.Float64Histogram](h, err, noop.Float64Histogram{})
	}
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		return orElse[metric.Int64Counter](c, err, noop.Int64Counter{})
	}
	remaining, err := meter.Int64Gauge("signpace.budget.remaining", metric.WithUnit("{request}"),
		metric.WithDescription("What is left of a rate limit, according to the last response."))

	// The HTTP conventions give the bounds for requests. A wait for the budget can take minutes.
	requestBounds := []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}
	waitBounds := []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900}
	return metrics{
		requestDuration: seconds("http.client.request.duration", "Duration of HTTP client requests.", requestBounds),
		callDuration:    seconds("signpace.call.duration", "Duration of calls, with their waits and retries.", waitBounds),
		waitDuration:    seconds("signpace.wait.duration", "Time that a request waited for the budget or before a retry.", waitBounds),
		remaining:       orElse[metric.Int64Gauge](remaining, err, noop.Int64Gauge{}),
		refusals:        counter("signpace.refusals", "{request}", "Requests that the server refused over a rate limit or a quota."),
		retries:         counter("signpace.retries", "{retry}", "Failed attempts for which a retry was scheduled."),
		inDoubt:         counter("signpace.calls.in_doubt", "{call}", "Sends and other writes that ended with an unknown outcome."),
		storeOutages:    counter("signpace.store.outages", "{outage}", "Times that the store failed and the process went on alone."),
	}
}

// orElse reports err, and returns fallback if the meter gave no instrument.
func orElse[T comparable](instrument T, err error, fallback T) T {
	if err != nil {
		otel.Handle(err)
	}
	var none T
	if instrument == none {
		return fallback
	}
	return instrument
}
