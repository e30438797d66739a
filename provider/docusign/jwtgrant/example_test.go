package jwtgrant_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/docusign/jwtgrant"
	"github.com/signpace/signpace/signpacetest"
)

func ExampleNewClient() {
	fake, err := signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.Docusign})
	if err != nil {
		panic(err)
	}
	defer fake.Close()

	client, err := jwtgrant.NewClient(context.Background(), docusign.New(), jwtgrant.Config{
		IntegrationKey: "your-integration-key",
		UserID:         "your-user-id",
		PrivateKey:     privateKeyPEM(), // such as the bytes from os.ReadFile

		// For the real service, use docusign.ProductionAuthURL, and leave HTTPClient out.
		AuthURL:    fake.AuthURL(),
		HTTPClient: &http.Client{Transport: fake.Transport()},
	})
	if consent, ok := errors.AsType[*jwtgrant.ConsentError](err); ok {
		fmt.Println("Ask the user to visit", consent.URL)
		return
	} else if err != nil {
		panic(err)
	}
	fmt.Println(client.Profile().BaseURL)
	// Output: http://vendor.invalid/restapi/v2.1/accounts/00000000-0000-4000-8000-000000000001
}
