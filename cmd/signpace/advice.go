package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors"
)

const resendAdvice = "To replace an envelope, use signpace cancel --row WHO, correct the sheet, and run signpace bulk with --resend WHO."

// noArgs replaces cobra.NoArgs, which reports a stray word as an unknown command.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("%q follows no flag; put its flag before it, or quote a value that has spaces; see %s --help", args[0], cmd.CommandPath())
}

// checkNotEmpty refuses a flag that is given with no text, as an unset shell variable does.
// It is for a flag whose absence changes who is mailed, or what they get.
func checkNotEmpty(cmd *cobra.Command, name string) error {
	if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
		return fmt.Errorf("--%s is empty", name)
	}
	return nil
}

// advice says what to do about an error that any command can end with, or returns "".
func advice(known vendors.List, cmd *cobra.Command, err error) string {
	switch {
	case errors.Is(err, bulk.ErrJournalInUse):
		return "Another signpace command has it open, and may be waiting for an answer. Let that one end, and try again with the same journal."
	case errors.Is(err, bulk.ErrOtherServer):
		return "To go on with this job, leave out --provider, --base-url and --test-mode. A job for another server needs a new journal, which mails every row that it is given."
	case errors.Is(err, bulk.ErrIDsChanged):
		return "signpace status --report lists the ids of the sent rows."
	case errors.Is(err, bulk.ErrSignerNeeded):
		return "Give that address as --signer."
	case errors.Is(err, bulk.ErrAmbiguous) && cmd.Flags().Lookup("signer") != nil:
		return "For one person on all their rows, give their address as --signer, with no --row."
	case errors.Is(err, bulk.ErrNotCorrectable):
		return resendAdvice
	case errors.Is(err, bulk.ErrStillOpen):
		return "Use signpace cancel --row. Some vendors take a moment to carry a cancellation out."
	case errors.Is(err, signpace.ErrNotFound):
		// A command that lacks these flags gets empty values.
		provider, _ := cmd.Flags().GetString("provider")
		baseURL, _ := cmd.Flags().GetString("base-url")
		if v, ok := known.Find(provider); ok && baseURL != "" {
			return baseURLAdvice(v, baseURL)
		}
	}
	return ""
}

// baseURLAdvice points out a base URL whose path differs from that of the vendor's own service.
func baseURLAdvice(v vendors.Vendor, baseURL string) string {
	profile, _ := v.Provider.Profile() // the client has reported its error
	usual, usualErr := url.Parse(profile.BaseURL)
	given, givenErr := url.Parse(baseURL)
	if usualErr != nil || givenErr != nil || usual.Host == "" || strings.Trim(given.Path, "/") == strings.Trim(usual.Path, "/") {
		return ""
	}
	given.Path = usual.Path
	return fmt.Sprintf("Going by the path that %s itself uses, --base-url may need to be %s", v.Name, given)
}
