// Firstsend sends one envelope.
package main

import (
	"context"
	"fmt"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/examples/internal/fakevendor"
	"github.com/signpace/signpace/signpacetest"
)

func sendOffer(ctx context.Context, client *signpace.Client) error {
	env, err := client.Envelopes.Send(ctx, signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")}, // or signpace.FileFromPath("offer.pdf")
		Signers: []signpace.Signer{{Email: "signer@example.com", Name: "Signer One"}},
	})
	if err != nil {
		return err
	}
	fmt.Println(env.Status, env.Recipients[0].Email)
	return nil
}

func main() {
	fakevendor.Run(signpacetest.Config{}, func(client *signpace.Client, _ *signpacetest.Server) error {
		return sendOffer(context.Background(), client)
	})
}
