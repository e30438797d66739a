package signpace_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// must keeps these examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func anOffer() signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Email: "signer@example.com"}}}
}

func Example() {
	// A fake vendor. For the real one, leave out WithBaseURL and use your own key.
	vendor := must(signpacetest.NewServer(signpacetest.Config{Loopback: true}))
	defer vendor.Close()

	client := must(signpace.New(letssign.New(), signpacetest.APIKey, signpace.WithBaseURL(vendor.BaseURL())))
	env := must(client.Envelopes.Send(context.Background(), signpace.SendParams{
		Files:   []signpace.File{signpace.FileFromPath("examples/bulk/offer.pdf")},
		Signers: []signpace.Signer{{Email: "signer@example.com", Name: "Signer One"}},
	}))
	fmt.Println(env.Title, "is", env.Status)
	// Output: offer.pdf is pending
}

func ExampleWithIdempotencyKey() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{}))
	defer vendor.Close()

	for range 2 { // the second time might be after a crash
		client := must(vendor.NewClient())
		must(client.Envelopes.Send(context.Background(), anOffer(), signpace.WithIdempotencyKey("offer-1042")))
	}
	fmt.Println(len(vendor.Outbox()), "mail")
	// Output: 1 mail
}

func ExampleWithRetryPolicy() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{}))
	defer vendor.Close()
	vendor.Inject(signpacetest.Fault{StatusCode: http.StatusServiceUnavailable, Times: 2})

	client := must(vendor.NewClient(
		signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: 3, MinBackoff: 10 * time.Millisecond}),
		signpace.WithHook(func(e signpace.Event) { fmt.Println(e.Kind, "after attempt", e.Attempt) }),
	))
	fmt.Println(must(client.Envelopes.Send(context.Background(), anOffer())).Status)
	// Output:
	// retried after attempt 1
	// retried after attempt 2
	// pending
}

func ExampleError() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.DailyQuota}))
	defer vendor.Close()
	vendor.Inject(signpacetest.Fault{StatusCode: 429, Code: "daily-quota-exceeded", RetryAfter: 5 * time.Hour})

	err := must(vendor.NewClient()).Do(context.Background(), http.MethodGet, "/v1/envelopes", nil, nil)
	if e, ok := errors.AsType[*signpace.Error](err); ok && errors.Is(err, signpace.ErrQuotaExceeded) {
		fmt.Println("come back in", time.Until(e.RetryAt).Round(time.Hour))
	}
	// Output: come back in 5h0m0s
}

func ExampleClient_Do() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.Documenso}))
	defer vendor.Close()

	var page struct{ Count int }
	var reply signpace.Reply
	err := must(vendor.NewClient()).Do(context.Background(), http.MethodGet, "/envelope?status=DRAFT", nil, &page, signpace.WithReply(&reply))
	fmt.Println(page.Count, "drafts,", reply.RateLimits[0].Remaining, "calls left, error:", err)
	// Output: 0 drafts, 999 calls left, error: <nil>
}

func ExampleUrgent() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{}))
	defer vendor.Close()
	client := must(vendor.NewClient())
	vendor.Spend(55) // what is left is the reserve, which other calls would spread out

	for range 3 {
		must(client.Envelopes.Send(signpace.Urgent(context.Background()), anOffer()))
	}
	limit := client.RateLimits()[0]
	fmt.Println(limit.Remaining, "of", limit.Limit, "left")
	// Output: 2 of 60 left
}

func ExampleEnvelopeService_Wait() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{}))
	defer vendor.Close()
	ctx, client := context.Background(), must(vendor.NewClient())

	env := must(client.Envelopes.Send(ctx, anOffer()))
	_ = vendor.Sign(env.ID, "signer@example.com")

	if env = must(client.Envelopes.Wait(ctx, env.ID)); env.Status == signpace.StatusCompleted {
		var pdf strings.Builder // or Save, for a file
		err := client.Envelopes.Download(ctx, env.ID, &pdf)
		fmt.Println(pdf.String()[:5], err)
	}
	// Output: %PDF- <nil>
}

