// Sendandsave sends a PDF, waits for the signature and saves the result, with the same
// code on four vendors.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/examples/internal/fakevendor"
	"github.com/signpace/signpace/signpacetest"
)

const signer = "signer@example.com"

func sendOffer(ctx context.Context, client *signpace.Client) (*signpace.Envelope, error) {
	return client.Envelopes.Send(ctx, signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")},
		Signers: []signpace.Signer{{Email: signer, Name: "Signer One"}},
	})
}

func saveWhenSigned(ctx context.Context, client *signpace.Client, id, path string) error {
	env, err := client.Envelopes.Wait(ctx, id)
	if err != nil {
		return err
	}
	if env.Status != signpace.StatusCompleted {
		return fmt.Errorf("the offer was %s", env.Status)
	}
	return client.Envelopes.Save(ctx, env.ID, path)
}

func main() {
	for _, name := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
		fakevendor.Run(signpacetest.Config{Vendor: name}, run)
	}
}

func run(client *signpace.Client, vendor *signpacetest.Server) error {
	dir, err := os.MkdirTemp("", "signed")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	ctx := context.Background()
	env, err := sendOffer(ctx, client)
	if err != nil {
		return err
	}
	if err := vendor.Sign(env.ID, signer); err != nil { // the mock plays the signer
		return err
	}
	err = saveWhenSigned(ctx, client, env.ID, filepath.Join(dir, "signed.pdf"))
	fmt.Println(client.Profile().Name, "saved:", err == nil)
	return err
}
