// Command bench compares signpace with its rivals on simulated limiters, in virtual
// time. It prints the tables of docs/benchmark.md and draws the README's picture.
//
//	go run -C bench . [-seeds 5] [-only REGEXP] [-rivals=false] [-picture ../docs/pacing.png]
package main

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

func main() {
	seeds := flag.Int("seeds", 5, "runs of each row")
	only := flag.String("only", "", `run only the rows whose "title: API" matches this regular expression`)
	rivals := flag.Bool("rivals", true, "run the other clients too")
	picture := flag.String("picture", "", "draw Remaining over time to this PNG file")
	// Virtual time is to be had only inside a test.
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) {
		t.Helper()
		filter, err := regexp.Compile(*only)
		if err != nil || *seeds < 1 {
			t.Fatal("-only must be a regular expression, and -seeds at least 1")
		}
		contenders := everyone
		if !*rivals {
			contenders = []contender{paced}
		}
		for _, g := range groups() {
			printGroup(t, g, contenders, filter, *seeds)
		}
		if *picture != "" {
			if err := draw(t, *picture); err != nil {
				t.Fatal(err)
			}
		}
	}}}, nil, nil)
}

func printGroup(t *testing.T, g group, contenders []contender, filter *regexp.Regexp, seeds int) {
	t.Helper()
	headed := false
	for _, a := range g.apis {
		if !filter.MatchString(g.title + ": " + a.String()) {
			continue
		}
		if !headed {
			printHeading(g, contenders)
			headed = true
		}
		row := []string{a.String()}
		for _, c := range contenders {
			s := measure(t, a, g.work, c, seeds)
			text := cell(g.work, s, seeds)
			if c.name == paced.name && g.mostTime > 0 && !g.met(s) {
				text += " **missed**"
			}
			row = append(row, text)
		}
		fmt.Println("|", strings.Join(row, " | "), "|")
	}
}

func printHeading(g group, contenders []contender) {
	fmt.Printf("\n### %s\n\n", g.title)
	if g.mostTime > 0 {
		fmt.Printf("Target: at most %g%% refused, no failed call, time at most %.2f.\n\n", 100*g.mostRefused, g.mostTime)
	}
	names := []string{"API"}
	for _, c := range contenders {
		names = append(names, c.name)
	}
	fmt.Printf("| %s |\n|%s\n", strings.Join(names, " | "), strings.Repeat("---|", len(names)))
}

// cell is "refused / failed / mean time (worst time)".
func cell(w work, s score, seeds int) string {
	refused := "0"
	if s.refused > 0 {
		refused = fmt.Sprintf("%.2f%%", 100*s.refusedShare())
	}
	took := fmt.Sprintf("%.3f (%.3f)", s.meanTime(), s.worstTime)
	if w.windows < 1 {
		took = (s.took / time.Duration(seeds)).Round(100 * time.Millisecond).String()
	}
	if w.app == urgentApp {
		took += fmt.Sprintf(" / p99 %s", s.appP99().Round(100*time.Millisecond))
	}
	return fmt.Sprintf("%s / %d / %s", refused, s.failed, took)
}
