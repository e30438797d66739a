package main

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// model is one row of the benchmark: a service, and a job to run against it.
type model struct {
	name    string
	limits  []limit
	atOnce  int           // the most requests that the server works on together; zero for no limit
	serving time.Duration // the mean time that the server works on a request, beside the network's
	status  int           // of a refusal; zero for 429
	headers []headerWriter
	body    func(reply) string // JSON; nil for no body
	job     job
}

// limit is one of a service's rate limits.
type limit struct {
	name   string // the key of its reading in a reply
	meter  func() meter
	scope  scope         // nil for one budget over all requests
	byCost bool          // a request spends its cost, rather than one token
	block  time.Duration // after a refusal, the budget refuses everything for this long
}

// scope names the budget that a request spends, or returns "" if the limit does not apply.
type scope func(request) string

func eachPath(r request) string { return r.path }

// only is one budget for the requests whose "METHOD /path" starts with prefix.
func only(prefix string) scope {
	return func(r request) string {
		if strings.HasPrefix(r.method+" "+r.path, prefix) {
			return prefix
		}
		return ""
	}
}

// endingIn is one budget for the requests whose path ends in suffix.
func endingIn(suffix string) scope {
	return func(r request) string {
		if strings.HasSuffix(r.path, suffix) {
			return suffix
		}
		return ""
	}
}

// except is one budget for the requests that only(prefix) leaves out.
func except(prefix string) scope {
	excluded := only(prefix)
	return func(r request) string {
		if excluded(r) != "" {
			return ""
		}
		return "others"
	}
}

// job is a queue of calls, and the workers that take from it.
type job struct {
	windows   int // of the binding limit
	perWindow int // about how many calls of the mix fit in one such window
	workers   int // in all, over the processes
	mix       []route

	processes int           // zero for one
	storeTrip time.Duration // the round trip to a store that the processes share; zero for no store
}

// route is one kind of call in a job.
type route struct {
	weight       int    // its share of the calls, relative to the other routes
	method, path string // "{id}" in the path stands for an id
	ids          int    // how many ids there are; zero for a new one on each call
	minCost      int
	maxCost      int
}

// request is one call of a job.
type request struct {
	method, path string
	cost         int
}

// requests draws the job's calls. Except for seed 0, the job goes on for a part of
// one more window.
func (j job) requests(seed uint64) []request {
	random := rand.New(rand.NewPCG(seed, 3)) //nolint:gosec // seeded
	count := j.windows * j.perWindow
	if seed > 0 {
		count += random.IntN(j.perWindow)
	}
	var weighted []route
	for _, r := range j.mix {
		weighted = append(weighted, slices.Repeat([]route{r}, r.weight)...)
	}
	requests := make([]request, count)
	for i := range requests {
		r := weighted[random.IntN(len(weighted))]
		id := i
		if r.ids > 0 {
			id = random.IntN(r.ids)
		}
		path := strings.ReplaceAll(r.path, "{id}", strconv.Itoa(100_000+id))
		requests[i] = request{r.method, path, r.minCost + random.IntN(r.maxCost-r.minCost+1)}
	}
	return requests
}

func reads(weight int, path string) route {
	return route{weight: weight, method: http.MethodGet, path: path}
}

func writes(weight int, path string) route {
	return route{weight: weight, method: http.MethodPost, path: path}
}

func (r route) costing(least, most int) route {
	r.minCost, r.maxCost = least, most
	return r
}

func (r route) overIDs(ids int) route {
	r.ids = ids
	return r
}

// newJob is a job for one process.
func newJob(windows, perWindow, workers int, mix ...route) job {
	return job{windows: windows, perWindow: perWindow, workers: workers, mix: mix}
}
