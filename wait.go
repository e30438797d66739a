package signpace

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/poll"
	"github.com/signpace/signpace/internal/pace/sleep"
)

const (
	firstPoll   = 2 * time.Second
	slowestPoll = 2 * time.Minute
)

// pollKey names an envelope of one account.
type pollKey struct {
	account  account.ID
	envelope string
}

// polls has the latest poll of each envelope that is waited for.
type polls = poll.Table[pollKey, *Envelope]

// Wait polls until the envelope is completed, declined, expired or cancelled, and
// returns it: see its Status for which. The pauses grow from two seconds to two
// minutes, and once a poll has worked an outage does not end the wait. An envelope
// with a [Envelope.Problem] ends it with [ErrStuck].
//
// Where the vendor has a [Profile.PollInterval], the client's waits on one envelope poll no more
// often than that, however many there are and however often they are cut short. A poll that finds
// a final status ends all of them.
//
// For many envelopes, prefer webhooks or [EnvelopeService.GetMany].
func (s *EnvelopeService) Wait(ctx context.Context, id string, opts ...CallOption) (*Envelope, error) {
	for pause := firstPoll; ; pause = min(pause+pause/2, slowestPoll) {
		env, err := s.poll(ctx, id, opts)
		if err == nil && env.Status.Final() {
			return env, nil
		}
		if err == nil && env.Problem != "" {
			return nil, &Error{Kind: ErrStuck, EnvelopeID: id, Message: env.Problem}
		}
		if err != nil {
			kind := asError(err).Kind
			if passing := kind == nil || errors.Is(kind, ErrRateLimited); !passing || pause == firstPoll || ctx.Err() != nil {
				return nil, err
			}
		}
		if err := sleep.For(ctx, pause+jitter(pause/10)); err != nil {
			return nil, stoppedWaiting(id, s.nextPoll(id), err)
		}
	}
}

// poll is Get within the vendor's polling rule.
func (s *EnvelopeService) poll(ctx context.Context, id string, opts []CallOption) (*Envelope, error) {
	interval := s.client.profile.PollInterval
	if interval == 0 {
		return s.Get(ctx, id, opts...)
	}
	result, err := s.client.polls.Do(ctx, pollKey{s.client.id, id}, interval, func() poll.Result[*Envelope] {
		env, err := s.Get(ctx, id, opts...)
		if err != nil {
			failure := asError(err)
			return poll.Result[*Envelope]{Err: err, Counts: failure.Kind == nil && failure.Attempts > 0}
		}
		return poll.Result[*Envelope]{Value: env, Counts: true, Final: env.Status.Final()}
	})
	switch {
	case err != nil:
		return nil, stoppedWaiting(id, s.nextPoll(id), err)
	case result.Err != nil:
		return nil, result.Err
	}
	// Waits share a final envelope, so each gets a copy that it may change.
	env := *result.Value
	env.Recipients, env.Files, env.Raw = slices.Clone(env.Recipients), slices.Clone(env.Files), slices.Clone(env.Raw)
	return &env, nil
}

// nextPoll returns when the vendor's polling rule allows another poll, or the zero time if that is now or not known.
func (s *EnvelopeService) nextPoll(id string) time.Time {
	return s.client.polls.Next(pollKey{s.client.id, id})
}

func stoppedWaiting(id string, nextPoll time.Time, cause error) *Error {
	return &Error{Message: "stopped waiting", EnvelopeID: id, RetryAt: nextPoll, Err: cause}
}
