package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/plaintext"
)

const (
	barWidth      = 12
	redrawEvery   = 200 * time.Millisecond
	plainInterval = 5 * time.Second
)

// progress is a bar on a terminal, and a line now and then elsewhere.
type progress struct {
	out   io.Writer
	width int // of the terminal; zero if out is none

	mu          sync.Mutex
	done, total int
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	if file, ok := out.(*os.File); ok && isTerminal(file) {
		p.width = 80
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			p.width = width
		}
	}
	return p
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// show keeps the display up to date until stop is called. status gives the text
// after the count.
func (p *progress) show(total int, plainEvery time.Duration, status func(left int) string) (stop func()) {
	p.mu.Lock()
	p.done, p.total = 0, total
	p.mu.Unlock()
	if p.width > 0 {
		plainEvery = redrawEvery
	}
	ticker, stopped := time.NewTicker(plainEvery), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-ticker.C:
				p.draw(status)
			case <-stopped:
				return
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stopped)
		drawing.Wait()
		p.erase()
	}
}

func (p *progress) advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = min(p.done+1, p.total)
}

func (p *progress) draw(status func(left int) string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := strings.TrimSuffix(fmt.Sprintf("%d/%d, %s", p.done, p.total, status(p.total-p.done)), ", ")
	if p.width == 0 {
		say(p.out, "%s", text)
		return
	}
	filled := barWidth * p.done / max(p.total, 1)
	line := []rune(fmt.Sprintf("[%-*s] %s", barWidth, strings.Repeat("=", filled), plaintext.Line(text)))
	p.erase()
	_, _ = io.WriteString(p.out, string(line[:min(len(line), p.width-1)]))
}

func (p *progress) erase() {
	if p.width > 0 {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
	}
}

// say prints a line that stays, above the bar.
func (p *progress) say(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	say(p.out, format, args...)
}

// hook returns the option that prints what a user should know of a client's troubles.
func (p *progress) hook() signpace.Option {
	retries := rate.Sometimes{Interval: 10 * time.Second} // an outage is mentioned now and then, not for every attempt
	return signpace.WithHook(func(e signpace.Event) {
		switch e.Kind {
		case signpace.EventStoreDown:
			p.say("Redis is not answering, so this process paces alone: %v", e.Err)
		case signpace.EventStoreUp:
			p.say("Redis is back.")
		case signpace.EventRetried:
			retries.Do(func() { p.say("Retrying after: %s", brief(e.Err)) })
		case signpace.EventQuotaLow:
			p.say("The %s quota is running low.", e.Bucket)
		default:
		}
	})
}
