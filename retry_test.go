package signpace_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestHowLongARetryWaits(t *testing.T) {
	for name, c := range map[string]struct {
		first       answer
		least, most time.Duration
	}{
		"Retry-After":            {reply(429, "", "Retry-After: 8"), 8 * sec, 8800 * time.Millisecond},
		"above the backoff cap":  {reply(429, "", "Retry-After: 55"), 55 * sec, 58 * sec},
		"a date, against Date":   {reply(503, "", "Date: Fri, 15 Jan 2027 09:00:00 GMT", "Retry-After: Fri, 15 Jan 2027 09:00:45 GMT"), 45 * sec, 48 * sec},
		"only the combined form": {reply(429, "", `RateLimit: "api";r=0;t=17`), 17 * sec, 18700 * time.Millisecond},
		"Reset for a zero hint":  {reply(429, "", "Retry-After: 0", "RateLimit-Remaining: 0", "RateLimit-Reset: 12"), 12 * sec, 13200 * time.Millisecond},
		"no hint":                {reply(502, ""), 500 * time.Millisecond, 625 * time.Millisecond},
	} {
		waits := map[time.Duration]bool{}
		for range 200 {
			virtually(t, func(t *testing.T) {
				s := script(c.first, success())
				require.NoError(t, read(t.Context(), s.client(t, letssign.New())))
				wait := s.times()[1]
				require.True(t, c.least <= wait && wait <= c.most, "%s: waited %s", name, wait)
				waits[wait] = true
			})
		}
		assert.Greater(t, len(waits), 100, "%s: there is jitter", name)
	}
}

func TestUselessHintsGiveAGrowingBackoff(t *testing.T) {
	for _, hint := range []string{"0", "-4", "Fri, 15 Jan 2027 07:59:50 GMT", "soon"} {
		virtually(t, func(t *testing.T) {
			s := script(reply(429, "", dateAtT0, "Retry-After: "+hint))
			err := read(t.Context(), s.client(t, letssign.New()))
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.Equal(t, 6, failure(t, err).Attempts)
			for i, times := 1, s.times(); i < len(times); i++ {
				assert.GreaterOrEqual(t, times[i]-times[i-1], 250*time.Millisecond<<i, hint)
			}
		})
	}
}

func TestAHintInMillisecondsFreezesNobody(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(reply(429, `{"code":"rate_limited"}`, "Retry-After: 42000",
			"RateLimit-Limit: 60", "RateLimit-Remaining: 0", "RateLimit-Reset: 42", "RateLimit-Policy: 60;w=60"), window(59, 60))
		client := s.client(t, letssign.New())
		err := read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		require.NotErrorIs(t, err, signpace.ErrQuotaExceeded)
		require.ErrorContains(t, err, "a wait of 11h40m0s")
		require.ErrorContains(t, err, "resets in 42s")
		assert.Equal(t, 42000*sec, time.Until(failure(t, err).RetryAt))

		require.NoError(t, read(t.Context(), client))
		assert.Equal(t, []time.Duration{0, 42 * sec}, s.times())
	})
}

func TestAHintThatIsRoundedDownCostsFewAttempts(t *testing.T) {
	virtually(t, func(t *testing.T) {
		opens := time.Now().Add(3800 * time.Millisecond)
		s := newStub(func(int, *http.Request) answer {
			if left := time.Until(opens); left > 0 {
				return reply(429, "", "Retry-After: "+strings.TrimSuffix(left.Truncate(sec).String(), "s"))
			}
			return success()
		})
		require.NoError(t, read(t.Context(), s.client(t, letssign.New())))
		assert.LessOrEqual(t, len(s.seen()), 3)
	})
}

func TestLimitHeadersOnAServerErrorDoNotHideIt(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client := script(reply(500, "", "RateLimit-Limit: 50, 50;w=60, 9000;w=86400")).client(t, letssign.New(), retries(signpace.NoRetries))
		e := failure(t, read(t.Context(), client))
		assert.Equal(t, 500, e.StatusCode)
		require.NoError(t, e.Kind)
		assert.Equal(t, 50, client.RateLimits()[0].Limit)
	})
}

