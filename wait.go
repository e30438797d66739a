package signpace

import (
	"context"
	"errors"
	"time"

	"github.com/signpace/signpace/internal/pace/sleep"
)

const (
	firstPoll   = 2 * time.Second
	slowestPoll = 2 * time.Minute
)

// Wait polls until the envelope is completed, declined, expired or cancelled, and
// returns it: see its Status for which. The pauses grow from two seconds to two
// minutes, and once a poll has worked an outage does not end the wait. An envelope
// with a [Envelope.Problem] ends it with [ErrStuck].
//
// Where the vendor has a [Profile.PollInterval], the client's waits on one envelope poll no more
// often than that, however many there are and however often they are cut short.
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
	entry := s.client.enterAccount()
	defer s.client.leaveAccount(entry)
	polled := &entry.Polled
	for next := polled.Start(id, interval); !next.IsZero(); next = polled.Start(id, interval) {
		if err := sleep.For(ctx, time.Until(next)); err != nil {
			return nil, stoppedWaiting(id, next, err)
		}
	}
	env, err := s.Get(ctx, id, opts...)
	// The interval counts from the reply, since the request may have waited for its turn. There
	// is none if the server read nothing, or if there is nothing left to poll for.
	polled.End(id)
	if err == nil && !env.Status.Final() || err != nil && asError(err).Kind == nil && asError(err).Attempts > 0 {
		polled.Start(id, interval)
	}
	return env, err
}

// nextPoll returns when the vendor's polling rule allows another poll, or the zero time if that is now.
func (s *EnvelopeService) nextPoll(id string) time.Time {
	entry := s.client.enterAccount()
	defer s.client.leaveAccount(entry)
	return entry.Polled.Until(id)
}

func stoppedWaiting(id string, nextPoll time.Time, cause error) *Error {
	return &Error{Message: "stopped waiting", EnvelopeID: id, RetryAt: nextPoll, Err: cause}
}
