package signpacetest_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// In a test, use New, which closes the server, and testing/synctest, under which the
// backoff takes no time.
func ExampleServer_Inject() {
	vendor, err := signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.LetsSign})
	if err != nil {
		log.Fatal(err)
	}
	defer vendor.Close()
	client, _ := vendor.NewClient(signpace.WithRetryPolicy(signpace.RetryPolicy{MinBackoff: time.Millisecond}))

	vendor.Inject(signpacetest.Fault{LoseReply: true})
	_, err = client.Envelopes.Send(context.Background(), signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")},
		Signers: []signpace.Signer{{Email: "signer@example.com"}},
	})
	fmt.Println(vendor.Stats().Requests, "requests,", len(vendor.Outbox()), "mail, error:", err)
	// Output: 2 requests, 1 mail, error: <nil>
}
