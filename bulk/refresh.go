package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/signpace/signpace"
)

// Refresh reads the envelopes, and updates [Tracker.Rows]. It does not read an envelope again that
// the journal has as completed, declined or cancelled.
//
// If a row has prefilled values that its signers can change, Refresh also reads its values when
// [Tracker.Values] would, to update [TrackedRow.Changed].
func (t *Tracker) Refresh(ctx context.Context) error {
	t.reset()
	if err := t.read(ctx, t.Rows); err != nil {
		return err
	}
	return t.checkPrefills(ctx)
}

// read reads the envelopes of those rows that the current operation has not read yet.
func (t *Tracker) read(ctx context.Context, rows []*TrackedRow) error {
	if err := t.require(t.client.Profile().Offers.Get, "read an envelope"); err != nil {
		return err
	}
	unread := where(rows, func(r *TrackedRow) bool { return r.State == StateUnread && r.Err == nil })
	return t.inChunks(ctx, "reading envelopes", unread, max(t.client.Profile().BatchSize, 1), func(ctx context.Context, chunk []*TrackedRow) error {
		missed, err := t.fetch(ctx, chunk...)
		for _, row := range missed {
			row.Err = err
		}
		return err
	})
}

// fetch reads the rows' envelopes, and stores those that have ended. It uses GetMany even for one,
// because Get counts against a vendor's polling rule.
func (t *Tracker) fetch(ctx context.Context, rows ...*TrackedRow) (missed []*TrackedRow, _ error) {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.EnvelopeID)
	}
	envs, err := t.client.Envelopes.GetMany(ctx, ids)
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

	var ended []*TrackedRow
	for _, row := range rows {
		if err != nil && slices.Contains(unread, row.EnvelopeID) {
			missed = append(missed, row)
			continue
		}
		changed := row.update(found[row.EnvelopeID])
		if changed {
			ended = append(ended, row)
		}
	}
	if errors.Is(err, signpace.ErrNotFound) { // GetMany skips unknown ids, so this 404 is about the URL
		err = stopped(fmt.Errorf("%w; check the base URL", err))
	}
	return missed, cmp.Or(t.save(ended...), err)
}

// reread reads one row's envelope again.
func (t *Tracker) reread(ctx context.Context, row *TrackedRow) error {
	_, err := t.fetch(ctx, row)
	return err
}
