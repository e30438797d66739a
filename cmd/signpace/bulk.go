package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/sheet"
	"github.com/signpace/signpace/internal/vendors"
)

// bulkCommand is one run of "signpace bulk".
type bulkCommand struct {
	conn                   connection
	job                    bulk.Job
	files                  []string
	encoding, report, path string
	yes, dryRun            bool

	out      io.Writer
	progress *progress
	client   *signpace.Client
	rows     iter.Seq2[bulk.Row, error]
	troubles rate.Sometimes // an outage is mentioned now and then, not for every attempt
}

func newBulkCommand(known vendors.List) *cobra.Command {
	b := &bulkCommand{conn: connection{known: known}, troubles: rate.Sometimes{Interval: 10 * time.Second}}
	cmd := &cobra.Command{
		Use:   "bulk FILE.csv",
		Short: "Send a document or a template to everyone in a spreadsheet",
		Long: `Bulk sends one envelope for each row, with the key in ` + keyVariable + `. It checks
the whole file first, and keeps a journal: stop it at any moment, and the same
command goes on without mailing anyone twice.

Columns: email and name; email2, name2 and so on for more signers; id to tell rows
apart by something other than their addresses. With --template, further columns
fill the template's fields.

Exit codes: 0 done; 1 refused, nothing sent; 2 some rows failed or need a look;
3 stopped early, run it again.` + loginHelp(known),
		Example: `  signpace bulk people.csv --provider letssign --file offer.pdf --journal run.db
  signpace bulk people.csv --provider documenso --template ID --journal run.db --yes --report out.csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one CSV file; see signpace bulk --help")
			}
			if (len(b.files) > 0) == (b.job.Template.TemplateID != "") {
				return errors.New("give either --file or --template")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			b.path, b.out, b.progress = args[0], cmd.OutOrStdout(), newProgress(cmd.ErrOrStderr())
			return b.run(cmd.Context(), cmd.InOrStdin())
		},
	}
	b.conn.addFlags(cmd, known.Where(canSend).Names())
	flags := cmd.Flags()
	flags.StringArrayVar(&b.files, "file", nil, "the `PDF` to send; repeat it where the vendor takes several")
	flags.StringVar(&b.job.Template.TemplateID, "template", "", "the `ID` of the template to send")
	flags.StringVar(&b.job.Journal, "journal", "", "the job's `file`; a new one is a new job")
	flags.StringVar(&b.job.Name, "name", "", "the job's name, from which its keys derive (default random)")
	flags.StringVar(&b.encoding, "encoding", "", "the CSV's encoding if it is not UTF-8, such as windows-1252")
	flags.StringVar(&b.report, "report", "", "write each row's result to this CSV `file`")
	flags.StringVar(&b.conn.redisURL, "redis", "", "share the budget with other processes through the Redis at this `URL`")
	flags.BoolVar(&b.job.WaitForQuota, "wait-for-quota", false, "wait for a spent quota to reset instead of stopping, if the vendor says when it will")
	flags.BoolVar(&b.job.ResendUnknown, "resend-unknown", false, "send again the rows that can't be settled, at the risk of a second mail")
	flags.BoolVarP(&b.yes, "yes", "y", false, "send without asking")
	flags.BoolVar(&b.dryRun, "dry-run", false, "stop after the plan")
	_ = cmd.MarkFlagRequired("journal") // fails only for a flag that does not exist
	return cmd
}

func canSend(v vendors.Vendor) bool {
	_, sends := v.Provider.(signpace.EnvelopeSender)
	return sends
}

func (b *bulkCommand) run(ctx context.Context, stdin io.Reader) error {
	if err := b.checkOutputs(); err != nil {
		return err
	}
	b.conn.keyOptional = b.dryRun && len(b.files) > 0
	client, release, err := b.conn.connect(ctx, signpace.WithHook(b.onEvent))
	if err != nil {
		return err
	}
	defer release()
	b.client = client
	if _, err := os.Stat(b.job.Journal); err == nil && b.conn.serverUnknown {
		return errors.New("the journal belongs to one server, so a dry run of a job that has begun needs the credentials or --base-url")
	}
	for _, path := range b.files {
		b.job.Send.Files = append(b.job.Send.Files, signpace.FileFromPath(path))
	}
	if err := b.readSheet(ctx); err != nil {
		return err
	}
	due, err := b.plan(ctx)
	if err != nil {
		return err
	}
	if b.dryRun {
		return b.writeReport(ctx)
	}
	if due > 0 && !b.yes {
		if err := b.confirm(ctx, stdin); err != nil {
			return err
		}
	}
	return b.send(ctx, due)
}

func (b *bulkCommand) readSheet(ctx context.Context) error {
	file, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	table, err := sheet.Read(file, b.encoding)
	if err != nil {
		return fmt.Errorf("%s: %w", b.path, err)
	}
	labels, err := b.labels(ctx, table.ValueColumns())
	b.rows = table.Rows(labels)
	return err
}

// labels matches the further columns with the template's fields.
func (b *bulkCommand) labels(ctx context.Context, titles []string) (map[string]string, error) {
	labels := map[string]string{}
	if len(titles) == 0 {
		return labels, nil
	}
	if len(b.files) > 0 {
		say(b.out, "Columns %q are not used: only a template takes values, and the signer's name is read from \"name\".", titles)
		return labels, nil
	}
	template, err := b.client.Templates.Get(ctx, b.job.Template.TemplateID)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("%s has no known way to prefill a template; remove the columns %q", b.conn.provider, titles)
	} else if err != nil {
		return nil, err
	}
	for _, title := range titles {
		i := slices.IndexFunc(template.Labels, func(label string) bool { return sheet.Fold(label) == sheet.Fold(title) })
		if i < 0 {
			return nil, fmt.Errorf("column %q is not one of the template's fields %q; rename or remove it", title, template.Labels)
		}
		labels[title] = template.Labels[i]
	}
	return labels, nil
}

func (b *bulkCommand) confirm(ctx context.Context, stdin io.Reader) error {
	if file, ok := stdin.(*os.File); !ok || !isTerminal(file) {
		return errors.New("there is no terminal to ask on; pass --yes to send")
	}
	_, _ = fmt.Fprintf(b.progress.out, "Send through %s? [y/N] ", b.client.Profile().BaseURL)
	answer := make(chan string, 1)
	go func() { // a read can't be cancelled, and Ctrl-C must end the question
		line, _ := bufio.NewReader(stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-ctx.Done():
		b.progress.say("")
	}
	return errors.New("nothing was sent")
}
