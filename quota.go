package signpace

import "context"

// Quota is how many more envelopes an account's plan includes.
type Quota struct {
	// Limited is false if the vendor reports no limit. Left then means nothing.
	Limited bool
	Left    int
}

// QuotaGetter provides [EnvelopeService.Quota].
type QuotaGetter interface {
	GetQuota(ctx context.Context, call *Call) (Quota, error)
}

// Quota asks the vendor how many more envelopes the account's plan includes. Some vendors don't
// refuse a send past that, but charge for it, so package bulk asks before it sends.
func (s *EnvelopeService) Quota(ctx context.Context, opts ...CallOption) (Quota, error) {
	var quota Quota
	err := operate(ctx, s.client, "Envelopes.Quota", nil, opts, func(ctx context.Context, op QuotaGetter, call *Call) (err error) {
		quota, err = op.GetQuota(ctx, call)
		return err
	})
	return quota, err
}
