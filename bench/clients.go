package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/signpace/signpace"
)

const baseURL = "http://api.invalid"

// call makes one call, with whatever waiting and retrying its client does.
type call func(context.Context) error

// contender makes clients for a server. Clients that are given the same store may share it.
type contender struct {
	name string
	make func(s *server, store signpace.Store) (call, error)
}

var (
	paced    = contender{"signpace", newPaced}
	plain    = contender{"retryablehttp", func(s *server, _ signpace.Store) (call, error) { return retrying(s), nil }}
	handSet  = contender{"+ x/time/rate", newHandSet}
	sleepy   = contender{"sleep at 0", newSleepy}
	oracle   = contender{"oracle", newOracle}
	everyone = []contender{paced, plain, handSet, sleepy}
)

func newPaced(s *server, store signpace.Store) (call, error) {
	var opts []signpace.Option
	if store != nil {
		opts = append(opts, signpace.WithStore(store))
	}
	if s.provider == nil {
		rt, err := signpace.NewTransport(s, opts...)
		return get(&http.Client{Transport: rt}), err
	}
	client, err := signpace.New(s.provider(), "key", append(opts, signpace.WithBaseURL(baseURL), signpace.WithHTTPClient(s.client()))...)
	return func(ctx context.Context) error { return client.Do(ctx, http.MethodGet, "/v1/things", nil, nil) }, err
}

func get(client *http.Client) call {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			err = fmt.Errorf("status %d", resp.StatusCode)
		}
		return cmp.Or(err, resp.Body.Close())
	}
}

// retrying is go-retryablehttp with its defaults.
func retrying(transport http.RoundTripper) call {
	client := retryablehttp.NewClient()
	client.Logger, client.HTTPClient = nil, &http.Client{Transport: transport}
	return get(client.StandardClient())
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// newHandSet is told the limit, and spaces every attempt at 95% of it.
func newHandSet(s *server, _ signpace.Store) (call, error) {
	limiter := rate.NewLimiter(rate.Limit(0.95*float64(s.limit)/window.Seconds()), 1)
	return retrying(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if err := limiter.Wait(req.Context()); err != nil {
			return nil, err
		}
		return s.RoundTrip(req)
	})), nil
}

// newSleepy holds every attempt until Reset, or for a window, once Remaining is 0.
func newSleepy(s *server, _ signpace.Store) (call, error) {
	var mu sync.Mutex
	var resume time.Time
	return retrying(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		wait := time.Until(resume)
		mu.Unlock()
		time.Sleep(wait)
		resp, err := s.RoundTrip(req)
		if err != nil || cmp.Or(resp.Header.Get("Ratelimit-Remaining"), resp.Header.Get("X-Ratelimit-Remaining")) != "0" {
			return resp, err
		}
		mu.Lock()
		defer mu.Unlock()
		switch reset, err := strconv.ParseInt(cmp.Or(resp.Header.Get("Ratelimit-Reset"), resp.Header.Get("X-Ratelimit-Reset")), 10, 64); {
		case err != nil:
			resume = time.Now().Add(window)
		case s.vendor == "documenso":
			resume = time.Unix(reset, 0)
		default:
			resume = time.Now().Add(time.Duration(reset) * time.Second)
		}
		return resp, nil
	})), nil
}

// newOracle takes each token at the instant when the limiter has it, and then
// spends a round trip on the call. No client that learns from replies can be faster.
func newOracle(s *server, _ signpace.Store) (call, error) {
	return func(context.Context) error {
		s.oracleTurn <- struct{}{}
		for wait := s.oracleWait(); wait > 0; wait = s.oracleWait() {
			time.Sleep(wait)
		}
		<-s.oracleTurn
		s.travel()
		s.travel()
		return nil
	}, nil
}

func (s *server) oracleWait() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if down := time.Until(s.downUntil); down > 0 {
		return down
	}
	if d := s.ideal.Take(time.Now()); !d.Allowed {
		return min(max(time.Until(d.RetryAt), time.Microsecond), time.Second) // the plan may change
	}
	return 0
}

// memoryStore stands in for Redis, whose sockets would stop the virtual clock.
// Like redisstore, it reads, changes and then writes only if nobody else has.
type memoryStore struct {
	mu      sync.Mutex
	value   []byte
	version int
}

const storeRoundTrip = 500 * time.Microsecond

func (m *memoryStore) Update(ctx context.Context, _ string, change func([]byte, time.Time) []byte) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		old, version, now := m.value, m.version, time.Now()
		m.mu.Unlock()
		time.Sleep(storeRoundTrip)
		value := change(old, now)
		if value == nil {
			return nil
		}
		m.mu.Lock()
		unchanged := version == m.version
		if unchanged {
			m.value, m.version = value, version+1
		}
		m.mu.Unlock()
		if time.Sleep(storeRoundTrip); unchanged {
			return nil
		}
	}
	return ctx.Err()
}
