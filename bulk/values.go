package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/address"
)

// Values does what [Tracker.Refresh] does, and returns what the rows' fields hold.
//
// It reads an envelope's values once someone has signed it, and again only after another signature. If the
// vendor has a [signpace.Profile.PollInterval], it reads them once, when the envelope has ended. To spare
// a rerun those requests, it keeps the values in a private file: the journal's path with ".values" added.
// That file may be deleted at any time.
func (t *Tracker) Values(ctx context.Context) (*ValueTable, error) {
	if err := t.require(t.client.Profile().Offers.Values, "read the values of an envelope's fields"); err != nil {
		return nil, err
	}
	cache, err := t.openCache(true)
	if err != nil {
		return nil, err
	}
	defer cache.close()
	t.reset()
	if err := t.read(ctx, t.Rows); err != nil {
		return nil, err
	}
	if err := t.readValues(ctx, cache, where(t.Rows, t.hasValues)); err != nil {
		return nil, err
	}
	return t.tabulate(cache), nil
}

// checkPrefills reads the values of the rows in which a signer may have changed one since the last check.
func (t *Tracker) checkPrefills(ctx context.Context) error {
	rows := where(t.Rows, func(r *TrackedRow) bool { return t.hasValues(r) && r.prefillsUnchecked() })
	if len(rows) == 0 || !t.client.Profile().Offers.Values {
		return nil
	}
	// Nobody has asked for the values, so they go to disk only where an export could not read them again.
	cache, err := t.openCache(t.hasPollingRule())
	if err != nil {
		return stopped(err)
	}
	defer cache.close()
	return t.readValues(ctx, cache, rows)
}

func (t *Tracker) hasPollingRule() bool { return t.client.Profile().PollInterval > 0 }

// hasValues reports whether the row's values are worth a request. Under a polling rule, reading them after
// one signature could forbid reading them after the next. A cancelled envelope binds nobody, and some vendors drop it.
func (t *Tracker) hasValues(r *TrackedRow) bool {
	switch r.State {
	case StateCompleted, StateDeclined:
		return true
	case StateExpired:
		return r.signatures() > 0
	case StateWaiting:
		return r.signatures() > 0 && !t.hasPollingRule()
	default:
		return false
	}
}

// readValues puts the rows' current values in the cache, and compares them with what was prefilled.
func (t *Tracker) readValues(ctx context.Context, cache *valueCache, rows []*TrackedRow) error {
	missing := where(rows, func(r *TrackedRow) bool {
		_, cached := cache.get(r)
		return !cached
	})
	readErr := t.each(ctx, "reading values", missing, func(ctx context.Context, row *TrackedRow) error {
		fields, err := t.client.Envelopes.Values(ctx, row.EnvelopeID)
		if err != nil {
			return err
		}
		return stopped(cache.put(row, row.valuesOf(fields)))
	})

	var checked []*TrackedRow
	for _, row := range rows {
		values, read := cache.get(row)
		if read && row.prefillsUnchecked() {
			row.record.PrefillCheck = &journal.PrefillCheck{Stage: row.stage(), Changed: row.changedLabels(values)}
			checked = append(checked, row)
		}
	}
	for chunk := range slices.Chunk(checked, recordsPerWrite) {
		if err := t.save(chunk...); err != nil {
			return errors.Join(readErr, err)
		}
	}
	return readErr
}

// signatures counts those who have signed. It is zero for an envelope whose end the journal had already.
func (r *TrackedRow) signatures() (count int) {
	for _, p := range r.recipients {
		if p.status == signpace.StatusCompleted {
			count++
		}
	}
	return count
}

// stage names the envelope and how far it has come. Its values change only when its stage does.
func (r *TrackedRow) stage() string {
	if r.record.Outcome != nil {
		return r.EnvelopeID + " ended"
	}
	return fmt.Sprint(r.EnvelopeID, " ", r.signatures())
}

func (r *TrackedRow) prefillsUnchecked() bool {
	return len(r.record.Prefills) > 0 && (r.record.PrefillCheck == nil || r.record.PrefillCheck.Stage != r.stage())
}

// Changed returns the labels of the prefilled values that a signer has changed or cleared, as last
// found by [Tracker.Refresh] or [Tracker.Values].
func (r *TrackedRow) Changed() []string {
	if r.record.PrefillCheck == nil {
		return nil
	}
	return slices.Clone(r.record.PrefillCheck.Changed)
}

// valuesOf gives each field its owner's place on the row. An owner whom the row lacks, such as one who
// was replaced at the vendor, takes the first place that is left.
func (r *TrackedRow) valuesOf(fields []signpace.FieldValue) []fieldValue {
	places, taken := map[string]int{"": 0}, map[int]bool{} // by recipient id; the sender has none
	for _, f := range fields {
		for i, s := range r.Signers {
			_, placed := places[f.RecipientID]
			if !placed && !taken[i+1] && address.Same(s.Email, f.Email) {
				places[f.RecipientID], taken[i+1] = i+1, true
			}
		}
	}
	values := make([]fieldValue, len(fields))
	for i, f := range fields {
		place, placed := places[f.RecipientID]
		if !placed {
			place = 1
			for taken[place] {
				place++
			}
			places[f.RecipientID], taken[place] = place, true
		}
		values[i] = fieldValue{Signer: place, Label: f.Label, Text: f.Value}
	}
	return values
}
