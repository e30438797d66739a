package signpace_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// fakeVendor stands in for a real one in these examples.
func fakeVendor(name signpacetest.Vendor) (*signpace.Client, *signpacetest.Server) {
	vendor, err := signpacetest.NewServer(signpacetest.Config{Vendor: name})
	if err != nil {
		log.Fatal(err)
	}
	client, err := vendor.NewClient()
	if err != nil {
		log.Fatal(err)
	}
	return client, vendor
}

func Example() {
	client, err := signpace.New(letssign.New(), os.Getenv("SIGNPACE_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	env, err := client.Envelopes.Send(context.Background(), signpace.SendParams{
		Files:   []signpace.File{signpace.FileFromPath("offer.pdf")},
		Signers: []signpace.Signer{{Email: "signer@example.com", Name: "Signer One"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(env.ID)
}

func ExampleWithIdempotencyKey() {
	client, vendor := fakeVendor(signpacetest.Documenso)
	defer vendor.Close()

	params := signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Email: "signer@example.com"}}}
	for range 2 { // the second time might be after a crash
		if _, err := client.Envelopes.Send(context.Background(), params, signpace.WithIdempotencyKey("offer-1042")); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println(len(vendor.Outbox()), "mail")
	// Output: 1 mail
}

func ExampleClient_Do() {
	client, vendor := fakeVendor(signpacetest.Documenso)
	defer vendor.Close()

	var page struct{ Count int }
	var reply signpace.Reply
	err := client.Do(context.Background(), http.MethodGet, "/envelope?status=DRAFT", nil, &page, signpace.WithReply(&reply))
	fmt.Println(page.Count, reply.RateLimits[0].Remaining, err)
	// Output: 0 999 <nil>
}

func ExampleError() {
	client, vendor := fakeVendor(signpacetest.DailyQuota)
	defer vendor.Close()
	vendor.Inject(signpacetest.Fault{StatusCode: 429, Code: "daily-quota-exceeded", RetryAfter: 5 * time.Hour})

	err := client.Do(context.Background(), http.MethodGet, "/v1/envelopes", nil, nil)
	if e, ok := errors.AsType[*signpace.Error](err); ok && errors.Is(err, signpace.ErrQuotaExceeded) {
		fmt.Println("come back in", time.Until(e.RetryAt).Round(time.Hour))
	}
	// Output: come back in 5h0m0s
}

func ExampleTemplateService_Send() {
	client, vendor := fakeVendor(signpacetest.Documenso)
	defer vendor.Close()
	id := vendor.AddTemplate(signpacetest.Template{Title: "Offer", Slots: []string{"Employee"}, Labels: []string{"Salary"}})

	_, err := client.Templates.Send(context.Background(), signpace.TemplateSendParams{
		TemplateID: id,
		Recipients: []signpace.TemplateRecipient{{Slot: "Employee", Email: "signer@example.com"}},
		Values:     map[string]string{"Salary": "52,000"},
	})
	if err != nil {
		fmt.Println(err)
	}
	for env, err := range client.Envelopes.List(context.Background(), signpace.ListParams{Status: signpace.StatusPending}) {
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(env.Title, env.Recipients[0].Email)
	}
	// Output: Offer signer@example.com
}

func ExampleNewTransport() {
	transport, err := signpace.NewTransport(http.DefaultTransport)
	if err != nil {
		log.Fatal(err)
	}
	// No Timeout on this client: it would count the time spent waiting for the budget.
	client := &http.Client{Transport: transport}
	client.CloseIdleConnections()
}

func ExampleNewWebhookHandler() {
	handler, err := signpace.NewWebhookHandler(documenso.New(), func(_ context.Context, event *signpace.WebhookEvent) error {
		if event.Type == signpace.WebhookCompleted {
			fmt.Println("ready to download:", event.EnvelopeID)
		}
		return nil
	}, os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /webhooks/documenso", handler)
}
