// Command bench compares signpace with its rivals on simulated limiters, in virtual
// time. It prints the tables of docs/benchmark.md and draws the README's picture.
//
//	go run -C bench . [-seeds 5] [-only REGEXP] [-rivals=false] [-picture ../docs/pacing.png]
//
// With -draws or -trace it runs limiters that are drawn at random instead.
//
//	go run -C bench . -draws 600 [-seed 101] [-world NAME] [-rivals=false] [-list]
//	go run -C bench . -trace 17 [-seed 101] [-world NAME]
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
	var random drawFlags
	random.register()
	// Virtual time is to be had only inside a test.
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) {
		t.Helper()
		if random.wanted() {
			random.print(t, *rivals)
			return
		}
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
		for _, g := range modelGroups() {
			if !*rivals {
				g.rivals = nil
			}
			printModelGroup(t, g, filter, *seeds)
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
	var names []string
	for _, c := range contenders {
		names = append(names, c.name)
	}
	headed := false
	for _, a := range g.apis {
		if !filter.MatchString(g.title + ": " + a.String()) {
			continue
		}
		if !headed {
			printHeading(g.title, targetText(g.mostRefused, g.mostTime), "API", names)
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
		printRow(row)
	}
}

func printModelGroup(t *testing.T, g modelGroup, filter *regexp.Regexp, seeds int) {
	t.Helper()
	clients := append([]modelClient{pacedClient}, g.rivals...)
	var names []string
	for _, c := range clients {
		names = append(names, c.name)
	}
	headed := false
	for _, m := range g.models {
		if !filter.MatchString(g.title + ": " + m.name) {
			continue
		}
		if !headed {
			target := targetText(g.mostRefused, g.mostTime)
			if m.job.storeTrip > 0 {
				target += fmt.Sprintf(", under %d KB of store traffic a call", trafficLimit/1000)
			}
			printHeading(g.title, target, "API", names)
			headed = true
		}
		row := []string{m.name}
		for _, c := range clients {
			s := measureModel(t, m, c, seeds)
			text := cell(work{windows: float64(m.job.windows)}, s, seeds)
			if c.name == paced.name && !g.met(s) {
				text += " **missed**"
			}
			row = append(row, text)
		}
		printRow(row)
	}
}

// targetText is empty where there is no target.
func targetText(mostRefused, mostTime float64) string {
	if mostTime == 0 {
		return ""
	}
	return fmt.Sprintf("at most %g%% refused, no failed call, time at most %.2f", 100*mostRefused, mostTime)
}

func printHeading(title, target, firstColumn string, columns []string) {
	fmt.Printf("\n### %s\n\n", title)
	if target != "" {
		fmt.Printf("Target: %s.\n\n", target)
	}
	names := append([]string{firstColumn}, columns...)
	fmt.Printf("| %s |\n|%s\n", strings.Join(names, " | "), strings.Repeat("---|", len(names)))
}

func printRow(cells []string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

// cell is "refused / failed / mean time (worst time)", and then any store traffic for each call.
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
	if s.traffic > 0 {
		took += fmt.Sprintf(" / %.1f KB", s.trafficPerCall()/1000)
	}
	return fmt.Sprintf("%s / %d / %s", refused, s.failed, took)
}
