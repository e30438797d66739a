package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // or any other driver

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
	"github.com/signpace/signpace/sqlstore"
)

func ExampleNewSQLite() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(dir) }()
	vendor, _ := signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.DropboxSign})
	defer vendor.Close()

	for range 2 { // runs of a program
		db, _ := sql.Open("sqlite", filepath.Join(dir, "app.db"))
		store := sqlstore.NewSQLite(db)
		err := store.CreateTable(ctx)
		if err != nil {
			log.Print(err)
			return
		}
		client, _ := vendor.NewClient(signpace.WithStore(store))
		_, err = client.Envelopes.Send(ctx, signpace.SendParams{
			Files:   []signpace.File{signpacetest.PDF("Offer")},
			Signers: []signpace.Signer{{Email: "ada@example.com"}},
		}, signpace.WithIdempotencyKey("offer-7"))
		fmt.Println("error:", err, "mails so far:", len(vendor.Outbox())) // 1, both times
		_ = db.Close()
	}
}
