// Batch sends more envelopes than the limit allows at once, from eight workers that
// share one client. Package bulk does the same with a journal.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/examples/internal/fakevendor"
	"github.com/signpace/signpace/signpacetest"
)

func sendAll(ctx context.Context, client *signpace.Client, offer signpace.File, emails []string) error {
	errs := make([]error, len(emails))
	queue := make(chan int)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for i := range queue {
				// With a key of our own, running the batch again mails nobody twice either.
				_, errs[i] = client.Envelopes.Send(ctx, signpace.SendParams{
					Files:   []signpace.File{offer},
					Signers: []signpace.Signer{{Email: emails[i]}},
				}, signpace.WithIdempotencyKey("spring-offer-"+emails[i]))
			}
		})
	}
	for i := range emails {
		queue <- i
	}
	close(queue)
	workers.Wait()
	return errors.Join(errs...)
}

func main() {
	var emails []string
	for i := range 140 {
		emails = append(emails, fmt.Sprintf("signer%d@example.com", i))
	}
	// 60 a second, not a minute, so that the example ends soon.
	fakevendor.Run(signpacetest.Config{Window: time.Second}, func(client *signpace.Client, vendor *signpacetest.Server) error {
		err := sendAll(context.Background(), client, signpacetest.PDF("Offer"), emails)
		fmt.Println(len(vendor.Outbox()), "mailed,", vendor.Stats().Refused, "refused")
		return err
	})
}
