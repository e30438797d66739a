package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/signpace/signpace"
)

func newAdaptiveSender(s *modelServer, _ signpace.Store) (sender, error) {
	return adaptiveThrough(s), nil
}

// adaptiveThrough is the adaptive retry mode of aws-sdk-go-v2 with its defaults, run
// by the SDK's own retry middleware. The SDK does not read Retry-After.
func adaptiveThrough(transport http.RoundTripper) sender {
	send := sendThrough(transport)
	retrier := retry.NewAttemptMiddleware(retry.NewAdaptiveMode(), func(r any) any { return r })
	return func(ctx context.Context, r request) error {
		attempt := func(context.Context, middleware.FinalizeInput) (middleware.FinalizeOutput, middleware.Metadata, error) {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, asThrottle(send(ctx, r))
		}
		_, _, err := retrier.HandleFinalize(tickingContext{ctx}, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(attempt))
		return err
	}
}

// asThrottle turns a refusal into an error that the SDK counts as throttling.
// Every 403 and 503 in the benchmark is a throttle.
func asThrottle(err error) error {
	status, _ := errors.AsType[statusError](err)
	refused := status == http.StatusTooManyRequests || status == http.StatusForbidden || status == http.StatusServiceUnavailable
	if refused || errors.Is(err, errThrottled) {
		return &smithy.GenericAPIError{Code: "ThrottlingException", Message: err.Error()}
	}
	return err
}

// tickingContext lets a microsecond pass whenever the SDK waits. The SDK's wait for a
// token can round down to zero, and it then loops until the clock moves, which a virtual
// clock would never do.
type tickingContext struct{ context.Context }

func (c tickingContext) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return c.Context.Done()
}
