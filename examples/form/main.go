// Form sends a short form, and reads back what the signer entered.
package main

import (
	"context"
	"fmt"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/examples/internal/fakevendor"
	"github.com/signpace/signpace/signpacetest"
)

const employee = "employee@example.com"

func sendForm(ctx context.Context, client *signpace.Client) (*signpace.Envelope, error) {
	return client.Envelopes.Send(ctx, signpace.SendParams{
		Files: []signpace.File{signpacetest.PDF("Offer")}, // or signpace.FileFromPath("offer.pdf")
		Signers: []signpace.Signer{{Email: employee, Fields: []signpace.Field{
			{Type: signpace.FieldText, Label: "Salary", Value: "85,000", ReadOnly: true, Page: 1, X: 10, Y: 20, Width: 30, Height: 3},
			{Type: signpace.FieldText, Label: "City", Value: "Bern", Page: 1, X: 10, Y: 30, Width: 30, Height: 3},
			{Type: signpace.FieldRadio, Label: "Plan", Options: []string{"Basic", "Plus"}, Page: 1, X: 10, Y: 40, Width: 30, Height: 6},
			{Type: signpace.FieldSignature, Page: 1, X: 10, Y: 80, Width: 30, Height: 5},
		}}},
	})
}

func run(client *signpace.Client, vendor *signpacetest.Server) error {
	ctx := context.Background()
	env, err := sendForm(ctx, client)
	if err != nil {
		return err
	}

	// The fake vendor plays the employee.
	err = vendor.SignWith(env.ID, employee, map[string]string{"City": "Basel", "Plan": "Plus"})
	if err != nil {
		return err
	}

	values, err := client.Envelopes.Values(ctx, env.ID)
	if err != nil {
		return err
	}
	for _, v := range values {
		fmt.Printf("%s: %s (changed: %t)\n", v.Label, v.Value, v.Changed)
	}
	return nil
}

func main() { fakevendor.Run(signpacetest.Config{Vendor: signpacetest.Documenso}, run) }
