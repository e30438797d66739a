// Embedded is a web app in which people sign with no invitation mail. It sends with InApp, gets
// the link when the signer clicks, and learns of the signature from the webhook.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/signpacetest"
)

func main() {
	d, err := startDemo()
	if err != nil {
		log.Fatal(err)
	}
	defer d.close()
	fmt.Println("Open", d.site.URL, "in a browser. Ctrl-C quits.")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	<-ctx.Done()
}

// demo is the app and a fake Documenso, each on a free loopback port.
type demo struct {
	site   *httptest.Server
	vendor *signpacetest.Server
}

func startDemo() (*demo, error) {
	a := &app{pdf: signpacetest.PDF("Contract"), contracts: map[string]contract{}}
	secret := rand.Text()
	webhook, err := signpace.NewWebhookHandler(documenso.New(), a.onEvent, secret)
	if err != nil {
		return nil, err
	}
	// The fake calls the handler directly. For a real vendor, add it to the app's routes.
	vendor, err := signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true, Webhook: webhook, WebhookSecret: secret})
	if err != nil {
		return nil, err
	}
	a.client, err = vendor.NewClient()
	if err != nil {
		vendor.Close()
		return nil, err
	}
	site := httptest.NewUnstartedServer(a.routes())
	a.url = "http://" + site.Listener.Addr().String()
	site.Start()
	return &demo{site: site, vendor: vendor}, nil
}

func (d *demo) close() {
	d.site.Close()
	d.vendor.Close()
}
