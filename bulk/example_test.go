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

func ExampleTrack() {
	ctx := context.Background()
	vendor, err := signpacetest.NewServer(signpacetest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer vendor.Close()
	client, _ := vendor.NewClient()
	dir, _ := os.MkdirTemp("", "bulk")
	defer func() { _ = os.RemoveAll(dir) }()

	// Send to two people, of whom Ann signs.
	job := bulk.Job{
		Journal: filepath.Join(dir, "offers.db"),
		Send:    signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}},
		Workers: 1,
	}
	_, _ = bulk.Run(ctx, client, job, func(yield func(bulk.Row, error) bool) {
		if yield(bulk.Row{Line: 1, Signers: []bulk.Signer{{Email: "ann@example.com"}}}, nil) {
			yield(bulk.Row{Line: 2, Signers: []bulk.Signer{{Email: "bob@example.com"}}}, nil)
		}
	})
	_ = vendor.Sign(vendor.Outbox()[0].EnvelopeID, "ann@example.com")

	tracker, err := bulk.Track(client, bulk.TrackParams{Journal: job.Journal})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = tracker.Close() }()

	err = tracker.Refresh(ctx)
	for _, row := range tracker.Rows {
		fmt.Printf("%s: %s\n", row, row.State.Label())
	}
	fmt.Println("error:", err)
	reminders, err := tracker.Remind(ctx, bulk.RemindParams{})
	fmt.Println(reminders.Sent, "reminded; error:", err)
	files, err := tracker.Download(ctx, bulk.DownloadParams{Folder: filepath.Join(dir, "signed")})
	fmt.Println(files.Saved, "saved; error:", err)
	// Output:
	// line 1 (ann@example.com): completed
	// line 2 (bob@example.com): waiting
	// error: <nil>
	// 1 reminded; error: <nil>
	// 1 saved; error: <nil>
}