func TestAQuotaIsKnownByItsCodeNotItsLength(t *testing.T) {
	for hint, wait := range map[string]time.Duration{"57600": 16 * time.Hour, "20": 20 * sec} {
		virtually(t, func(t *testing.T) {
			var log eventLog
			s := script(reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: "+hint), success())
			client := s.client(t, dailyquota.New(), log.hook())
			for _, attempts := range []int{1, 0} {
				err := read(t.Context(), client)
				require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
				require.NotErrorIs(t, err, signpace.ErrRateLimited)
				assert.Equal(t, attempts, failure(t, err).Attempts)
				assert.Equal(t, wait, time.Until(failure(t, err).RetryAt))
			}
			assert.Len(t, log.of(signpace.EventQuotaSpent), 1)
			time.Sleep(wait)
			assert.NoError(t, read(t.Context(), client))
		})
	}
	virtually(t, func(t *testing.T) {
		control := script(reply(429, `{"statusCode":429}`, "Retry-After: 20"), success())
		assert.NoError(t, read(t.Context(), control.client(t, dailyquota.New())))
	})
}

func TestADailyAllowanceIsWarnedOfButNeverSpread(t *testing.T) {
	virtually(t, func(t *testing.T) {
		var log eventLog
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Calls: signpacetest.Allowance{Limit: 100}}, log.hook())
		assert.Zero(t, drive(4, 100, func(int) { assert.NoError(t, read(t.Context(), client)) }))
		err := read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		assert.Equal(t, 16*time.Hour, time.Until(failure(t, err).RetryAt))
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, log.of(signpace.EventQuotaLow), 1)
		assert.Len(t, log.of(signpace.EventQuotaSpent), 1)

		patient, err := vendor.NewClient(signpace.WithRetryPolicy(signpace.RetryPolicy{WaitForQuota: true}))
		require.NoError(t, err)
		took := drive(4, 150, func(int) { assert.NoError(t, read(t.Context(), patient)) })
		assert.InDelta(t, 40*time.Hour, took, float64(time.Minute))
	})
}

func TestDailyHeadersWithTheVendorsOwnNames(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client := script(success("Quota: 500", "Quota-Left: 0", "Quota-Back: 3600")).
			client(t, dailyquota.New(dailyquota.WithDailyHeaders("Quota", "Quota-Left", "Quota-Back")))
		require.NoError(t, read(t.Context(), client))
		assert.ErrorIs(t, read(t.Context(), client), signpace.ErrQuotaExceeded)
	})
}

func TestAQuotaWithNoKnownEndIsAskedAgain(t *testing.T) {
	hour := []string{"X-RateLimit-Limit-Hour: 1200", "X-RateLimit-Remaining-Hour: 0"}
	for name, refusal := range map[string]answer{
		"by its code":          reply(402, `{"code":"tier_required"}`),
		"by its window":        reply(429, "", hour...),
		"beside another reset": reply(429, "", append(hour, "RateLimit-Limit: 60", "RateLimit-Remaining: 30", "RateLimit-Reset: 20")...),
	} {
		virtually(t, func(t *testing.T) {
			server := script(refusal, success())
			client := server.client(t, letssign.New(), signpace.WithRetryPolicy(signpace.RetryPolicy{WaitForQuota: true}))
			err := read(t.Context(), client)
			require.ErrorIs(t, err, signpace.ErrQuotaExceeded, name)
			assert.Zero(t, failure(t, err).RetryAt, name)
			require.NoError(t, read(t.Context(), client), name)
			assert.Equal(t, []time.Duration{0, 0}, server.times(), name)
		})
	}
}

// By the quota's end the vendor may have forgotten the key, and would do the work again.
func TestAWriteInDoubtNeverSitsOutAQuota(t *testing.T) {
	patient := signpace.WithRetryPolicy(signpace.RetryPolicy{WaitForQuota: true})
	write := func(t *testing.T, client *signpace.Client) {
		start := time.Now()
		err := client.Do(t.Context(), http.MethodPost, "/send", "body", nil)
		assert.True(t, errors.Is(err, signpace.ErrOutcomeUnknown) && errors.Is(err, signpace.ErrQuotaExceeded), "%v", err)
		assert.Less(t, time.Since(start), time.Minute)
	}
	virtually(t, func(t *testing.T) {
		spent := reply(502, "", "X-RateLimit-Limit-Month: 500", "X-RateLimit-Remaining-Month: 0", "X-RateLimit-Reset-Month: 1728000")
		write(t, script(spent, success()).client(t, dailyquota.New(), patient))
	})
	// Other calls meet the quota before the write's retry has joined the queue, or after.
	for _, slowly := range []signpace.Option{nil, signpace.WithCeiling(1, 3*sec)} {
		virtually(t, func(t *testing.T) {
			quota := reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: 57600")
			client := script(answer{err: io.ErrUnexpectedEOF}, quota, success()).client(t, dailyquota.New(), patient, slowly)
			drive(5, 5, func(n int) {
				if time.Sleep(time.Duration(n) * 100 * time.Millisecond); n == 0 {
					write(t, client)
				} else if n%2 == 0 {
					assert.NoError(t, read(signpace.Urgent(t.Context()), client))
				} else {
					assert.NoError(t, read(t.Context(), client))
				}
			})
		})
	}
}