func ExampleEnvelopeService_List() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.Documenso}))
	defer vendor.Close()
	ctx, client := context.Background(), must(vendor.NewClient())
	must(client.Envelopes.Send(ctx, anOffer()))

	for env, err := range client.Envelopes.List(ctx, signpace.ListParams{Status: signpace.StatusPending}) {
		if err == nil {
			err = client.Envelopes.Remind(ctx, env.ID)
		}
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println("reminded", env.Recipients[0].Email)
	}
	// Output: reminded signer@example.com
}

func ExampleTemplateService_Send() {
	vendor := must(signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.Documenso}))
	defer vendor.Close()
	id := vendor.AddTemplate(signpacetest.Template{Title: "Offer", Slots: []string{"Employee"}, Labels: []string{"Salary"}})

	env := must(must(vendor.NewClient()).Templates.Send(context.Background(), signpace.TemplateSendParams{
		TemplateID: id,
		Recipients: []signpace.TemplateRecipient{{Slot: "Employee", Email: "signer@example.com"}},
		Values:     map[string]string{"Salary": "52,000"},
	}))
	fmt.Println(env.Status, env.Recipients[0].Email)
	// Output: pending signer@example.com
}

func ExampleNewWebhookHandler() {
	handler := must(signpace.NewWebhookHandler(letssign.New(), func(_ context.Context, event *signpace.WebhookEvent) error {
		if event.Type == signpace.WebhookCompleted {
			fmt.Println("ready to download")
		}
		return nil
	}, "webhook-secret"))

	// In a program: http.Handle("POST /webhooks", handler)
	vendor := must(signpacetest.NewServer(signpacetest.Config{Webhook: handler, WebhookSecret: "webhook-secret"}))
	defer vendor.Close()
	env := must(must(vendor.NewClient()).Envelopes.Send(context.Background(), anOffer()))
	_ = vendor.Sign(env.ID, "signer@example.com")
	// Output: ready to download
}

func ExampleNewTransport() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("RateLimit", "limit=100, remaining=99, reset=60")
	}))
	defer api.Close()

	transport := must(signpace.NewTransport(http.DefaultTransport))
	client := &http.Client{Transport: transport} // no Timeout: it would count the wait for the budget
	resp, err := client.Do(must(http.NewRequestWithContext(context.Background(), http.MethodGet, api.URL, nil)))
	if err == nil {
		defer func() { _ = resp.Body.Close() }()
		fmt.Println(resp.Status, "with", transport.RateLimits()[0].Remaining, "calls left")
	}
	// Output: 200 OK with 99 calls left
}

// acme is a provider for a vendor that signpace does not know.
type acme struct{}

var _ signpace.EnvelopeGetter = acme{}

func (acme) Profile() (signpace.Profile, error) {
	return signpace.Profile{Name: "acme", AuthHeader: "X-Api-Key", Limit: 100, Window: time.Minute}, nil
}

func (acme) Classify(_ *http.Response, body []byte) signpace.Verdict {
	return signpace.Verdict{Message: string(body)}
}

func (acme) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	var document struct{ ID, Name string }
	if err := call.Do(ctx, signpace.Request{Path: "/documents/" + url.PathEscape(id)}, &document); err != nil {
		return nil, err
	}
	return &signpace.Envelope{ID: document.ID, Title: document.Name, Status: signpace.StatusUnknown}, nil
}

func ExampleProvider() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"id": "d1", "name": "Offer"}`)
	}))
	defer api.Close()

	ctx, client := context.Background(), must(signpace.New(acme{}, "api-key", signpace.WithBaseURL(api.URL)))
	fmt.Println(must(client.Envelopes.Get(ctx, "d1")).Title)
	fmt.Println(client.Envelopes.Cancel(ctx, "d1"))
	// Output:
	// Offer
	// signpace: unsupported operation: acme is not known to offer Envelopes.Cancel
}
