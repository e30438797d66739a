package otelsignpace_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/otelsignpace"
	"github.com/signpace/signpace/signpacetest"
)

func ExampleInstrument() {
	// A service would export its spans, and could leave out WithTracerProvider to use the global one.
	spans := tracetest.NewSpanRecorder()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	vendor, err := signpacetest.NewServer(signpacetest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	client, err := vendor.NewClient(otelsignpace.Instrument(otelsignpace.WithTracerProvider(traces)))
	if err != nil {
		log.Fatal(err)
	}
	defer vendor.Close()

	_, err = client.Envelopes.Send(context.Background(), signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")},
		Signers: []signpace.Signer{{Email: "ada@example.com"}},
	})
	if err != nil {
		log.Print(err)
	}
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// POST /v1/signing-requests
	// signpace Envelopes.Send
}