func TestOneKeyAndOneBodyThroughEveryKindOfRetry(t *testing.T) {
	answers := []answer{
		success().after(time.Hour),
		reply(409, `{"code":"idempotency_in_progress"}`, "Retry-After: 2"),
		reply(429, "", "Retry-After: 1"),
		reply(503, ""),
		reply(201, created, "Idempotent-Replayed: true", "X-Request-Id: r5"),
	}
	virtually(t, func(t *testing.T) {
		s := script(answers...)
		var meta signpace.Reply
		env := send(t, s.client(t, letssign.New()), offer(signer), signpace.WithReply(&meta))
		require.Len(t, s.seen(), 5)
		for _, a := range s.seen() {
			assert.Equal(t, env.IdempotencyKey, a.header.Get("Idempotency-Key"))
			assert.Equal(t, s.seen()[0].body, a.body)
			assert.EqualValues(t, len(a.body), a.length)
		}
		assert.NotEmpty(t, env.IdempotencyKey)
		meta.Header, meta.Waited = nil, 0
		assert.Equal(t, signpace.Reply{StatusCode: 201, RequestID: "r5", Requests: 5, IdempotencyKey: env.IdempotencyKey}, meta)
	})
}

func TestAKeyInProgressHoldsOnlyItsOwnCall(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newStub(func(_ int, req *http.Request) answer {
			if req.Method == http.MethodPost {
				return reply(409, `{"code":"idempotency_in_progress"}`, "Retry-After: 2")
			}
			return success()
		})
		client := s.client(t, letssign.New())
		time.AfterFunc(sec, func() {
			assert.Zero(t, drive(1, 1, func(int) { assert.NoError(t, read(t.Context(), client)) }))
		})
		_, err := client.Envelopes.Send(t.Context(), offer(signer))
		require.ErrorIs(t, err, signpace.ErrIdempotencyInProgress)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.Equal(t, s.seen()[0].header.Get("Idempotency-Key"), failure(t, err).IdempotencyKey)
	})
}

func TestFinalRepliesAreToldApart(t *testing.T) {
	for code, c := range map[string]struct {
		status int
		kind   error
	}{
		"not_ready": {409, signpace.ErrNotReady}, "key_reused": {409, signpace.ErrIdempotencyConflict},
		"idempotency_key_reuse": {422, signpace.ErrIdempotencyConflict}, "invalid_state": {409, signpace.ErrInvalidRequest},
		"invalid_key": {401, signpace.ErrUnauthorized}, "not_found": {404, signpace.ErrNotFound},
	} {
		virtually(t, func(t *testing.T) {
			s := script(reply(c.status, `{"code":"`+code+`","error":"No."}`, "X-Request-Id: r1"))
			_, err := s.client(t, letssign.New()).Envelopes.Send(t.Context(), offer(signer))
			e := failure(t, err)
			assert.Equal(t, []any{c.kind, false, c.status, code, "r1", 1}, []any{e.Kind, e.OutcomeUnknown, e.StatusCode, e.Code, e.RequestID, e.Attempts})
		})
	}
}

