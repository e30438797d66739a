package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/signpace/signpace/internal/text/plaintext"
)

// confirm asks a question such as "Cancel 3 envelopes?", and fails unless the answer is yes.
func confirm(ctx context.Context, stdin io.Reader, out io.Writer, question string) error {
	if file, ok := stdin.(*os.File); !ok || !isTerminal(file) {
		return fmt.Errorf("there is no terminal to ask on, so nothing was done; pass --yes to agree to: %s", question)
	}
	_, _ = fmt.Fprintf(out, "%s [y/N] ", plaintext.Line(question))
	answer := make(chan string, 1)
	go func() { // a read can't be cancelled, and Ctrl-C must end the question
		line, _ := bufio.NewReader(stdin).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		if !strings.HasSuffix(line, "\n") { // Ctrl-D leaves the cursor after the question
			say(out, "")
		}
		if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
			return nil
		}
	case <-ctx.Done():
		say(out, "")
	}
	return errors.New("nothing was done")
}
