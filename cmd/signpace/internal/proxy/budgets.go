package proxy

import (
	"encoding/json"
	"net/http"
	"time"
)

// BudgetsPath is where the proxy shows its budgets. It is the only path that is not forwarded.
const BudgetsPath = "/_signpace/budgets"

// budget is a [signpace.RateLimit] as JSON. It has no routes, since some APIs put the credential in the path.
type budget struct {
	Account   int     `json:"account"`
	Bucket    string  `json:"bucket"`
	Limit     int     `json:"limit"`
	Remaining int     `json:"remaining"`
	Window    float64 `json:"window_seconds,omitempty"`
	ResetsIn  int     `json:"resets_in_seconds,omitempty"`
	InFlight  int     `json:"in_flight"`
	Waiting   int     `json:"waiting"`
}

func (p *Proxy) showBudgets(w http.ResponseWriter) {
	report := struct {
		Calls   int64    `json:"calls"`
		Budgets []budget `json:"budgets"`
	}{p.calls.Load(), []budget{}}
	for _, limit := range p.transport.RateLimits() {
		report.Budgets = append(report.Budgets, budget{
			Account: limit.Account, Bucket: limit.Bucket, Limit: limit.Limit, Remaining: limit.Remaining,
			Window: limit.Window.Seconds(), ResetsIn: wholeSeconds(max(time.Until(limit.Reset), 0)),
			InFlight: limit.InFlight, Waiting: limit.Waiting,
		})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(report) // fails only if the caller has gone
}