func TestAWriteWithoutAKeyIsRepeatedOnlyIfNothingRan(t *testing.T) {
	for name, c := range map[string]struct {
		first    answer
		repeated bool
	}{
		"429":               {reply(429, "", "Retry-After: 1"), true},
		"failed dial":       {answer{err: &net.OpError{Op: "dial", Err: assert.AnError}}, true},
		"500":               {reply(500, ""), false},
		"timeout":           {success().after(time.Hour), false},
		"broken connection": {answer{err: io.ErrUnexpectedEOF}, false},
	} {
		virtually(t, func(t *testing.T) {
			s := script(c.first, success())
			err := s.client(t, documenso.New()).Do(t.Context(), http.MethodPost, "/envelope/distribute", map[string]string{"envelopeId": "e"}, nil)
			if c.repeated {
				require.NoError(t, err, name)
				assert.JSONEq(t, s.seen()[0].body, s.seen()[1].body, name)
			} else {
				require.ErrorIs(t, err, signpace.ErrOutcomeUnknown, name)
				assert.Len(t, s.seen(), 1, name)
			}
			assert.NotContains(t, s.seen()[0].header, "Idempotency-Key", "net/http would resend it")
		})
	}
}

func TestADoubtSurvivesALaterRefusal(t *testing.T) {
	virtually(t, func(t *testing.T) {
		_, err := script(reply(502, ""), reply(401, "")).client(t, letssign.New()).Envelopes.Send(t.Context(), offer(signer))
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.ErrorIs(t, err, signpace.ErrUnauthorized)
	})
}

func TestTheLastReplySurvivesCancellationAndDeadlines(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(reply(503, `{"code":"busy"}`, "X-Request-Id: r1", "Retry-After: 30"))
		client := s.client(t, letssign.New())
		short, cancel := context.WithTimeout(t.Context(), 5*sec)
		defer cancel()
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(sec, cancel)
		for _, c := range []struct {
			ctx   context.Context
			cause error
			at    time.Duration
		}{{short, context.DeadlineExceeded, 0}, {cancelled, context.Canceled, sec}} {
			e := failure(t, read(c.ctx, client))
			require.ErrorIs(t, e, c.cause)
			assert.Equal(t, []any{503, "busy", "r1", c.at}, []any{e.StatusCode, e.Code, e.RequestID, time.Since(s.started)})
		}
	})
}

func TestASuccessThatHasArrivedIsKept(t *testing.T) {
	virtually(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s := newStub(func(int, *http.Request) answer {
			cancel()
			return reply(201, created)
		})
		env, err := s.client(t, letssign.New()).Envelopes.Send(ctx, offer(signer))
		require.NoError(t, err)
		assert.Equal(t, "d1", env.ID)
	})
}

func TestAnUnreadableSuccessIsNotSentAgain(t *testing.T) {
	for _, body := range []string{"<html>", `{"data":[]}`, "", `{"documentId":"` + strings.Repeat("x", 16<<20) + `"}`} {
		virtually(t, func(t *testing.T) {
			s := script(reply(201, body))
			_, err := s.client(t, letssign.New()).Envelopes.Send(t.Context(), offer(signer))
			require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
			assert.Len(t, s.seen(), 1)
		})
	}
}

func TestAReplyThatIsCutOffIsFetchedAgain(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{})
		vendor.Inject(signpacetest.Fault{CutReply: true})
		assert.NotEmpty(t, send(t, client, offer(signer)).ID)
		assert.Equal(t, 2, vendor.Stats().Requests)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

func TestAnOutageDoesNotMultiplyTheLoad(t *testing.T) {
	virtually(t, func(t *testing.T) {
		var down atomic.Bool
		s := newStub(func(n int, _ *http.Request) answer {
			if down.Load() || n%2 == 1 {
				return reply(503, "", "RateLimit-Limit: 100000", "RateLimit-Remaining: 99999")
			}
			return success()
		})
		client := s.client(t, letssign.New())
		down.Store(true)
		drive(50, 1000, func(int) { assert.Error(t, read(t.Context(), client)) })
		assert.Len(t, s.seen(), 1000+200)

		down.Store(false)
		require.NoError(t, read(t.Context(), client))
		assert.NoError(t, read(t.Context(), client), "a success earns a retry")
	})
}

func TestCancellationShowsAfterANetworkError(t *testing.T) {
	virtually(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		err := read(ctx, script(answer{err: io.ErrUnexpectedEOF}).client(t, letssign.New()))
		require.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestAProvidersOwnRetriesDrawOnTheBudget(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(reply(503, "", "RateLimit-Limit: 100000", "RateLimit-Remaining: 99999"))
		client := s.client(t, documenso.New())
		drive(50, 200, func(int) { assert.Error(t, read(t.Context(), client)) })
		_, err := client.Envelopes.Send(t.Context(), offer(signer))
		assert.ErrorContains(t, err, "POST /envelope/create: failed (status 503); so many calls are failing")
	})
}
