package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/pace/sleep"
	"github.com/signpace/signpace/internal/text/address"
)

// Values does what [Tracker.Refresh] does, and returns what the rows' fields hold.
//
// It reads an envelope's values once someone has signed it, and again only after another signature. If the
// vendor has a [signpace.Profile.PollInterval], it reads them once, when the envelope has ended. If Refresh
// has just read them there, Values first waits for the rest of that interval.
//
// To spare a rerun those requests, it keeps the values in a private file: the journal's path with ".values"
// added. That file may be deleted at any time.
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
	cache, err := t.openCache(false) // nobody has asked for the values, so they must not go to disk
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
	if err := t.awaitPollingRule(ctx, missing); err != nil {
		return err
	}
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
			row.record.PrefillCheck = &journal.PrefillCheck{Stage: row.stage(), At: time.Now().Unix(), Changed: row.changedLabels(values)}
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

// awaitPollingRule waits until the vendor lets us read again the values that a check has read and not kept.
func (t *Tracker) awaitPollingRule(ctx context.Context, rows []*TrackedRow) error {
	var last int64
	for _, row := range rows {
		if check := row.record.PrefillCheck; check != nil && check.Stage == row.stage() {
			last = max(last, check.At+1) // the stored time is rounded down
		}
	}
	interval := t.client.Profile().PollInterval
	wait := min(time.Until(time.Unix(last, 0).Add(interval)), interval)
	if wait <= 0 {
		return nil
	}
	defer t.begin(fmt.Sprintf("waiting %s, since the vendor limits how often values are read", wait.Round(time.Second)), len(rows))()
	return stopped(sleep.For(ctx, wait))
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
// took over at the vendor, takes the first place whose signer has left the envelope.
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
	for i, s := range r.Signers {
		taken[i+1] = taken[i+1] || r.isOnEnvelope(s.Email) // a signer may have no field with a value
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

// isOnEnvelope reports whether the envelope is known to have the signer, as just read or as it ended.
func (r *TrackedRow) isOnEnvelope(email string) bool {
	if r.record.Outcome == nil {
		return r.recipientAt(email) != nil
	}
	return slices.ContainsFunc(r.record.Outcome.Signers, func(s journal.Signer) bool { return address.Same(s.Email, email) })
}
