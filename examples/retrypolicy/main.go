// Retrypolicy sets a retry policy, watches the retries, and tells the errors apart.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/examples/internal/fakevendor"
	"github.com/signpace/signpace/signpacetest"
)

func send(ctx context.Context, client *signpace.Client, email string) {
	_, err := client.Envelopes.Send(ctx, signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")},
		Signers: []signpace.Signer{{Email: email}},
	})
	e, _ := errors.AsType[*signpace.Error](err)
	switch {
	case err == nil:
		fmt.Println("sent to", email)
	case errors.Is(err, signpace.ErrOutcomeUnknown): // first, since it can come with other kinds
		fmt.Println("in doubt; repeat it with the key", e.IdempotencyKey)
	case errors.Is(err, signpace.ErrQuotaExceeded):
		fmt.Println("the quota is spent:", e.StatusCode, e.Code)
	default:
		fmt.Println("not sent:", err)
	}
}

func main() {
	policy := signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: 3, MinBackoff: 50 * time.Millisecond})
	hook := signpace.WithHook(func(e signpace.Event) {
		if e.Kind == signpace.EventRetried {
			fmt.Println("attempt", e.Attempt, "failed, retrying")
		}
	})
	onePerMonth := signpacetest.Config{Envelopes: signpacetest.Allowance{Limit: 1}}
	fakevendor.Run(onePerMonth, func(client *signpace.Client, vendor *signpacetest.Server) error {
		vendor.Inject(signpacetest.Fault{StatusCode: http.StatusServiceUnavailable, Times: 2})
		send(context.Background(), client, "first@example.com")
		send(context.Background(), client, "second@example.com")
		return nil
	}, policy, hook)
}
