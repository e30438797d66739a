package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	letssignmock "github.com/signpace/signpace/internal/mockserver/letssign"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/provider/letssign"
)

const (
	demoKey     = "demo-key"
	demoWindow  = 2 * time.Second
	demoWorkers = 8
	lostReplies = 2
)

// demo is one batch, to be sent by each client to a mock of its own.
type demo struct {
	pdf              []byte
	limit, envelopes int
	progress         *progress
	// serve makes a mock reachable. A test uses no socket, so that it can run in virtual time.
	serve func(context.Context, *mockserver.Server) (demoServer, error)
}

// demoServer is how the clients reach a mock.
type demoServer struct {
	url       string
	transport http.RoundTripper // nil for each client's default
	stop      func()
}

func newDemo(out io.Writer) *demo {
	return &demo{
		pdf: samplepdf.New("Offer of employment", "", "Please sign below."), limit: 20, envelopes: 65, progress: newProgress(out),
		serve: func(ctx context.Context, mock *mockserver.Server) (demoServer, error) {
			url, stop, err := serveOnLoopback(ctx, mock, 0)
			return demoServer{url: url, stop: stop}, err
		},
	}
}

// sender sends the PDF to one address.
type sender func(ctx context.Context, email string) error

func newDemoCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Send one batch with and without signpace, to a mock",
		Example: "  signpace demo\n  signpace demo --file offer.pdf",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d := newDemo(cmd.OutOrStdout())
			if path != "" {
				if err := d.load(cmd.Context(), path); err != nil {
					return err
				}
			}
			return d.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&path, "file", "", "your own `PDF` to send")
	return cmd
}

func (d *demo) load(ctx context.Context, path string) error {
	client, err := signpace.New(letssign.New(), demoKey)
	if err == nil {
		err = client.Envelopes.Check(ctx, demoParams(signpace.FileFromPath(path), "signer@example.com"))
	}
	if err == nil {
		d.pdf, err = os.ReadFile(path) //nolint:gosec // the user chooses the file
	}
	if len(d.pdf) > 2<<20 {
		// A large file gets a smaller batch, so that the demo takes no longer. The limit must
		// exceed the five requests that are sent before a reply first reports it.
		d.limit, d.envelopes = 6, 12
	}
	return err
}

func demoParams(file signpace.File, email string) signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{file}, Signers: []signpace.Signer{{Email: email}}}
}

func (d *demo) run(ctx context.Context, out io.Writer) error {
	say(out, "Sending %d envelopes from %d workers to a mock of letssign on loopback, twice.", d.envelopes, demoWorkers)
	say(out, "Its limit is shortened from 60 a minute to %d in %s, and it loses %d replies.", d.limit, demoWindow, lostReplies)
	const columns = "%-18s %5v %7v %7v %6v %13v"
	table := []string{fmt.Sprintf(columns, "", "429s", "failed", "time", "mails", "mailed twice")}
	for _, client := range []struct {
		name    string
		connect func(demoServer) (sender, error)
	}{{"go-retryablehttp", d.plain}, {"signpace", d.paced}} {
		say(out, "")
		say(out, "With %s:", client.name)
		r, err := d.round(ctx, client.connect)
		if err != nil {
			return err
		}
		say(out, "done in %s", r.took)
		table = append(table, fmt.Sprintf(columns, client.name, r.refused, r.failed, r.took, r.mails, r.twice))
	}
	say(out, "")
	for _, line := range table {
		say(out, "%s", line)
	}
	return nil
}

type roundResult struct {
	refused, failed, mails, twice int
	took                          time.Duration
}

func (d *demo) round(ctx context.Context, connect func(demoServer) (sender, error)) (roundResult, error) {
	mock, err := mockserver.New(letssignmock.Model(), mockserver.Config{Limit: d.limit, Window: demoWindow, Latency: 20 * time.Millisecond})
	if err != nil {
		return roundResult{}, err
	}
	defer mock.Close()
	mock.Inject(mockserver.Fault{LoseReply: true, Times: lostReplies})
	server, err := d.serve(ctx, mock)
	if err != nil {
		return roundResult{}, err
	}
	defer server.stop()
	send, err := connect(server)
	if err != nil {
		return roundResult{}, err
	}

	start := time.Now()
	stopBar := d.progress.show(d.envelopes, time.Second, func(int) string { return fmt.Sprint(mock.Stats().Refused, " refused") })
	var workers sync.WaitGroup
	var next, failed atomic.Int32
	for range demoWorkers {
		workers.Go(func() {
			for n := int(next.Add(1)); n <= d.envelopes; n = int(next.Add(1)) {
				if send(ctx, fmt.Sprintf("signer%d@example.com", n)) != nil {
					failed.Add(1)
				}
				d.progress.advance()
			}
		})
	}
	workers.Wait()
	stopBar()

	r := roundResult{refused: mock.Stats().Refused, failed: int(failed.Load()), took: time.Since(start).Round(100 * time.Millisecond)}
	mailed := map[string]int{}
	for _, mail := range mock.Outbox() {
		r.mails++
		mailed[mail.To]++
		if mailed[mail.To] == 2 {
			r.twice++
		}
	}
	return r, ctx.Err()
}

func (d *demo) paced(server demoServer) (sender, error) {
	opts := []signpace.Option{signpace.WithBaseURL(server.url)}
	if server.transport != nil {
		opts = append(opts, signpace.WithHTTPClient(&http.Client{Transport: server.transport}))
	}
	client, err := signpace.New(letssign.New(), demoKey, opts...)
	return func(ctx context.Context, email string) error {
		_, err := client.Envelopes.Send(ctx, demoParams(signpace.FileFromBytes("offer.pdf", d.pdf), email))
		return err
	}, err
}

// plain is what one would write without signpace: go-retryablehttp with its defaults.
func (d *demo) plain(server demoServer) (sender, error) {
	client := retryablehttp.NewClient()
	client.Logger = nil
	if server.transport != nil {
		client.HTTPClient.Transport = server.transport
	}
	return func(ctx context.Context, email string) error {
		// Writes to a buffer can't fail.
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		file, _ := form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition("file", "offer.pdf")}, "Content-Type": {"application/pdf"},
		})
		_, _ = file.Write(d.pdf)
		_ = form.WriteField("signers", fmt.Sprintf(`[{"email":%q,"role":"signer"}]`, email))
		_ = form.Close()

		req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, server.url+"/v1/signing-requests", &body)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+demoKey)
		req.Header.Set("Content-Type", form.FormDataContentType())
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusCreated {
			err = errors.New(resp.Status)
		}
		return errors.Join(err, resp.Body.Close())
	}, nil
}
