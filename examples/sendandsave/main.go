// Sendandsave sends a PDF, waits for the signature and saves the result, with the same
// function on letssign and on Documenso.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/examples/internal/fakevendor"
	"github.com/signpace/signpace/signpacetest"
)

func getSigned(ctx context.Context, client *signpace.Client, offer signpace.File, email, path string) error {
	env, err := client.Envelopes.Send(ctx, signpace.SendParams{
		Files:   []signpace.File{offer},
		Signers: []signpace.Signer{{Email: email}},
	})
	if err != nil {
		return err
	}
	if env, err = client.Envelopes.Wait(ctx, env.ID); err != nil {
		return err
	}
	if env.Status != signpace.StatusCompleted {
		return fmt.Errorf("the offer was %s", env.Status)
	}
	return client.Envelopes.Save(ctx, env.ID, path)
}

func main() {
	for _, name := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso} {
		fakevendor.Run(signpacetest.Config{Vendor: name}, func(client *signpace.Client, vendor *signpacetest.Server) error {
			dir, err := os.MkdirTemp("", "signed")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(dir) }()
			go signWhenMailed(vendor)
			err = getSigned(context.Background(), client, signpacetest.PDF("Offer"), "signer@example.com", filepath.Join(dir, "signed.pdf"))
			fmt.Println(name, "saved:", err == nil)
			return err
		})
	}
}

// signWhenMailed plays the signer.
func signWhenMailed(vendor *signpacetest.Server) {
	for len(vendor.Outbox()) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	mail := vendor.Outbox()[0]
	if err := vendor.Sign(mail.EnvelopeID, mail.To); err != nil {
		fmt.Println(err)
	}
}
