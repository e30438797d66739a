package bulk

import (
	"context"
	"fmt"
	"sync"

	"github.com/signpace/signpace"
)

// sendsPerQuotaRead is how often a run reads the quota again, since others on the account spend it too.
const sendsPerQuotaRead = 100

// quota counts a job's sends against the envelopes that the account's plan has left. The job must
// count them itself, because a vendor may take a send past the quota and charge for it.
type quota struct {
	client *signpace.Client

	mu        sync.Mutex
	unlimited bool
	known     bool // left has been read
	left      int
	sinceRead int  // sends
	heldBack  bool // a row was not sent for lack of quota
}

func newQuota(client *signpace.Client, job Job) *quota {
	return &quota{client: client, unlimited: job.ExceedQuota || !client.Profile().Offers.Quota}
}

// take reserves one envelope, and reports whether one was left.
func (q *quota) take(ctx context.Context) (bool, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.unlimited && (!q.known || q.sinceRead >= sendsPerQuotaRead) {
		if err := q.read(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case q.unlimited:
	case q.left == 0:
		q.heldBack = true
		return false, nil
	default:
		q.left--
		q.sinceRead++
	}
	return true, nil
}

// read never raises the count, because the vendor's does not include the sends that are under way.
func (q *quota) read(ctx context.Context) error {
	now, err := q.client.Envelopes.Quota(ctx)
	if err != nil {
		return fmt.Errorf("reading the account's quota, which Job.ExceedQuota skips: %w", err)
	}
	if !q.known || now.Left < q.left {
		q.left = now.Left
	}
	q.unlimited, q.known, q.sinceRead = !now.Limited, true, 0
	return nil
}

// giveBack returns the envelope of a row that was not sent after all.
func (q *quota) giveBack() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.left++
}

// err returns the error that ends a run which held rows back, or nil.
func (q *quota) err() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.heldBack {
		return nil
	}
	return &signpace.Error{
		Kind:    signpace.ErrQuotaExceeded,
		Message: "the account's plan has no envelopes left for the other rows; Job.ExceedQuota sends them anyway, which may raise the bill",
	}
}

// plannedQuota is the quota for [Results], which sends nothing and so reads it only once.
type plannedQuota struct {
	read bool
	signpace.Quota
}

// exceeded counts one more send, and reports whether it is past the quota. It ignores a failure to
// read the quota, since a run will meet the same failure and stop.
func (q *plannedQuota) exceeded(ctx context.Context, client *signpace.Client) bool {
	if !q.read && client.Profile().Offers.Quota {
		q.Quota, _ = client.Envelopes.Quota(ctx)
		q.read = true
	}
	q.Left--
	return q.Limited && q.Left < 0
}
