package bulk

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/address"
)

// ReplaceParams describe a change to one person on all their rows.
type ReplaceParams struct {
	Signer      string // the address to replace
	Email, Name string // an empty Name stays as it is
	// RevokeLink refuses a new address unless the vendor is certain to end the old link.
	RevokeLink bool
	// Confirm is asked before the first change, and its error ends the call. It may be nil.
	Confirm func(rows []*TrackedRow, from, to Signer) error
}

// Replacements is the result of [Tracker.Replace]. It counts rows.
type Replacements struct {
	Replaced int
	Queued   int // of those, the ones that invite the new signer only when their turn comes

	Already int // had the new signer
	Ended   int // the person has signed or declined, or the envelope has ended, so they were left alone
	NotSent int // have no envelope, and a later [Run] sends them to whoever its rows name
	// OutOfReach are the rows that may have an open envelope which this job can't change, as when it is in doubt.
	OutOfReach []*TrackedRow
}

// plannedChange is a correction, with what the journal must hold before it is requested.
type plannedChange struct {
	change  *journal.Correction
	records map[string]journal.Record
}

// Replace is [Tracker.Correct] for every envelope that still waits for a person, whether or not their
// turn has come. A later [Run] mails nobody for the person's sent rows, whichever address they have.
func (t *Tracker) Replace(ctx context.Context, params ReplaceParams) (total Replacements, _ error) {
	each := CorrectParams{Signer: strings.TrimSpace(params.Signer), Email: params.Email, Name: params.Name}
	if err := t.startCorrecting(&each); err != nil {
		return total, err
	}
	rows, err := t.rowsOf(ctx, t.Rows, each.Signer, func(r *TrackedRow) bool {
		change := r.record.Correction // a repeat finds the rows that an earlier call has changed
		return r.signerAt(each.Signer) >= 0 || change != nil && address.Same(change.From.Email, each.Signer) && address.Same(change.To.Email, each.Email)
	})
	if err != nil {
		return total, err
	}
	if err := t.readForCorrection(ctx, rows); err != nil {
		return total, err
	}

	plans, unasked, err := t.planReplacement(rows, each, &total)
	if err != nil {
		return Replacements{}, err
	}
	due := where(rows, func(r *TrackedRow) bool { return plans[r].change != nil })
	if len(due) > 0 && params.Confirm != nil {
		first := plans[due[0]].change
		if err := params.Confirm(due, signerOf(first.From), signerOf(first.To)); err != nil {
			return Replacements{}, err
		}
	}
	if err := t.keep(unasked, rows...); err != nil {
		return total, err
	}

	var mu sync.Mutex
	err = t.each(ctx, "correcting", due, func(ctx context.Context, row *TrackedRow) error {
		plan := plans[row]
		done, err := t.apply(ctx, row, plan.change, plan.records, requestFor(plan.change, params.RevokeLink))
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		total.Replaced++
		if done.Recipient.Status == signpace.StatusQueued {
			total.Queued++
		}
		return nil
	})
	return total, err
}

// planReplacement returns the changes to request, and the records to store for the rows that need no
// request. It counts those rows in total.
func (t *Tracker) planReplacement(rows []*TrackedRow, params CorrectParams, total *Replacements) (map[*TrackedRow]plannedChange, map[string]journal.Record, error) {
	plans, unasked := map[*TrackedRow]plannedChange{}, map[string]journal.Record{}
	for _, row := range rows {
		change, err := row.planCorrection(params)
		waiting := row.State == StateWaiting || row.State == StateExpired && row.cancellable()
		switch {
		case row.State == StateNotSent, row.State == StateFailed:
			total.NotSent++
			continue
		case row.Err != nil: // it could not be read
		case row.State == StateInDoubt, row.State == StateUntracked, row.State == StateOther, row.State == StateGone:
			total.OutOfReach = append(total.OutOfReach, row)
		case !waiting || errors.Is(err, errHasSigned):
			total.Ended++
		case err != nil:
			t.refuse(row, err)
		default:
			records, err := t.recordsFor(row, change)
			switch {
			case errors.Is(err, errAddressTaken):
				t.refuse(row, err)
			case err != nil:
				return nil, nil, err
			case change.Done:
				total.Already++
				maps.Copy(unasked, records)
			default:
				plans[row] = plannedChange{change, records}
			}
			continue
		}
		// The envelope keeps the old address, but the user may still put the new one on every row of the sheet.
		edited := row.who()
		for i, s := range edited.Signers {
			if address.Same(s.Email, params.Signer) {
				edited.Signers[i].Email = params.Email
			}
		}
		key, err := t.aliasFor(row, edited)
		if err != nil && !errors.Is(err, errAddressTaken) {
			return nil, nil, err
		}
		if key != "" {
			unasked[key] = aliasOf(row.key)
		}
	}
	return plans, unasked, nil
}

// refuse fails one row, for a reason that a repeat would not change.
func (t *Tracker) refuse(row *TrackedRow, cause error) {
	row.Err = refusal{cause}
	t.finish([]*TrackedRow{row}, false)
}

// refusal matches [signpace.ErrInvalidRequest], as the vendor's own refusals do.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, signpace.ErrInvalidRequest} }
