package signpace_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestNextStep(t *testing.T) {
	type call = func(*testing.T) error
	key := signpace.WithIdempotencyKey("k")
	just := func(err error) call { return func(*testing.T) error { return err } }
	sending := func(a testkit.Answer, opts ...signpace.CallOption) call {
		return func(t *testing.T) error {
			_, err := testkit.Script(a).Client(t, letssign.New(), testkit.Retries(signpace.NoRetries)).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer), opts...)
			return err
		}
	}
	afterASend := func(cfg signpacetest.Config, next func(context.Context, *signpace.Client, string) error) call {
		return func(t *testing.T) error {
			client, _ := signpacetest.New(t, cfg)
			return next(t.Context(), client, testkit.Send(t, client, testkit.Offer(testkit.Signer), key).ID)
		}
	}
	sendAnother := func(opts ...signpace.CallOption) func(context.Context, *signpace.Client, string) error {
		return func(ctx context.Context, client *signpace.Client, _ string) error {
			_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.PersonNumber(1)), opts...)
			return err
		}
	}
	withSource := func(err error) call {
		return func(t *testing.T) error {
			return testkit.Read(t.Context(), testkit.Script(testkit.Success()).TokenClient(t, func(context.Context, string) (string, error) { return "", err }))
		}
	}
	posting := func(key string) call {
		return func(t *testing.T) error {
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, testkit.StubURL, nil))
			req.Header.Set("Idempotency-Key", key)
			_, err := (&http.Client{Transport: testkit.Script(testkit.Answer{Err: io.EOF}).Transport(t)}).Do(req) //nolint:bodyclose // there is no reply
			return err
		}
	}

	const giveUp, usual = 0, 15 * time.Second
	for name, tc := range map[string]struct {
		call call
		is   error         // nil for an error with no kind
		wait time.Duration // before jitter
	}{
		"a 429":                       {sending(testkit.Reply(429, "", "Retry-After: 40")), signpace.ErrRateLimited, 40 * time.Second},
		"a 429 with no time":          {sending(testkit.Reply(429, "")), signpace.ErrRateLimited, usual},
		"a 401":                       {sending(testkit.Reply(401, "", "Retry-After: 40")), signpace.ErrUnauthorized, giveUp},
		"a 404":                       {sending(testkit.Reply(404, "")), signpace.ErrNotFound, giveUp},
		"a 400":                       {sending(testkit.Reply(400, "")), signpace.ErrInvalidRequest, giveUp},
		"a 501":                       {sending(testkit.Reply(501, ""), key), nil, giveUp},
		"a redirect":                  {sending(testkit.Reply(301, "", "Location: /new"), key), nil, giveUp},
		"a bad certificate":           {sending(testkit.Answer{Err: &tls.CertificateVerificationError{Err: io.EOF}}, key), nil, giveUp},
		"a doubt with a key":          {sending(testkit.Reply(503, ""), key), signpace.ErrOutcomeUnknown, usual},
		"a doubt with no key":         {sending(testkit.Reply(503, "")), signpace.ErrOutcomeUnknown, giveUp},
		"a key in progress":           {sending(testkit.Reply(409, "", "Retry-After: 3"), key), signpace.ErrIdempotencyInProgress, 3 * time.Second},
		"a transport's doubt, keyed":  {posting("k"), signpace.ErrOutcomeUnknown, usual},
		"a transport's doubt, no key": {posting(""), signpace.ErrOutcomeUnknown, giveUp},
		"a key for other content":     {afterASend(signpacetest.Config{}, sendAnother(key)), signpace.ErrIdempotencyConflict, giveUp},
		"a spent quota":               {afterASend(signpacetest.Config{Vendor: signpacetest.Documenso, Envelopes: signpacetest.Allowance{Limit: 1}}, sendAnother()), signpace.ErrQuotaExceeded, time.Hour},
		"a revoked grant":             {withSource(assert.AnError), signpace.ErrUnauthorized, giveUp},
		"a token server that is down": {withSource(&url.Error{Op: "Post", URL: testkit.StubURL, Err: io.EOF}), signpace.ErrUnauthorized, usual},
		"a token server with a fault": {withSource(&signpace.Error{StatusCode: 503}), signpace.ErrUnauthorized, usual},
		"a refused login":             {withSource(&signpace.Error{Kind: signpace.ErrUnauthorized}), signpace.ErrUnauthorized, giveUp},
		"a changing list":             {just(&signpace.Error{Kind: signpace.ErrIncompleteList}), signpace.ErrIncompleteList, usual},
		"a bare kind":                 {just(errors.ErrUnsupported), errors.ErrUnsupported, giveUp},
		"a foreign error":             {just(assert.AnError), nil, usual},
		"a cancelled context":         {just(context.Canceled), nil, usual},
		"a deadline":                  {just(context.DeadlineExceeded), nil, usual},
		"no turn before the deadline": {afterASend(signpacetest.Config{Limit: 1}, func(ctx context.Context, client *signpace.Client, id string) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return sendAnother()(ctx, client, id)
		}), signpace.ErrRateLimited, time.Minute},
		"an early download": {afterASend(signpacetest.Config{}, func(ctx context.Context, client *signpace.Client, id string) error {
			return client.Envelopes.Download(ctx, id, io.Discard)
		}), signpace.ErrNotReady, 15 * time.Minute},
		"a key that can't be honoured": {afterASend(signpacetest.Config{}, func(ctx context.Context, client *signpace.Client, _ string) error {
			return client.Do(ctx, http.MethodPost, "/unknown", nil, nil, key)
		}), errors.ErrUnsupported, giveUp},
		"a shutdown": {afterASend(signpacetest.Config{}, func(ctx context.Context, client *signpace.Client, id string) error {
			return errors.Join(client.Shutdown(ctx), sendAnother()(ctx, client, id))
		}), signpace.ErrShuttingDown, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				err := tc.call(t)
				require.Error(t, err)
				if tc.is != nil {
					require.ErrorIs(t, err, tc.is)
				}
				for _, err := range []error{err, fmt.Errorf("job 7: %w", err)} {
					step, at := signpace.NextStep(err)
					if tc.wait == giveUp {
						assert.Equal(t, signpace.StepGiveUp, step)
						assert.Zero(t, at)
						continue
					}
					assert.Equal(t, signpace.StepRetry, step)
					assert.WithinRange(t, at, time.Now().Add(tc.wait), time.Now().Add(tc.wait*3/2))
				}
			})
		})
	}
	step, at := signpace.NextStep(nil)
	assert.Equal(t, signpace.StepDone, step)
	assert.Zero(t, at)
}
