package dropboxsign

import (
	"context"

	"github.com/signpace/signpace"
)

var _ signpace.QuotaGetter = (*provider)(nil)

// GetQuota implements [signpace.QuotaGetter]. Sends in test mode are free, so they have no quota.
func (p *provider) GetQuota(ctx context.Context, call *signpace.Call) (signpace.Quota, error) {
	if p.testMode {
		return signpace.Quota{}, nil
	}
	var reply struct {
		Account struct {
			Quotas struct {
				Left *int `json:"api_signature_requests_left"`
			} `json:"quotas"`
		} `json:"account"`
	}
	err := call.Do(ctx, signpace.Request{Path: "/account"}, &reply)
	left := reply.Account.Quotas.Left
	if err != nil || left == nil {
		return signpace.Quota{}, err
	}
	return signpace.Quota{Limited: true, Left: max(*left, 0)}, nil
}
