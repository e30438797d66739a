package once

import (
	"context"
	"errors"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/once/claim"
)

// Vendor is the steps of one send, on a vendor that has drafts and a search.
//
// Only the last step mails anyone, so a doubt about any other costs a stray draft at worst. The
// key's claim is checked just before that step leaves, so two processes that share a store can't
// both take it.
type Vendor struct {
	// Settle is how long the server may go on with a request whose reply was lost.
	Settle time.Duration
	// Requests is how many Draft and Send take together.
	Requests int
	// SingleDraft says that a second Draft would do harm, as when it changes a pending envelope.
	// A Draft whose outcome is unknown is then given the settle time before it is repeated.
	SingleDraft bool

	// Look returns the key's envelope that was sent, else its oldest draft, else nil. It fails
	// with ErrIdempotencyConflict if the key was used for other content.
	Look func(ctx context.Context, key string) (*signpace.Envelope, error)
	Get  func(ctx context.Context, id string) (*signpace.Envelope, error)
	// Draft creates an envelope that Look will find, and returns its id. It mails nobody.
	Draft func(ctx context.Context, key string) (id string, _ error)
	// Send mails a draft. It sets the error's EnvelopeID if the draft is still there.
	Send func(ctx context.Context, id string) (*signpace.Envelope, error)
}

// sender is one call's way through the steps.
type sender struct {
	Vendor
	call  *signpace.Call
	claim *claim.Claim
	key   string

	// What the call has recorded, or will when it ends. step is empty until it holds the claim.
	step claim.Step
	id   string
}

// Send takes an envelope from wherever earlier calls with the key left it, to sent.
func Send(ctx context.Context, call *signpace.Call, v Vendor) (env *signpace.Envelope, err error) {
	s := &sender{Vendor: v, call: call, claim: claim.Of(call)}
	var mayExist bool
	s.key, mayExist = call.ClaimIdempotencyKey()
	requests := v.Requests
	if mayExist {
		requests++ // to look
	}
	call.Plan(requests)
	for {
		env, err = s.run(ctx, mayExist)
		if !errors.Is(err, claim.ErrTaken) {
			break
		}
		mayExist, s.step = true, ""
	}
	if s.step != "" {
		if err == nil {
			s.step, s.id = claim.Sent, env.ID
		}
		s.claim.Release(ctx, s.step, s.id)
	}
	return env, err
}

func (s *sender) run(ctx context.Context, mayExist bool) (found *signpace.Envelope, err error) {
	if mayExist {
		found, err = s.resume(ctx)
	}
	if found == nil && err == nil {
		found, err = s.draft(ctx)
	}
	if err != nil || !isDraft(found) {
		return found, err
	}
	return s.send(ctx, found.ID)
}

// resume returns what earlier calls with the key left. If that is a draft, no request can still
// be sending it.
func (s *sender) resume(ctx context.Context) (*signpace.Envelope, error) {
	status, err := awaitHolder(ctx, s.claim, s.Settle)
	if err != nil {
		return nil, err
	}
	settled := time.Now().Add(status.InDoubtFor)
	// An answer shows how things stood when it was asked for, which may be before the doubt ended.
	inDoubt := status.InDoubtFor > 0
	found, err := s.find(ctx, status.EnvelopeID)
	// A record with no id is of a Draft that may yet take effect.
	if s.SingleDraft && inDoubt && status.EnvelopeID == "" && found == nil && err == nil {
		if err := s.waitUntil(ctx, settled, nil); err != nil {
			return nil, inDoubtAbout("", err)
		}
		inDoubt = false
		found, err = s.Look(ctx, s.key)
	}
	if err != nil || !isDraft(found) {
		return found, err
	}
	// A record in memory says nothing of other processes. It is relied on only if there is no time
	// to wait, since the send could otherwise never finish.
	if status.Step == "" || !s.claim.Shared() && canWait(ctx, s.Settle) {
		if err := s.hold(ctx, claim.Mailing, found.ID); err != nil {
			return nil, err
		}
		settled, inDoubt, status.EnvelopeID = time.Now().Add(s.Settle), true, ""
	}
	if !inDoubt {
		return found, nil
	}
	id := found.ID
	err = s.waitUntil(ctx, settled, nil)
	if err == nil {
		found, err = s.find(ctx, status.EnvelopeID)
	}
	if err != nil {
		return nil, inDoubtAbout(id, err)
	}
	return found, nil
}

// find reads the envelope that the record names, or else searches for the key.
func (s *sender) find(ctx context.Context, id string) (*signpace.Envelope, error) {
	if id != "" {
		env, err := s.Get(ctx, id)
		if gone := errors.Is(err, signpace.ErrNotFound) || err == nil && env.Deleted; !gone {
			return env, err
		}
	}
	return s.Look(ctx, s.key)
}

// draft creates the draft. After a doubt it looks before it tries again.
func (s *sender) draft(ctx context.Context) (*signpace.Envelope, error) {
	step := claim.Drafting
	if s.SingleDraft {
		step = claim.Mailing // the step that later calls wait for
	}
	holding := ctx
	defer s.call.BeforeWrite(func(ctx context.Context) error { return s.hold(ctx, step, "") })()
	for {
		id, err := s.Draft(holding, s.key)
		if s.SingleDraft && errors.Is(err, signpace.ErrOutcomeUnknown) {
			if err := s.waitUntil(ctx, time.Now().Add(s.Settle), err); err != nil {
				return nil, err
			}
		}
		if s.step != "" {
			s.step = claim.Drafting // this request is over, whatever it did
		}
		if err == nil {
			return &signpace.Envelope{ID: id, Status: signpace.StatusDraft}, nil
		}
		if err := s.call.Retry(ctx, err); err != nil {
			return nil, err
		}
		found, err := s.Look(ctx, s.key)
		if err != nil || found != nil {
			return found, err
		}
	}
}

// send mails the draft. After a doubt it waits for the settle time, and reads the envelope before
// it tries again.
func (s *sender) send(ctx context.Context, id string) (*signpace.Envelope, error) {
	holding := ctx
	defer s.call.BeforeWrite(func(ctx context.Context) error { return s.hold(ctx, claim.Mailing, id) })()
	for {
		s.id = id
		env, err := s.Send(holding, id)
		if !errors.Is(err, signpace.ErrOutcomeUnknown) {
			if s.step != "" {
				s.step = claim.Drafting // this request is over, whatever it did
			}
			return env, err
		}
		if err := s.waitUntil(ctx, time.Now().Add(s.Settle), err); err != nil {
			return nil, inDoubtAbout(id, err)
		}
		current, readErr := s.Get(ctx, id)
		if readErr != nil {
			return nil, inDoubtAbout(id, readErr)
		}
		if !isDraft(current) {
			return current, nil
		}
		if err := s.call.Retry(ctx, inDoubtAbout(id, err)); err != nil {
			return nil, err
		}
	}
}

func (s *sender) hold(ctx context.Context, step claim.Step, id string) error {
	err := s.claim.Hold(ctx, step, id)
	if err == nil {
		s.step, s.id = step, id
	}
	return err
}

func (s *sender) waitUntil(ctx context.Context, settled time.Time, cause error) error {
	return waitUntil(ctx, settled, cause)
}
