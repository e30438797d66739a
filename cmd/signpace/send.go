package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

// sendCommand is one run of "signpace send". It is a bulk job of one row, so that it never mails
// twice on any vendor, and the commands that follow a job can follow it too.
type sendCommand struct {
	conn              connection
	job               bulk.Job
	row               bulk.Row
	to, files, values []string
	fieldsPath        string
	yes               bool

	progress *progress
}

func newSendCommand(known vendors.List) *cobra.Command {
	s := &sendCommand{conn: connection{known: known}}
	cmd := &cobra.Command{
		Use:   "send",
		Short: "Send one document or template, with no spreadsheet",
		Long: `Send sends one envelope, with the key in ` + keyVariable + `, and prints its id.

With --journal it is safe to run the command again, and status, remind, download,
cancel and correct can follow the envelope. A journal that bulk made for the same
document takes the signer as one more row. Without --journal, each run sends anew.` + fieldsHelp + loginHelp(known),
		Example: `  signpace send --provider letssign --file offer.pdf --to 'Signer One <signer@example.com>' --journal offer.db`,
		Args:    noArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return checkNotEmpty(cmd, "fields") },
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.run(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	s.conn.addFlags(cmd, known.Where(canSend).Names())
	flags := cmd.Flags()
	flags.StringArrayVar(&s.to, "to", nil, "a signer's `address`, or 'Name <address>'; repeat it for more signers")
	flags.StringArrayVar(&s.files, "file", nil, "the `PDF` to send; repeat it where the vendor takes several")
	flags.StringVar(&s.job.Template.TemplateID, "template", "", "the `ID` of the template to send; the signers fill its slots in order")
	flags.StringArrayVar(&s.values, "value", nil, "prefill a template's field, or fill {label} in --fields, as `label=text`")
	flags.StringVar(&s.row.Subject, "subject", "", "the invitation's subject")
	flags.StringVar(&s.row.Message, "message", "", "the invitation's message")
	flags.StringArrayVar(&s.row.CC, "cc", nil, "an `address` that gets a copy; it can be repeated")
	flags.StringVar(&s.job.Journal, "journal", "", "record the envelope in this `file`")
	flags.StringVar(&s.row.ID, "id", "", "the row's id, for a journal whose rows have ids")
	addLayoutFlags(cmd, &s.job, &s.fieldsPath)
	s.conn.addRedisFlag(cmd)
	flags.BoolVar(&s.job.ResendUnknown, "resend-unknown", false, "send again if an earlier run's doubt can't be settled, at the risk of a second mail")
	flags.BoolVar(&s.job.ExceedQuota, "exceed-quota", false, exceedQuotaHelp)
	flags.BoolVarP(&s.yes, "yes", "y", false, "send without asking")
	_ = cmd.MarkFlagRequired("to") // fails only for a flag that does not exist
	cmd.MarkFlagsOneRequired("file", "template")
	cmd.MarkFlagsMutuallyExclusive("file", "template")
	return cmd
}

func (s *sendCommand) readFlags() error {
	for _, to := range s.to {
		signer := bulk.Signer{Email: to}
		if strings.Contains(to, "<") {
			parsed, err := mail.ParseAddress(to)
			if err != nil {
				return fmt.Errorf(`--to %q must look like 'Name <address>'; put a name that has a comma in double quotes`, to)
			}
			signer = bulk.Signer{Email: parsed.Address, Name: parsed.Name}
		}
		s.row.Signers = append(s.row.Signers, signer)
	}
	for _, path := range s.files {
		s.job.Send.Files = append(s.job.Send.Files, signpace.FileFromPath(path))
	}
	s.row.Values = map[string]string{}
	for _, value := range s.values {
		label, text, found := strings.Cut(value, "=")
		if !found {
			return fmt.Errorf("--value %q must look like label=text", value)
		}
		s.row.Values[label] = text
	}
	return nil
}

func (s *sendCommand) rows(yield func(bulk.Row, error) bool) { yield(s.row, nil) }

func (s *sendCommand) run(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	if err := s.readFlags(); err != nil {
		return err
	}
	s.progress = newProgress(stderr)
	client, release, err := s.conn.connectToSend(ctx, s.job.Journal, s.progress.hook())
	if err != nil {
		return err
	}
	defer release()
	if err := s.useFields(client.Profile()); err != nil {
		return err
	}
	var result bulk.Result
	for result, err = range bulk.Results(ctx, client, s.job, s.rows) {
		if err != nil {
			return err
		}
	}
	switch {
	case result.Status == bulk.StatusFailed && !result.Due:
		return fmt.Errorf("%s; nothing was sent", result.Reason)
	case !result.Due:
		return s.report(stdout, result, nil)
	}
	if err := checkNoneIsAPreview(s.job.Send.Files); err != nil {
		return err
	}
	if result.Warning != "" {
		s.progress.say("Warning: %s.", result.Warning)
	}
	s.conn.warnOfTestMode(s.progress)
	if !s.yes {
		sayWhereToSign(stderr, s.job, len(s.row.Signers), s.conn.vendor())
		if err := confirm(ctx, stdin, stderr, fmt.Sprintf("Send to %s through %s?", addresses(s.row), client.Profile().BaseURL)); err != nil {
			return err
		}
	}
	return s.send(ctx, client, stdout)
}

// send makes a journal if the user named none, and keeps that one only if the send ends in doubt.
func (s *sendCommand) send(ctx context.Context, client *signpace.Client, stdout io.Writer) error {
	var result bulk.Result
	if s.job.Journal == "" {
		folder, err := os.MkdirTemp("", "signpace-")
		if err != nil {
			return fmt.Errorf("%w; name a file with --journal", err)
		}
		s.job.Journal = filepath.Join(folder, "send.db")
		defer func() {
			if result.Status != bulk.StatusUnknown {
				_ = os.RemoveAll(folder)
			}
		}()
	}
	s.job.OnResult = func(r bulk.Result, _ bulk.Summary) { result = r }
	stopBar := s.progress.show(1, plainInterval, func(int) string { return "sending" })
	_, stopped := bulk.Run(ctx, client, s.job, s.rows)
	stopBar()
	if result.Status == "" {
		return stopped // the job did not begin
	}
	return s.report(stdout, result, stopped)
}

func (s *sendCommand) report(stdout io.Writer, r bulk.Result, stopped error) error {
	switch r.Status {
	case bulk.StatusUnknown:
		return exitError{fmt.Errorf("%s. To find out without a second mail, run the command again with --journal %s", r.Reason, s.job.Journal), exitRowsFailed}
	case bulk.StatusFailed:
		return exitError{errors.New(r.Reason), exitRowsFailed}
	case bulk.StatusPending:
		if stopped == nil {
			stopped = errors.New(r.Reason)
		}
		return exitError{fmt.Errorf("nothing was sent: %w", stopped), exitStopped}
	case bulk.StatusSent:
	}
	if r.SentEarlier {
		say(stdout, "Sent earlier as %s, and not sent again.", r.EnvelopeID)
	} else {
		say(stdout, "Sent as %s.", r.EnvelopeID)
	}
	switch {
	case r.MailDropped:
		return exitError{errors.New(r.Reason), exitRowsFailed}
	case r.Edited:
		return exitError{errors.New("that envelope had other details; to send this version too, use another journal"), exitRowsFailed}
	}
	return nil
}
