package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/pace/sleep"
	"github.com/signpace/signpace/internal/text/address"
)

// settleTime is how long any vendor may go on with a request whose reply was lost.
const settleTime = time.Minute

// CorrectParams describe a change to one signer.
type CorrectParams struct {
	Row string // an id, an address or a line number
	// Signer is the address to replace. It is needed if the row has several signers and Row is not an address.
	Signer      string
	Email, Name string // an empty Name stays as it is
	// RevokeLink refuses a new address unless the vendor is certain to end the old link.
	RevokeLink bool
	// Confirm is asked before the change, and its error ends the call. It may be nil.
	Confirm func(row *TrackedRow, from, to Signer) error
}

// Correction is the result of [Tracker.Correct].
type Correction struct {
	Row *TrackedRow // its Err is set if the correction failed
	// Already means that the envelope had the address and the name, so the vendor was asked for nothing.
	Already    bool
	NewAddress bool
	signpace.Correction
}

// Correct changes one signer's address, which ends the old link. It records the change in the journal
// first, so a later [Run] mails nobody for that row, whether it has the old address or the new one.
func (t *Tracker) Correct(ctx context.Context, params CorrectParams) (Correction, error) {
	params.Email, params.Name = strings.TrimSpace(params.Email), strings.TrimSpace(params.Name)
	if err := address.Check(params.Email); err != nil {
		return Correction{}, err
	}
	err := t.startWriting(t.client.Profile().Offers.Correct, "correct a signer")
	if errors.Is(err, errors.ErrUnsupported) {
		return Correction{}, fmt.Errorf("%w; %s", err, t.instead())
	}
	if err != nil {
		return Correction{}, err
	}
	rows, err := t.choose(ctx, []string{params.Row})
	if err != nil {
		return Correction{}, err
	}
	row := rows[0]
	if err := t.readForCorrection(ctx, row); err != nil {
		return Correction{}, err
	}
	change, err := row.planCorrection(params)
	if err != nil {
		return Correction{}, fmt.Errorf("%s: %w", row, err)
	}
	records, err := t.recordsFor(row, change)
	if err != nil {
		return Correction{}, err
	}

	result := Correction{Row: row, Already: change.Done, NewAddress: !address.Same(change.From.Email, change.To.Email)}
	if change.Done {
		return result, t.keep(row, records)
	}
	if params.Confirm != nil {
		if err := params.Confirm(row, signerOf(change.From), signerOf(change.To)); err != nil {
			return Correction{}, err
		}
	}
	finished := false
	err = t.each(ctx, "correcting", rows, func(ctx context.Context, row *TrackedRow) (err error) {
		result.Correction, err = t.apply(ctx, row, change, records, requestFor(change, params.RevokeLink))
		finished = err == nil
		return err
	})
	if finished { // report success even if ctx ended just after it
		return result, nil
	}
	return result, err
}

// instead says how to replace an envelope that can't be corrected. That depends on whether the job's rows have ids.
func (t *Tracker) instead() string {
	if t.journal.Header().Identity == byID {
		return "instead, cancel the row with signpace cancel --row, correct it in the sheet and give it a new id, and run bulk again"
	}
	return "instead, cancel the row with signpace cancel --row, correct its address in the sheet, and run bulk again " +
		"(if only a name changes, send that row alone with a new journal)"
}

// readForCorrection reads the row's envelope. If an earlier correction was interrupted and the envelope
// does not show it, it waits up to a minute for it. If it never appears, it is removed from the journal.
func (t *Tracker) readForCorrection(ctx context.Context, row *TrackedRow) error {
	err := t.read(ctx, []*TrackedRow{row})
	if err = cmp.Or(err, row.Err); err != nil {
		return stopped(err)
	}
	earlier := row.record.Correction
	if earlier == nil || earlier.Done || row.recipients == nil || row.shows(earlier.To) {
		return nil
	}
	if wait := min(time.Until(fromUnix(earlier.RequestedAt).Add(settleTime)), settleTime); wait > 0 {
		end := t.begin("waiting a minute at most, since the earlier correction may still arrive", 1)
		err := sleep.For(ctx, wait)
		end()
		if err = cmp.Or(err, t.reread(ctx, row)); err != nil {
			return stopped(err)
		}
	}
	if row.shows(earlier.To) {
		return nil
	}
	return t.takeBack(row)
}

