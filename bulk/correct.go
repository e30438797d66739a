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

// The reasons for which a correction is refused that a caller can act on.
var (
	// ErrSignerNeeded means that [CorrectParams] do not say which of a row's signers to change.
	ErrSignerNeeded = errors.New("it has several signers; name the address to replace")
	// ErrNotCorrectable means that the vendor can't make the change. See [Tracker.Cancel] and [Job.Resend].
	ErrNotCorrectable = errors.New("instead, cancel the row, correct it in the sheet, and send it again")
)

var (
	errHasSigned    = errors.New("has already signed or declined")
	errAddressTaken = errors.New("another row of the job has or had these addresses, and a run could not tell the two apart")
)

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
// A person who has several places on the row is refused with [ErrNotCorrectable].
func (t *Tracker) Correct(ctx context.Context, params CorrectParams) (Correction, error) {
	if err := t.startCorrecting(&params); err != nil {
		return Correction{}, err
	}
	rows, err := t.choose(ctx, []string{params.Row})
	if err != nil {
		return Correction{}, err
	}
	row := rows[0]
	if err := t.readForCorrection(ctx, rows); err != nil {
		return Correction{}, err
	}
	if row.Err != nil {
		return Correction{}, stopped(row.Err)
	}
	change, err := row.planCorrection(params)
	if err != nil {
		return Correction{}, fmt.Errorf("%s: %w", row, err)
	}
	records, err := t.recordsFor(row, change)
	if err != nil {
		return Correction{}, fmt.Errorf("%s: %w", row, err)
	}

	result := Correction{Row: row, Already: change.Done, NewAddress: !address.Same(change.From.Email, change.To.Email)}
	if change.Done {
		return result, t.keep(records, row)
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

// startCorrecting tidies and checks the new signer, and begins the operation.
func (t *Tracker) startCorrecting(params *CorrectParams) error {
	params.Email, params.Name = strings.TrimSpace(params.Email), strings.TrimSpace(params.Name)
	if err := address.Check(params.Email); err != nil {
		return err
	}
	err := t.startWriting(t.client.Profile().Offers.Correct, "correct a signer")
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w; %w", err, ErrNotCorrectable)
	}
	return err
}

// readForCorrection reads the rows' envelopes. If an earlier correction was interrupted and its envelope
// does not show it, it waits up to a minute for it. If it never appears, it is removed from the journal.
func (t *Tracker) readForCorrection(ctx context.Context, rows []*TrackedRow) error {
	if err := t.read(ctx, rows); err != nil {
		return err
	}
	missing := where(rows, (*TrackedRow).lacksCorrection)
	var wait time.Duration
	for _, row := range missing {
		wait = max(wait, min(time.Until(fromUnix(row.record.Correction.RequestedAt).Add(settleTime)), settleTime))
	}
	if wait > 0 {
		end := t.begin("waiting a minute at most, since an earlier correction may still arrive", len(missing))
		err := sleep.For(ctx, wait)
		end()
		if err != nil {
			return stopped(err)
		}
	}
	for _, row := range missing {
		if wait > 0 {
			if err := t.reread(ctx, row); err != nil {
				return stopped(err)
			}
		}
		if row.lacksCorrection() {
			if err := t.takeBack(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacksCorrection reports whether the envelope, as just read, does not show a correction that was requested.
func (r *TrackedRow) lacksCorrection() bool {
	earlier := r.record.Correction
	return earlier != nil && !earlier.Done && r.recipients != nil && !r.shows(earlier.To)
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
	case StateWaiting, StateExpired:
	case StateNotSent, StateFailed:
		return nil, errors.New("it was not sent; correct it in the sheet, and run the job again")
	case StateInDoubt:
		return nil, errors.New("it is in doubt; run the job with the sheet as it was to settle it, and then correct it")
	default:
		return nil, fmt.Errorf("it is %s, and only a waiting envelope can be corrected", r.State.Label())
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
	switch {
	case done:
	case r.awaitsInSeveralPlaces(p.Email):
		// A vendor corrects one place at a time, and refuses an address that another place has.
		return nil, fmt.Errorf("%s has several places on its envelope, and a correction can change only one; %w", p.Email, ErrNotCorrectable)
	case p.hasAnswered():
		return nil, fmt.Errorf("%s %w", p.Email, errHasSigned)
	}
	return &journal.Correction{RecipientID: p.id, From: from, To: to, CorrectedBefore: r.record.Corrected, Done: done}, nil
}

// awaitsInSeveralPlaces reports whether the envelope has the address more than once, and still waits for it somewhere.
func (r *TrackedRow) awaitsInSeveralPlaces(email string) bool {
	places, waiting := 0, false
	for _, p := range r.recipients {
		if address.Same(p.Email, email) {
			places++
			waiting = waiting || !p.hasAnswered()
		}
	}
	return places > 1 && waiting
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
	return journal.Signer{}, ErrSignerNeeded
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

	key, err := t.aliasFor(row, rec.Who)
	if key != "" {
		change.AddedKey, records[key] = key, aliasOf(row.key)
	}
	return records, err
}

// aliasFor returns the key that a run would give the row if it had other signers, so that a record there
// can point to the row. The key is empty if no such record is needed.
func (t *Tracker) aliasFor(row *TrackedRow, other journal.Who) (string, error) {
	header := t.journal.Header()
	key := header.Key(other.Addresses())
	if header.Identity == byID || key == row.key {
		return "", nil
	}
	holder, err := t.journal.Get(key)
	switch {
	case err != nil:
		return "", err
	case vacant(holder):
		return key, nil
	case holder.SameAs != row.key:
		return "", fmt.Errorf("%w; cancel this row instead", errAddressTaken)
	}
	return "", nil
}

// aliasOf returns a record that stands in for the one at key.
func aliasOf(key string) journal.Record { return journal.Record{Status: journal.Sent, SameAs: key} }

// keep stores records, which may include the rows' own.
func (t *Tracker) keep(records map[string]journal.Record, rows ...*TrackedRow) error {
	if err := t.put(records); err != nil {
		return err
	}
	for _, row := range rows {
		if rec, ok := records[row.key]; ok {
			row.record = rec
			row.setWho(rec.Who)
		}
	}
	return nil
}

// apply makes the change at the vendor, and keeps the journal in step with it.
func (t *Tracker) apply(ctx context.Context, row *TrackedRow, change *journal.Correction, records map[string]journal.Record, request signpace.CorrectParams) (signpace.Correction, error) {
	record := func() error {
		change.RequestedAt = time.Now().Unix()
		return t.keep(records, row)
	}
	var done *signpace.Correction
	sent, err := callRecorded(ctx, record, func(ctx context.Context, recorded signpace.Journal) (err error) {
		done, err = t.client.Envelopes.Correct(ctx, row.EnvelopeID, request, signpace.WithJournal(recorded))
		return err
	})
	if err == nil {
		change.Done = true
		delete(records[row.key].RemindedAt, change.RecipientID) // those went to the old address
		return *done, t.keep(records, row)
	}

	// A correction may take several requests, so only the envelope can prove that none of them worked.
	if sent && surelyFailed(err) && t.reread(ctx, row) == nil && !row.shows(change.To) {
		err = cmp.Or(t.takeBack(row), err)
	}
	if envelopeRejected(err) && surelyFailed(err) && !row.shows(change.To) {
		err = fmt.Errorf("%w; %w", err, ErrNotCorrectable)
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
	return t.keep(records, row)
}
