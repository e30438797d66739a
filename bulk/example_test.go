package bulk_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func ExampleRun() {
	vendor, err := signpacetest.NewServer(signpacetest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer vendor.Close()
	client, _ := vendor.NewClient()
	dir, _ := os.MkdirTemp("", "bulk")
	defer func() { _ = os.RemoveAll(dir) }()

	job := bulk.Job{
		Journal: filepath.Join(dir, "offers.db"),
		Send:    signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}},
	}
	rows := func(yield func(bulk.Row, error) bool) {
		for _, email := range []string{"first@example.com", "second@example.com"} {
			if !yield(bulk.Row{Signers: []bulk.Signer{{Email: email}}}, nil) {
				return
			}
		}
	}
	for range 2 {
		summary, err := bulk.Run(context.Background(), client, job, rows)
		fmt.Println(summary.Sent, "sent,", summary.SentEarlier, "of them earlier;", len(vendor.Outbox()), "mails; error:", err)
	}
	// Output:
	// 2 sent, 0 of them earlier; 2 mails; error: <nil>
	// 2 sent, 2 of them earlier; 2 mails; error: <nil>
}