func (r *TrackedRow) recipientAt(email string) *recipient {
	i := slices.IndexFunc(r.recipients, func(p recipient) bool { return address.Same(p.Email, email) })
	if i < 0 {
		return nil
	}
	return &r.recipients[i]
}

// shows reports whether the envelope has the signer. An empty name matches any.
func (r *TrackedRow) shows(s journal.Signer) bool {
	p := r.recipientAt(s.Email)
	return p != nil && (s.Name == "" || s.Name == p.Name)
}

// planCorrection returns the change to make. It is Done if the envelope has it already.
func (r *TrackedRow) planCorrection(params CorrectParams) (*journal.Correction, error) {
	switch r.State {
	case StatePending, StateExpired:
	case StateNotSent, StateFailed:
		return nil, errors.New("it was not sent; correct it in the sheet, and run bulk again")
	case StateInDoubt:
		return nil, errors.New("it is in doubt; run bulk with the sheet as it was to settle it, and then correct it")
	default:
		return nil, fmt.Errorf("it is %s, and only a pending envelope can be corrected", r.State)
	}
	to := journal.Signer{Email: params.Email, Name: params.Name}
	earlier := r.record.Correction
	if earlier != nil && !earlier.Done {
		if !address.Same(earlier.To.Email, to.Email) || earlier.To.Name != to.Name {
			return nil, fmt.Errorf("its correction to the address %q and the name %q is not finished; run that one again first", earlier.To.Email, earlier.To.Name)
		}
		resumed := *earlier
		return &resumed, nil
	}

	from, err := r.signerToCorrect(params)
	if err != nil {
		return nil, err
	}
	old, target := r.recipientAt(from.Email), r.recipientAt(to.Email)
	switch {
	case old == nil && target == nil:
		return nil, fmt.Errorf("its envelope has no signer %s", from.Email)
	case target != nil && old != nil && target != old, !address.Same(from.Email, to.Email) && r.signerAt(to.Email) >= 0:
		return nil, fmt.Errorf("another of its signers has the address %s", to.Email)
	}
	p := cmp.Or(old, target) // someone may have changed the address at the vendor
	done := r.shows(to)
	if !done && (p.status == signpace.StatusCompleted || p.status == signpace.StatusDeclined) {
		return nil, fmt.Errorf("%s has already signed or declined", p.Email)
	}
	return &journal.Correction{RecipientID: p.id, From: from, To: to, CorrectedBefore: r.record.Corrected, Done: done}, nil
}

func (r *TrackedRow) signerAt(email string) int {
	return slices.IndexFunc(r.Signers, func(s Signer) bool { return address.Same(s.Email, email) })
}

func (r *TrackedRow) signerToCorrect(params CorrectParams) (journal.Signer, error) {
	email := cmp.Or(params.Signer, params.Row)
	if earlier := r.record.Correction; earlier != nil && r.signerAt(email) < 0 && address.Same(earlier.From.Email, email) {
		email = earlier.To.Email
	}
	switch i := r.signerAt(email); {
	case i >= 0:
		return r.who().Signers[i], nil
	case params.Signer != "":
		return journal.Signer{}, fmt.Errorf("it has no signer %s", params.Signer)
	case len(r.Signers) == 1:
		return r.who().Signers[0], nil
	}
	return journal.Signer{}, errors.New("it has several signers; name the address to replace with --signer")
}

