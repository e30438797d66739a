package followup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/signpace/signpace"
)

// Read finds out where the rows stand. It makes no request for an envelope that the journal has as
// ended, or that this Job has read already.
func (j *Job) Read(ctx context.Context, rows []*Row) error {
	_, probe := j.client.Envelopes.GetMany(ctx, nil)
	if err := j.offers("read an envelope", probe); err != nil {
		return err
	}
	unread := where(rows, func(r *Row) bool { return r.Status == Unread && r.Err == nil })
	return j.inChunks(ctx, "reading envelopes", unread, max(j.client.Profile().BatchSize, 1), func(ctx context.Context, chunk []*Row) error {
		missed, err := j.fetch(ctx, chunk...)
		for _, row := range missed {
			row.Err = err
		}
		return err
	})
}

// fetch reads the rows' envelopes, and stores those that have ended. It uses GetMany even for one,
// because Get counts against a vendor's polling rule.
func (j *Job) fetch(ctx context.Context, rows ...*Row) (missed []*Row, _ error) {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.Envelope)
	}
	envs, err := j.client.Envelopes.GetMany(ctx, ids)
	found := map[string]*signpace.Envelope{}
	for _, env := range envs {
		found[env.ID] = env
	}
	if len(ids) == 1 && len(envs) == 1 { // the vendor may spell the id in its own way
		found[ids[0]] = envs[0]
	}
	unread := ids
	if e, ok := errors.AsType[*signpace.Error](err); ok && len(e.Unread) > 0 {
		unread = e.Unread
	}

	var ended []*Row
	for _, row := range rows {
		if err != nil && slices.Contains(unread, row.Envelope) {
			missed = append(missed, row)
			continue
		}
		changed := row.update(found[row.Envelope])
		if changed {
			ended = append(ended, row)
		}
	}
	if errors.Is(err, signpace.ErrNotFound) { // an unknown id is no error to GetMany
		err = stopped(fmt.Errorf("%w; check the base URL", err))
	}
	return missed, cmp.Or(j.save(ended...), err)
}

// refresh reads one row's envelope again.
func (j *Job) refresh(ctx context.Context, row *Row) error {
	_, err := j.fetch(ctx, row)
	return err
}
