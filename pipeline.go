package signpace

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/replybody"
	"github.com/signpace/signpace/internal/httpx/upload"
	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/pacer"
	"github.com/signpace/signpace/internal/pace/route"
	"github.com/signpace/signpace/internal/pace/scope"
)

// A layer takes a request one step towards the server, and returns what came of it.
// A request is a value, so a layer changes only its own copy; all the requests of an operation share
// its plan, which only pacing changes. A result's error passes to the layer above, which may add to it.
type layer func(context.Context, request) result

// layers puts the request path together. A request goes down it once, from the left, and its
// result comes back up.
//
// Pacing lies below retries and redirects, so that every request on the wire is paced. It
// lies below receive, so that a long download does not count as in flight, and above the
// attempt, so that waiting does not count against the attempt's timeout.
func (p *pipeline) layers() layer {
	return p.retry(share(receive(p.followRedirects(p.holdID(p.pace(authorize(checkWrite(p.observer.observe(p.attempt)))))))))
}

// request is what goes down the layers.
type request struct {
	http *http.Request // the method, the URL and the headers
	path string        // for errors and events: without the base URL and the query
	body upload.Body
	// template is the method and the path with its ids folded, and pathID is the first of them.
	template, pathID string
	route.Traits
	budgets
	plan       *pacer.Plan // of the operation that it is part of
	credential credential
	read       bodyReader
	checks     []writeCheck
	untyped    bool // the user wrote it, for Client.Do or a Transport, and no provider did

	// The retry layer sets these.
	began   time.Time // when the first attempt began
	attempt int       // from 1
	inDoubt bool      // an earlier attempt at this write may have run
}

// budgets are the ledgers that a request waits on.
type budgets struct {
	account *account.Account
	// address, unless nil, holds a limit that this tenant shares with all at our network address.
	address *account.Account
}

func (r request) name() string { return r.http.Method + " " + redact.URLs(r.path) }

// result is what comes back up.
type result struct {
	err       *Error // nil for a success
	transient bool   // another attempt may end differently
	newToken  bool   // the server rejected the token, and another may be had
	effect    effect
	// repeatable says that the request may be sent again even if it is a write that may have run.
	repeatable bool
	load       account.Reading // what the account's 503s show

	response *http.Response // of the last attempt; nil if it got none
	answer   answer         // from the last attempt that got a response
	bucket   string         // the limit behind a refusal, if the reply names one
	perID    bool           // that limit is on one id alone
	// probing says that a refusal named no wait, so the pacer must try again to find where it ends.
	probing bool

	attempts int
	waited   time.Duration // for the pacer
}

// failure returns err as an error that is nil for a success.
func (r result) failure() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

func (r result) reply() *Reply {
	a := r.answer
	return &Reply{StatusCode: a.status, Header: a.header, RequestID: a.requestID(), RateLimits: a.rateLimits(), Requests: r.attempts, Waited: r.waited}
}

// answer is what a response said, apart from its body.
type answer struct {
	status          int // zero if there was no response
	header          http.Header
	arrived         time.Time
	requestIDHeader string // the vendor's own, if it has one
	limitheader.Report
}

// effect is what an attempt did on the server. Only effectOf decides it.
type effect int

const (
	notSent    effect = iota // the server never saw the request
	notRun                   // the server saw it and turned it down
	mayHaveRun               // nobody knows
	ran                      // the server reported a success
)

// leavesDoubt reports whether res is a failed write that may have changed something.
func (r request) leavesDoubt(res result) bool {
	return res.err != nil && !r.ReadOnly && res.effect >= mayHaveRun
}

// pipeline holds the settings of the layers. It does not change once it is made.
type pipeline struct {
	server
	policy          RetryPolicy
	observer        observer
	routes          route.Table
	headers         []limitheader.Names
	exactReset      bool
	requestIDHeader string
	classifier      func(*http.Response, []byte) ReplyClass // the user's; may be nil

	send layer // all the layers
}

// server is how to talk to the other side. It holds all that differs between a Client
// and a Transport.
type server struct {
	transport     http.RoundTripper
	timeout       time.Duration // for each attempt; zero for none
	readsBodies   bool          // false if the caller gets each reply with its body
	classify      func(*http.Response, []byte) Verdict
	checkRedirect func(next *http.Request, via []*http.Request) error // as in http.Client
}

func newPipeline(cfg config, profile Profile, s server) (*pipeline, error) {
	if profile.Limit < 0 || profile.Window < 0 || profile.Window > limitheader.LongestWindow {
		return nil, errors.New("signpace: the provider's limit or window is negative, or its window is over 32 days")
	}
	p := &pipeline{server: s, policy: cfg.policy, observer: cfg.observer, classifier: cfg.classifier, exactReset: profile.ExactReset, requestIDHeader: profile.RequestIDHeader}
	for _, r := range slices.Concat(profile.Routes, cfg.routes) {
		if err := addRoute(&p.routes, r); err != nil {
			return nil, fmt.Errorf("signpace: %w", err)
		}
	}
	for _, h := range profile.LimitHeaders {
		p.headers = append(p.headers, limitheader.Names{Name: h.Bucket, Limit: h.Limit, Remaining: h.Remaining, Reset: h.Reset, Window: h.Window})
	}
	p.send = p.layers()
	return p, nil
}

// locate works out what the path of req says about it.
func (p *pipeline) locate(req *request, path string) {
	req.path = path
	req.template, req.pathID = route.Fold(req.http.Method, path)
	req.Traits = p.routes.Match(req.http.Method, path)
}

// bucketName keeps a route's bucket apart from the account's own, whose name it may have.
func (r Route) bucketName() string {
	if r.Bucket == scope.KeyBucket {
		return r.Bucket + " (route)"
	}
	return r.Bucket
}

func addRoute(table *route.Table, r Route) error {
	if r.Window > limitheader.LongestWindow {
		return fmt.Errorf("route %q: a window may last 32 days at most", r.Pattern)
	}
	if r.Limit < 0 || r.Window < 0 || r.Limit > 0 && (r.Window == 0 || r.Bucket == "") {
		return fmt.Errorf("route %q: a limit needs a bucket and a window, and neither may be negative", r.Pattern)
	}
	traits := route.Traits{Exempt: r.Exempt, Keyed: r.Keyed, ReadOnly: r.ReadOnly}
	if r.Bucket != "" {
		traits.Buckets = []string{r.bucketName()}
	}
	if r.Tier {
		traits.Tier = r.bucketName()
	}
	return table.Add(r.Pattern, traits)
}

// receive is the layer that reads the body of a success. It lies below the retry layer, so
// that a body that is cut off is fetched again.
func receive(next layer) layer {
	return func(ctx context.Context, req request) result {
		res := next(ctx, req)
		if res.err != nil {
			return res
		}
		if err := req.read(res.response); err != nil {
			res.err = res.answer.error(err)
			_, res.transient = errors.AsType[replybody.CutOff](err)
		}
		return res
	}
}