// replaced returns the row's Who with one signer changed. An empty name stays as it is.
func (r *TrackedRow) replaced(email string, with journal.Signer) journal.Who {
	who := r.who()
	if i := r.signerAt(email); i >= 0 {
		who.Signers[i] = journal.Signer{Email: with.Email, Name: cmp.Or(with.Name, who.Signers[i].Name)}
	}
	return who
}

// recordsFor returns what the journal must hold before the change is requested.
func (t *Tracker) recordsFor(row *TrackedRow, change *journal.Correction) (map[string]journal.Record, error) {
	rec := row.record
	rec.Who = row.replaced(change.From.Email, change.To)
	if change.Done && slices.Equal(rec.Signers, row.who().Signers) {
		return nil, nil
	}
	rec.Corrected, rec.Correction = true, change
	records := map[string]journal.Record{row.key: rec}

	header := t.journal.Header()
	key := header.Key(rec.Addresses())
	if header.Identity == byID || key == row.key {
		return records, nil
	}
	holder, err := t.journal.Get(key)
	switch {
	case err != nil:
		return nil, err
	case vacant(holder):
		change.AddedKey = key
		records[key] = journal.Record{Status: journal.Sent, SameAs: row.key}
	case holder.SameAs != row.key:
		return nil, fmt.Errorf("another row of the job has or had the address %s, and bulk could not tell the two apart; cancel %s instead", change.To.Email, row)
	}
	return records, nil
}

// keep stores records, which may include the row's own.
func (t *Tracker) keep(row *TrackedRow, records map[string]journal.Record) error {
	if err := t.put(records); err != nil {
		return err
	}
	if rec, ok := records[row.key]; ok {
		row.record = rec
		row.setWho(rec.Who)
	}
	return nil
}

// apply makes the change at the vendor, and keeps the journal in step with it.
func (t *Tracker) apply(ctx context.Context, row *TrackedRow, change *journal.Correction, records map[string]journal.Record, request signpace.CorrectParams) (signpace.Correction, error) {
	record := func() error {
		change.RequestedAt = time.Now().Unix()
		return t.keep(row, records)
	}
	var done *signpace.Correction
	sent, err := callRecorded(ctx, record, func(ctx context.Context, recorded signpace.Journal) (err error) {
		done, err = t.client.Envelopes.Correct(ctx, row.EnvelopeID, request, signpace.WithJournal(recorded))
		return err
	})
	if err == nil {
		change.Done = true
		delete(records[row.key].RemindedAt, change.RecipientID) // those went to the old address
		return *done, t.keep(row, records)
	}

	// A correction may take several requests, so only the envelope can prove that none of them worked.
	if sent && surelyFailed(err) && t.reread(ctx, row) == nil && !row.shows(change.To) {
		err = cmp.Or(t.takeBack(row), err)
	}
	if envelopeRejected(err) && surelyFailed(err) && !row.shows(change.To) {
		err = fmt.Errorf("%w; %s", err, t.instead())
	}
	return signpace.Correction{}, err
}

func requestFor(change *journal.Correction, revokeLink bool) signpace.CorrectParams {
	params := signpace.CorrectParams{RecipientID: change.RecipientID, Name: change.To.Name}
	if !address.Same(change.From.Email, change.To.Email) { // a new name alone must mail nobody
		params.Email, params.RevokeLink = change.To.Email, revokeLink
	}
	return params
}

// takeBack removes from the journal a correction that the vendor never made. That frees the new
// address, so that bulk can send to it.
func (t *Tracker) takeBack(row *TrackedRow) error {
	change, rec := row.record.Correction, row.record
	rec.Who, rec.Correction = row.who(), nil
	if i := row.signerAt(change.To.Email); i >= 0 {
		rec.Signers[i] = change.From
	}
	rec.Corrected = change.CorrectedBefore
	records := map[string]journal.Record{row.key: rec}
	if change.AddedKey != "" {
		records[change.AddedKey] = journal.Record{Status: journal.Pending}
	}
	return t.keep(row, records)
}
