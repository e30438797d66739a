package bulk

import (
	"context"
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
// It reads an envelope's values once someone has signed it. If the vendor has a [signpace.Profile.PollInterval],
// it reads them only when the envelope has ended. If Refresh has just read them there, Values first waits
// for the rest of that interval.
//
// To spare a rerun those requests, it keeps the values of ended envelopes in a private file: the journal's
// path with ".values" added. That file may be deleted at any time.
func (t *Tracker) Values(ctx context.Context) (*ValueTable, error) {
	if err := t.require(t.client.Profile().Offers.Values, "read the values of an envelope's fields"); err != nil {
		return nil, err
	}
	cache, err := openCache(t.params.Journal+".values", t.readOnly)
	if err != nil {
		return nil, err
	}
	defer cache.close()
	t.reset()
	if err := t.read(ctx, t.Rows); err != nil {
		return nil, err
	}
	due := where(t.Rows, func(r *TrackedRow) bool {
		_, cached := cache.get(r)
		return t.hasValues(r) && (!cached || r.prefillsUnchecked())
	})
	err = t.readValues(ctx, due, func(row *TrackedRow, values []fieldValue) error {
		cache.put(row, values)
		// Until an envelope ends, its sender may edit it. Under a polling rule only ended ones are read.
		if row.record.Outcome == nil && !t.hasPollingRule() {
			return nil
		}
		return stopped(cache.store(row, values))
	})
	if err != nil {
		return nil, err
	}
	return t.tabulate(cache), nil
}

// checkPrefills reads the values of the rows in which a signer may have changed one since the last check.
// Nobody has asked for those values, so it keeps none.
func (t *Tracker) checkPrefills(ctx context.Context) error {
	if !t.client.Profile().Offers.Values {
		return nil
	}
	due := where(t.Rows, func(r *TrackedRow) bool { return t.hasValues(r) && r.prefillsUnchecked() })
	return t.readValues(ctx, due, func(*TrackedRow, []fieldValue) error { return nil })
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

// readValues reads each row's values, compares them with what was prefilled, and passes them to use.
// It stores each comparison at once, so that the run after a kill knows when the values were read.
func (t *Tracker) readValues(ctx context.Context, rows []*TrackedRow, use func(*TrackedRow, []fieldValue) error) error {
	if err := t.awaitPollingRule(ctx, rows); err != nil {
		return err
	}
	return t.each(ctx, "reading values", rows, func(ctx context.Context, row *TrackedRow) error {
		fields, err := t.client.Envelopes.Values(ctx, row.EnvelopeID)
		if err != nil {
			return err
		}
		if row.recipients == nil && !row.addressesTellPlaces(fields) {
			if err := t.reread(ctx, row); err != nil {
				return err
			}
		}
		values := row.valuesOf(fields)
		if len(row.record.Prefills) > 0 {
			row.record.PrefillCheck = &journal.PrefillCheck{Stage: row.stage(), At: time.Now().Unix(), Changed: row.changedLabels(values)}
			if err := t.save(row); err != nil {
				return err
			}
		}
		return use(row, values)
	})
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

// stage names the envelope and how far it has come. What signers have entered changes only when its stage does.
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

// addressesTellPlaces reports whether each field's owner has exactly one place on the row. If not,
// only the envelope's list of recipients can tell which place is theirs.
func (r *TrackedRow) addressesTellPlaces(fields []signpace.FieldValue) bool {
	for _, f := range fields {
		places := 0
		for _, s := range r.Signers {
			if address.Same(s.Email, f.Email) {
				places++
			}
		}
		if f.RecipientID != "" && places != 1 {
			return false
		}
	}
	return true
}

// valuesOf gives each field its owner's place on the row. An owner whom the row lacks, such as one who
// took over at the vendor, takes the first place whose signer has left the envelope.
func (r *TrackedRow) valuesOf(fields []signpace.FieldValue) []fieldValue {
	owners := slices.Clone(r.recipients) // these come first, since a signer may have no field with a value
	for _, f := range fields {
		owners = append(owners, recipient{Signer: journal.Signer{Email: f.Email}, id: f.RecipientID})
	}
	places, taken := map[string]int{"": 0}, map[int]bool{} // by recipient id; the sender has none
	for _, owner := range owners {
		for i, s := range r.Signers {
			_, placed := places[owner.id]
			if !placed && !taken[i+1] && address.Same(s.Email, owner.Email) {
				places[owner.id], taken[i+1] = i+1, true
			}
		}
	}
	for _, owner := range owners {
		if _, placed := places[owner.id]; placed {
			continue
		}
		place := 1
		for taken[place] {
			place++
		}
		places[owner.id], taken[place] = place, true
	}

	values := make([]fieldValue, len(fields))
	for i, f := range fields {
		values[i] = fieldValue{Signer: places[f.RecipientID], Label: f.Label, Text: f.Value}
	}
	return values
}
