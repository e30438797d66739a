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
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestNextStep(t *testing.T) {
	type call = func(*testing.T) error
	key := signpace.WithIdempotencyKey("k")
	just := func(err error) call { return func(*testing.T) error { return err } }
	sending := func(a answer, opts ...signpace.CallOption) call {
		return func(t *testing.T) error {
			_, err := script(a).client(t, letssign.New(), retries(signpace.NoRetries)).Envelopes.Send(t.Context(), offer(signer), opts...)
			return err
		}
	}
	afterASend := func(cfg signpacetest.Config, next func(context.Context, *signpace.Client, string) error) call {
		return func(t *testing.T) error {
			client, _ := signpacetest.New(t, cfg)
			return next(t.Context(), client, send(t, client, offer(signer), key).ID)
		}
	}
	sendAnother := func(opts ...signpace.CallOption) func(context.Context, *signpace.Client, string) error {
		return func(ctx context.Context, client *signpace.Client, _ string) error {
			_, err := client.Envelopes.Send(ctx, offer(personNumber(1)), opts...)
			return err
		}
	}
	withSource := func(err error) call {
		return func(t *testing.T) error {
			return read(t.Context(), script(success()).tokenClient(t, func(context.Context, string) (string, error) { return "", err }))
		}
	}
	posting := func(key string) call {
		return func(t *testing.T) error {
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, stubURL, nil))
			req.Header.Set("Idempotency-Key", key)
			_, err := (&http.Client{Transport: script(answer{err: io.EOF}).transport(t)}).Do(req) //nolint:bodyclose // there is no reply
			return err
		}
	}

	const giveUp, usual = 0, 15 * sec
	for name, tc := range map[string]struct {
		call call
		is   error         // nil for an error with no kind
		wait time.Duration // before jitter
	}{
		"a 429":                       {sending(reply(429, "", "Retry-After: 40")), signpace.ErrRateLimited, 40 * sec},
		"a 429 with no time":          {sending(reply(429, "")), signpace.ErrRateLimited, usual},
		"a 401":                       {sending(reply(401, "", "Retry-After: 40")), signpace.ErrUnauthorized, giveUp},
		"a 404":                       {sending(reply(404, "")), signpace.ErrNotFound, giveUp},
		"a 400":                       {sending(reply(400, "")), signpace.ErrInvalidRequest, giveUp},
		"a 501":                       {sending(reply(501, ""), key), nil, giveUp},
		"a redirect":                  {sending(reply(301, "", "Location: /new"), key), nil, giveUp},
		"a bad certificate":           {sending(answer{err: &tls.CertificateVerificationError{Err: io.EOF}}, key), nil, giveUp},
		"a doubt with a key":          {sending(reply(503, ""), key), signpace.ErrOutcomeUnknown, usual},
		"a doubt with no key":         {sending(reply(503, "")), signpace.ErrOutcomeUnknown, giveUp},
		"a key in progress":           {sending(reply(409, "", "Retry-After: 3"), key), signpace.ErrIdempotencyInProgress, 3 * sec},
		"a transport's doubt, keyed":  {posting("k"), signpace.ErrOutcomeUnknown, usual},
		"a transport's doubt, no key": {posting(""), signpace.ErrOutcomeUnknown, giveUp},
		"a key for other content":     {afterASend(signpacetest.Config{}, sendAnother(key)), signpace.ErrIdempotencyConflict, giveUp},
		"a spent quota":               {afterASend(signpacetest.Config{Vendor: signpacetest.Documenso, Envelopes: signpacetest.Allowance{Limit: 1}}, sendAnother()), signpace.ErrQuotaExceeded, time.Hour},
		"a revoked grant":             {withSource(assert.AnError), signpace.ErrUnauthorized, giveUp},
		"a token server that is down": {withSource(&url.Error{Op: "Post", URL: stubURL, Err: io.EOF}), signpace.ErrUnauthorized, usual},
		"a token server with a fault": {withSource(&signpace.Error{StatusCode: 503}), signpace.ErrUnauthorized, usual},
		"a refused login":             {withSource(&signpace.Error{Kind: signpace.ErrUnauthorized}), signpace.ErrUnauthorized, giveUp},
		"a changing list":             {just(&signpace.Error{Kind: signpace.ErrIncompleteList}), signpace.ErrIncompleteList, usual},
		"a bare kind":                 {just(errors.ErrUnsupported), errors.ErrUnsupported, giveUp},
		"a foreign error":             {just(assert.AnError), nil, usual},
		"a cancelled context":         {just(context.Canceled), nil, usual},
		"a deadline":                  {just(context.DeadlineExceeded), nil, usual},
		"no turn before the deadline": {afterASend(signpacetest.Config{Limit: 1}, func(ctx context.Context, client *signpace.Client, id string) error {
			ctx, cancel := context.WithTimeout(ctx, sec)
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
		}), signpace.ErrShuttingDown, sec},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T) {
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
