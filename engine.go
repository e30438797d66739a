package signpace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/signpace/signpace/internal/limitheader"
	"github.com/signpace/signpace/internal/pacer"
)

// engine is the part of pacing and retrying that a Client and a Transport have in common.
type engine struct {
	base       http.RoundTripper
	policy     RetryPolicy
	observer   observer
	routes     []route
	headers    []limitheader.Names
	exactReset bool
	pacing     pacer.Config
}

func newEngine(cfg config, profile Profile, base http.RoundTripper) (*engine, error) {
	if profile.Limit < 0 || profile.Window < 0 || profile.Window > limitheader.LongestWindow {
		return nil, errors.New("signpace: the provider's limit or window is negative, or its window is over 32 days")
	}
	if base == nil {
		base = http.DefaultTransport
	}
	e := &engine{base: base, policy: cfg.policy, observer: cfg.observer, exactReset: profile.ExactReset}
	refill := map[Refill]pacer.Refill{RefillFixed: pacer.Fixed, RefillRolling: pacer.Rolling}[profile.Refill]
	e.pacing = pacer.Config{
		Key:          pacer.Spec{Limit: profile.Limit, Window: profile.Window, Refill: refill},
		Reserve:      cfg.reserve,
		Adaptive:     !cfg.reserveChosen,
		Ceiling:      cfg.ceiling,
		MaxWait:      cfg.policy.MaxWait,
		WaitForQuota: cfg.policy.WaitForQuota,
		Store:        cfg.store,
		OnStore:      cfg.observer.storeChanged,
	}
	for i, r := range slices.Concat(profile.Routes, cfg.routes) {
		parsed, err := parseRoute(r)
		if err != nil {
			return nil, fmt.Errorf("signpace: %w", err)
		}
		e.routes = append(e.routes, parsed)
		if r.Bucket != "" {
			e.pacing.Routes = append(e.pacing.Routes, pacer.Spec{Name: r.Bucket, Limit: r.Limit, Window: r.Window, ByUser: i >= len(profile.Routes)})
		}
	}
	for _, h := range profile.LimitHeaders {
		e.headers = append(e.headers, limitheader.Names{Name: h.Bucket, Limit: h.Limit, Remaining: h.Remaining, Reset: h.Reset, Window: h.Window})
	}
	return e, nil
}

// account is the state of one credential at one origin.
type account struct {
	pacer  *pacer.Pacer
	budget retryBudget
}

func (e *engine) newAccount(id identity) *account {
	cfg := e.pacing
	cfg.StoreKey = hex.EncodeToString(id[:])
	return &account{pacer: pacer.New(cfg)}
}

// identity stands for an origin and its credentials without revealing them.
type identity [sha256.Size]byte

func identify(origin *url.URL, credentials ...string) identity {
	text := make([]byte, 0, 256)
	text = append(append(append(text, origin.Scheme...), "://"...), origin.Host...)
	for _, credential := range credentials {
		text = append(append(text, 0), credential...)
	}
	return sha256.Sum256(text)
}
