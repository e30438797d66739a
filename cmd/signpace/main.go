// Command signpace takes a signing job from a spreadsheet to the signed files. It also shows a
// key's limits, paces other programs as a proxy, and serves fake vendors to test against.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace/internal/text/plaintext"
	"github.com/signpace/signpace/internal/vendors"
)

// The exit codes.
const (
	exitDone       = 0
	exitRefused    = 1 // a mistake in the command or its input; nothing was sent
	exitRowsFailed = 2
	exitStopped    = 3
)

// exitError ends the command with a code other than exitRefused.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func main() { os.Exit(run(vendors.All())) }

func run(known vendors.List) int {
	ctx, stop := untilStopped()
	return execute(ctx, known, os.Args[1:], os.Stdin, stopIfClosed(os.Stdout, stop), stopIfClosed(os.Stderr, stop))
}

func execute(ctx context.Context, known vendors.List, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "signpace",
		Short:         "Send envelopes for signature, within the vendor's rate limits and never twice",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newBulkCommand(known), newSendCommand(known), newTemplatesCommand(known), newLimitsCommand(known), newProxyCommand(), newMockCommand(known), newDemoCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: noArgs,
		Run: func(cmd *cobra.Command, _ []string) { say(cmd.OutOrStdout(), "signpace version %s", version()) },
	})
	root.AddCommand(newFollowUpCommands(known)...)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if _, hasCode := errors.AsType[exitError](err); !hasCode && ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = exitError{errors.New("interrupted; " + runAgain), exitStopped} // before the work had begun
	}
	say(stderr, "signpace: %s", brief(err))
	if text := advice(known, cmd, err); text != "" {
		say(stderr, "%s", text)
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitRefused
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// say prints one line. Files and servers supply much of the text, so nothing in it
// may reach the terminal as a control character.
func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, plaintext.Line(fmt.Sprintf(format, args...)))
}
