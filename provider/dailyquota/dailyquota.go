// Package dailyquota is the provider for an API that allows 300 calls in a rolling
// minute and has an allowance per UTC day besides.
//
// It follows a signing vendor's page on limits that names neither the vendor nor
// its endpoints. So it needs [signpace.WithBaseURL], and has no typed calls: use
// [signpace.Client.Do]. Every write carries an idempotency key.
package dailyquota

import (
	"errors"
	"net/http"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

type provider struct{ daily []signpace.LimitHeaders }

// An Option configures the provider.
type Option func(*provider)

// WithDailyHeaders names the headers that report the daily allowance. Names such as
// X-RateLimit-Remaining-Daily and X-RateLimit-Day-Remaining are read without it.
// Only remaining is required.
func WithDailyHeaders(limit, remaining, reset string) Option {
	return func(p *provider) {
		p.daily = []signpace.LimitHeaders{{Bucket: "daily", Limit: limit, Remaining: remaining, Reset: reset, Window: 24 * time.Hour}}
	}
}

// New returns the provider, to pass to [signpace.New].
func New(opts ...Option) signpace.Provider {
	p := &provider{}
	for _, opt := range opts {
		if opt != nil {
			opt(p)
		}
	}
	return p
}

func (p *provider) Profile() (signpace.Profile, error) {
	if len(p.daily) > 0 && p.daily[0].Remaining == "" {
		return signpace.Profile{}, errors.New("WithDailyHeaders: the name of the remaining header is empty")
	}
	return signpace.Profile{
		Name:         "dailyquota",
		Limit:        300,
		Window:       time.Minute,
		Refill:       signpace.RefillRolling,
		LimitHeaders: p.daily,
		Routes:       []signpace.Route{{Pattern: "/{path...}", Keyed: true}},
	}, nil
}

func (*provider) Classify(_ *http.Response, body []byte) signpace.Verdict {
	return wire.Classify(body, wire.Kinds{
		"daily-quota-exceeded": signpace.ErrQuotaExceeded,
		"not_complete":         signpace.ErrNotReady, // not documented by the vendor; kept for compatibility
	})
}
