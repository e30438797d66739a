package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
	"github.com/signpace/signpace/internal/vendors"
)

const exceedQuotaHelp = "send more envelopes than the account's plan has left, which may raise the bill"

// bulkCommand is one run of "signpace bulk".
type bulkCommand struct {
	conn                    connection
	job                     bulk.Job
	sheet                   sheet.Options
	report, path            string
	fieldsPath, previewPath string
	yes, dryRun             bool

	out      io.Writer
	progress *progress
	client   *signpace.Client
	rows     iter.Seq2[bulk.Row, error]
}

func newBulkCommand(known vendors.List) *cobra.Command {
	b := &bulkCommand{conn: connection{known: known}}
	cmd := &cobra.Command{
		Use:   "bulk FILE",
		Short: "Send a document, a template or a letter each to everyone in a spreadsheet",
		Long: `Bulk sends one envelope for each row, with the key in ` + keyVariable + `. It checks
the whole file first, and keeps a journal: stop it at any moment, and the same
command goes on without mailing anyone twice.

FILE is CSV or an .xlsx workbook, or - for standard input.

Columns: email and name; email2, name2 and so on for more signers; id to tell rows
apart by something other than their addresses. With --template, further columns
fill the template's fields. --column maps your own titles to any of these.

In --column, --file, --subject, --message, --cc and a field's value, {title} stands
for the row's cell under that title. Write {{ and }} for the braces themselves.` + fieldsHelp + `

Exit codes: 0 done; 1 refused, nothing sent; 2 some rows failed or need a look;
3 stopped early, run it again.` + loginHelp(known),
		Example: `  signpace bulk people.csv --provider letssign --file offer.pdf --journal run.db
  signpace bulk people.csv --provider documenso --template ID --journal run.db --yes --report out.csv
  signpace bulk staff.csv --provider docusign --file letter.pdf --fields fields.csv --sequential --dry-run --preview look.pdf
  signpace bulk staff.xlsx --provider letssign --journal run.db --file 'letters/{Staff no}.pdf' \
    --column 'email={Work address}' --column 'name={Given name} {Family name}'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("name one CSV file or workbook, not %q; quote a value that has spaces, as in --column 'email={Work address}'", args)
			}
			if len(args) == 0 {
				return errors.New("name one CSV file or workbook; see signpace bulk --help")
			}
			if (len(b.sheet.Files) > 0) == (b.job.Template.TemplateID != "") {
				return errors.New("give either --file or --template")
			}
			if b.job.Journal == "" && !b.dryRun {
				return errors.New(`required flag(s) "journal" not set; only --dry-run needs none`)
			}
			return nil
		},
		PreRunE: func(cmd *cobra.Command, _ []string) error { return checkNotEmpty(cmd, "fields") },
		RunE: func(cmd *cobra.Command, args []string) error {
			b.path, b.out, b.progress = args[0], cmd.OutOrStdout(), newProgress(cmd.ErrOrStderr())
			return b.run(cmd.Context(), cmd.InOrStdin())
		},
	}
	b.conn.addFlags(cmd, known.Where(canSend).Names())
	makeProviderOptional(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&b.sheet.Files, "file", nil, "the `PDF` to send, such as 'letters/{id}.pdf'; repeat it where the vendor takes several")
	flags.StringArrayVar(&b.sheet.Columns, "column", nil, "a `mapping` from your own titles, such as 'email={Work address}'; repeat it for each")
	flags.StringVar(&b.sheet.Subject, "subject", "", "the invitation's subject `text`")
	flags.StringVar(&b.sheet.Message, "message", "", "the invitation's message `text`")
	flags.StringArrayVar(&b.sheet.CC, "cc", nil, "the `addresses` that get a copy; it can be repeated")
	flags.StringVar(&b.sheet.Sheet, "sheet", "", "the `name` of the workbook's sheet (default the only one that has the columns)")
	flags.StringVar(&b.sheet.HiddenRows, "hidden-rows", "", "the `choice` for a workbook's hidden or filtered-out rows: skip or send")
	flags.StringVar(&b.job.Template.TemplateID, "template", "", "the `ID` of the template to send")
	flags.StringVar(&b.job.Journal, "journal", "", "the job's `file`; a new one is a new job")
	flags.StringVar(&b.job.Name, "name", "", "the job's name, from which its keys derive (default random)")
	flags.StringVar(&b.sheet.Encoding, "encoding", "", "the CSV's encoding if it is not UTF-8, such as windows-1252")
	flags.StringVar(&b.report, "report", "", "write each row's result to this CSV `file`")
	addLayoutFlags(cmd, &b.job, &b.fieldsPath)
	b.conn.addRedisFlag(cmd)
	flags.BoolVar(&b.job.WaitForQuota, "wait-for-quota", false, "wait for a spent quota to reset instead of stopping, if the vendor says when it will")
	flags.StringArrayVar(&b.job.Resend, "resend", nil, "send this declined, cancelled or expired row again, and repeat it for more: "+rowFlagHelp)
	flags.BoolVar(&b.job.ResendUnknown, "resend-unknown", false, "send again the rows that can't be settled, at the risk of a second mail")
	flags.BoolVar(&b.job.ExceedQuota, "exceed-quota", false, exceedQuotaHelp)
	flags.BoolVarP(&b.yes, "yes", "y", false, "send without asking")
	flags.BoolVar(&b.dryRun, "dry-run", false, "stop after the plan, and send nothing; with a key, it may still read from the vendor")
	flags.StringVar(&b.previewPath, "preview", "", "in a dry run, write the first row's PDF to this `file`, with its fields drawn on it")
	return cmd
}

func canSend(v vendors.Vendor) bool {
	_, sends := v.Provider.(signpace.EnvelopeSender)
	return sends
}

func (b *bulkCommand) run(ctx context.Context, stdin io.Reader) error {
	if err := b.checkOutputs(stdin); err != nil {
		return err
	}
	if err := b.checkPreview(); err != nil {
		return err
	}
	b.conn.keyOptional = b.dryRun && len(b.sheet.Files) > 0
	client, release, err := b.conn.connectToSend(ctx, b.job.Journal, b.progress.hook())
	if err != nil {
		return err
	}
	defer release()
	b.client = client
	if _, err := os.Stat(b.job.Journal); err == nil && b.conn.serverUnknown {
		return errors.New("the journal belongs to one server, so a dry run of a job that has begun needs the credentials or --base-url")
	}
	if err := b.checkInvitation(ctx); err != nil {
		return err
	}
	b.sheet.Fields, err = readFields(b.fieldsPath, b.sheet.Encoding, &b.job, client.Profile(), b.progress)
	if err != nil {
		return err
	}
	if err := b.readSheet(ctx, stdin); err != nil {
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
		if b.path == standardInput {
			return errors.New("the sheet came from standard input, so no answer can be read there; pass --yes to send")
		}
		if err := confirm(ctx, stdin, b.progress.out, "Send through "+client.Profile().BaseURL+"?"); err != nil {
			return err
		}
	}
	return b.send(ctx, due)
}
