package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/signpace/signpace/internal/e2e/limiters"
)

// drawFlags choose the random limiters to run, and what to print of them.
type drawFlags struct {
	draws, trace int
	seed         uint64
	world        string
	list         bool
}

func (f *drawFlags) register() {
	flag.IntVar(&f.draws, "draws", 0, "run this many random limiters instead of the rows")
	flag.Uint64Var(&f.seed, "seed", 101, "the seed of the draws")
	flag.StringVar(&f.world, "world", limiters.Plain().Name, "the world of the draws: all, or one of "+worldNames())
	flag.BoolVar(&f.list, "list", false, "list signpace's draws that fall short of their bounds")
	flag.IntVar(&f.trace, "trace", -1, "run only the draw with this number, and print each of signpace's requests")
}

func (f *drawFlags) wanted() bool { return f.draws > 0 || f.trace >= 0 }

func worldNames() string {
	var names []string
	for _, w := range limiters.Worlds() {
		names = append(names, fmt.Sprintf("%q", w.Name))
	}
	return strings.Join(names, ", ")
}

func (f *drawFlags) print(t *testing.T, rivals bool) {
	t.Helper()
	worlds := slices.DeleteFunc(limiters.Worlds(), func(w limiters.World) bool { return f.world != "all" && f.world != w.Name })
	if len(worlds) == 0 {
		t.Fatalf("-world must be all, or one of %s", worldNames())
	}
	// In virtual time the workers mostly take turns, so a second thread only adds handovers.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
	for _, w := range worlds {
		if f.trace >= 0 {
			fmt.Println(limiters.Run(t, w.Draw(f.seed, f.trace), limiters.Signpace, os.Stdout))
			continue
		}
		shortfalls := io.Discard
		if f.list {
			shortfalls = os.Stdout
		}
		own := f.measure(t, w, limiters.Signpace, shortfalls)
		printHeading(fmt.Sprintf("%s: %d draws of seed %d", w.Name, f.draws, f.seed), "", "Client", []string{
			"Within bounds", "With a failed call", "Time: median / p90 / worst", "Refused: mean / p90 / worst",
			"With a Reset, never refused", "Delay: p90 / worst", "Neighbour refused: mean",
		})
		printSummary(paced.name, own)
		if rivals {
			printSummary(adaptiveClient.name, f.measure(t, w, adaptiveOnDraws, io.Discard))
		}
	}
}

func (f *drawFlags) measure(t *testing.T, w limiters.World, client limiters.Client, shortfalls io.Writer) limiters.Summary {
	t.Helper()
	var s limiters.Summary
	for id := range f.draws {
		d := w.Draw(f.seed, id)
		r := limiters.Run(t, d, client, nil)
		s.Add(r, w.Bounds(d))
		if !r.Within(w.Bounds(d)) {
			_, _ = fmt.Fprintln(shortfalls, r)
		}
	}
	return s
}

func printSummary(client string, s limiters.Summary) {
	printRow([]string{
		client,
		fmt.Sprintf("%d (%.1f%%)", s.Within, 100*float64(s.Within)/float64(s.Draws)),
		fmt.Sprint(s.WithFailure),
		fmt.Sprintf("%.3f / %.2f / %.2f", s.Time.Percentile(50), s.Time.Percentile(90), s.Time.Worst()),
		fmt.Sprintf("%.2f%% / %.2f%% / %.1f%%", 100*s.Refused.Mean(), 100*s.Refused.Percentile(90), 100*s.Refused.Worst()),
		fmt.Sprintf("%d of %d (%.1f%%)", s.NeverRefused, s.WithReset, 100*float64(s.NeverRefused)/float64(max(s.WithReset, 1))),
		fmt.Sprintf("%.2f / %.2f", s.Delay.Percentile(90), s.Delay.Worst()),
		fmt.Sprintf("%.1f%%", 100*s.NeighbourRefused.Mean()),
	})
}

func adaptiveOnDraws(server http.RoundTripper) (limiters.Call, error) {
	send := adaptiveThrough(server)
	return func(ctx context.Context) error { return send(ctx, request{method: http.MethodGet, path: "/things"}) }, nil
}
