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
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestHowLongARetryWaits(t *testing.T) {
	for name, c := range map[string]struct {
		first       testkit.Answer
		least, most time.Duration
	}{
		"Retry-After":            {testkit.Reply(429, "", "Retry-After: 8"), 8 * time.Second, 8800 * time.Millisecond},
		"above the backoff cap":  {testkit.Reply(429, "", "Retry-After: 55"), 55 * time.Second, 58 * time.Second},
		"a date, against Date":   {testkit.Reply(503, "", "Date: Fri, 15 Jan 2027 09:00:00 GMT", "Retry-After: Fri, 15 Jan 2027 09:00:45 GMT"), 45 * time.Second, 48 * time.Second},
		"only the combined form": {testkit.Reply(429, "", `RateLimit: "api";r=0;t=17`), 18 * time.Second, 19800 * time.Millisecond},
		"Reset for a zero hint":  {testkit.Reply(429, "", "Retry-After: 0", "RateLimit-Remaining: 0", "RateLimit-Reset: 12"), 13 * time.Second, 14300 * time.Millisecond},
		"no hint":                {testkit.Reply(502, ""), 500 * time.Millisecond, 625 * time.Millisecond},
	} {
		waits := map[time.Duration]bool{}
		for range 200 {
			testkit.Virtually(t, func(t *testing.T) {
				s := testkit.Script(c.first, testkit.Success())
				require.NoError(t, testkit.Read(t.Context(), s.Client(t, letssign.New())))
				wait := s.Times()[1]
				require.True(t, c.least <= wait && wait <= c.most, "%s: waited %s", name, wait)
				waits[wait] = true
			})
		}
		assert.Greater(t, len(waits), 100, "%s: there is jitter", name)
	}
}

func TestUselessHintsGiveAGrowingBackoff(t *testing.T) {
	for _, hint := range []string{"0", "-4", "Fri, 15 Jan 2027 07:59:50 GMT", "soon"} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(429, "", testkit.DateAtT0, "Retry-After: "+hint))
			err := testkit.Read(t.Context(), s.Client(t, letssign.New()))
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.Equal(t, 6, testkit.Failure(t, err).Attempts)
			for i, times := 1, s.Times(); i < len(times); i++ {
				assert.GreaterOrEqual(t, times[i]-times[i-1], 250*time.Millisecond<<i, hint)
			}
		})
	}
}

func TestAHintInMillisecondsFreezesNobody(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(429, `{"code":"rate_limited"}`, "Retry-After: 42000",
			"RateLimit-Limit: 60", "RateLimit-Remaining: 0", "RateLimit-Reset: 42", "RateLimit-Policy: 60;w=60"), testkit.Window(59, 60))
		client := s.Client(t, letssign.New())
		err := testkit.Read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		require.NotErrorIs(t, err, signpace.ErrQuotaExceeded)
		require.ErrorContains(t, err, "a wait of 11h40m0s")
		require.ErrorContains(t, err, "resets in 42s")
		assert.Equal(t, 42000*time.Second, time.Until(testkit.Failure(t, err).RetryAt))

		require.NoError(t, testkit.Read(t.Context(), client))
		assert.Equal(t, []time.Duration{0, 42 * time.Second}, s.Times())
	})
}

func TestAHintThatIsRoundedDownCostsFewAttempts(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		opens := time.Now().Add(3800 * time.Millisecond)
		s := testkit.NewStub(func(int, *http.Request) testkit.Answer {
			if left := time.Until(opens); left > 0 {
				return testkit.Reply(429, "", "Retry-After: "+strings.TrimSuffix(left.Truncate(time.Second).String(), "s"))
			}
			return testkit.Success()
		})
		require.NoError(t, testkit.Read(t.Context(), s.Client(t, letssign.New())))
		assert.LessOrEqual(t, len(s.Seen()), 3)
	})
}

func TestLimitHeadersOnAServerErrorDoNotHideIt(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Reply(500, "", "RateLimit-Limit: 50, 50;w=60, 9000;w=86400")).Client(t, letssign.New(), testkit.Retries(signpace.NoRetries))
		e := testkit.Failure(t, testkit.Read(t.Context(), client))
		assert.Equal(t, 500, e.StatusCode)
		require.NoError(t, e.Kind)
		assert.Equal(t, 50, client.RateLimits()[0].Limit)
	})
}

func TestAQuotaIsKnownByItsCodeNotItsLength(t *testing.T) {
	for hint, wait := range map[string]time.Duration{"57600": 16 * time.Hour, "20": 20 * time.Second} {
		testkit.Virtually(t, func(t *testing.T) {
			var log testkit.EventLog
			s := testkit.Script(testkit.Reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: "+hint), testkit.Success())
			client := s.Client(t, dailyquota.New(), log.Hook())
			for _, attempts := range []int{1, 0} {
				err := testkit.Read(t.Context(), client)
				require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
				require.NotErrorIs(t, err, signpace.ErrRateLimited)
				assert.Equal(t, attempts, testkit.Failure(t, err).Attempts)
				assert.Equal(t, wait, time.Until(testkit.Failure(t, err).RetryAt))
			}
			assert.Len(t, log.Of(signpace.EventQuotaSpent), 1)
			time.Sleep(wait)
			assert.NoError(t, testkit.Read(t.Context(), client))
		})
	}
	testkit.Virtually(t, func(t *testing.T) {
		control := testkit.Script(testkit.Reply(429, `{"statusCode":429}`, "Retry-After: 20"), testkit.Success())
		assert.NoError(t, testkit.Read(t.Context(), control.Client(t, dailyquota.New())))
	})
}

func TestADailyAllowanceIsWarnedOfButNeverSpread(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		var log testkit.EventLog
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Calls: signpacetest.Allowance{Limit: 100}}, log.Hook())
		assert.Zero(t, testkit.Drive(4, 100, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) }))
		err := testkit.Read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		assert.Equal(t, 16*time.Hour+time.Second, time.Until(testkit.Failure(t, err).RetryAt), "Reset may have been rounded down")
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, log.Of(signpace.EventQuotaLow), 1)
		assert.Len(t, log.Of(signpace.EventQuotaSpent), 1)

		patient, err := vendor.NewClient(signpace.WithRetryPolicy(signpace.RetryPolicy{WaitForQuota: true}))
		require.NoError(t, err)
		took := testkit.Drive(4, 150, func(int) { assert.NoError(t, testkit.Read(t.Context(), patient)) })
		assert.InDelta(t, 40*time.Hour, took, float64(time.Minute))
	})
}

func TestDailyHeadersWithTheVendorsOwnNames(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Success("Quota: 500", "Quota-Left: 0", "Quota-Back: 3600")).
			Client(t, dailyquota.New(dailyquota.WithDailyHeaders("Quota", "Quota-Left", "Quota-Back")))
		require.NoError(t, testkit.Read(t.Context(), client))
		assert.ErrorIs(t, testkit.Read(t.Context(), client), signpace.ErrQuotaExceeded)
	})
}

func TestAQuotaWithNoKnownEndIsAskedAgain(t *testing.T) {
	hour := []string{"X-RateLimit-Limit-Hour: 1200", "X-RateLimit-Remaining-Hour: 0"}
	for name, refusal := range map[string]testkit.Answer{
		"by its code":          testkit.Reply(402, `{"code":"tier_required"}`),
		"by its window":        testkit.Reply(429, "", hour...),
		"beside another reset": testkit.Reply(429, "", append(hour, "RateLimit-Limit: 60", "RateLimit-Remaining: 30", "RateLimit-Reset: 20")...),
	} {
		testkit.Virtually(t, func(t *testing.T) {
			server := testkit.Script(refusal, testkit.Success())
			client := server.Client(t, letssign.New(), signpace.WithRetryPolicy(signpace.RetryPolicy{WaitForQuota: true}))
			err := testkit.Read(t.Context(), client)
			require.ErrorIs(t, err, signpace.ErrQuotaExceeded, name)
			assert.Zero(t, testkit.Failure(t, err).RetryAt, name)
			require.NoError(t, testkit.Read(t.Context(), client), name)
			assert.Equal(t, []time.Duration{0, 0}, server.Times(), name)
		})
	}
}

func TestCallsGiveUpOnAServerThatRefusesEverything(t *testing.T) {
	for name, provider := range map[string]signpace.Provider{"a window of a minute": letssign.New(), "a window of an hour": docusign.New()} {
		testkit.Virtually(t, func(t *testing.T) {
			const calls = 200
			client := testkit.Script(testkit.Reply(http.StatusTooManyRequests, "", "X-RateLimit-Remaining: 0")).Client(t, provider)
			took := testkit.Drive(calls, calls, func(int) {
				err := testkit.Read(t.Context(), client)
				if assert.ErrorIs(t, err, signpace.ErrRateLimited, name) {
					assert.ErrorContains(t, err, "the server has refused every request for 2h", name)
					assert.True(t, testkit.Failure(t, err).RetryAt.After(time.Now()), name)
				}
			})
			assert.InDelta(t, 2*time.Hour, took, float64(2*time.Minute), name)
		})
	}
}

func TestAQueueThatMovesNowAndThenIsWaitedFor(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		const calls = 6
		server := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
			if n%2 == 0 {
				return testkit.Reply(http.StatusTooManyRequests, "", "X-RateLimit-Remaining: 0")
			}
			return testkit.Success("X-RateLimit-Remaining: 0")
		})
		client := server.Client(t, docusign.New())
		took := testkit.Drive(calls, calls, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) })
		assert.Greater(t, took, 5*time.Hour)
	})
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
	testkit.Virtually(t, func(t *testing.T) {
		spent := testkit.Reply(502, "", "X-RateLimit-Limit-Month: 500", "X-RateLimit-Remaining-Month: 0", "X-RateLimit-Reset-Month: 1728000")
		write(t, testkit.Script(spent, testkit.Success()).Client(t, dailyquota.New(), patient))
	})
	// Other calls meet the quota before the write's retry has joined the queue, or after.
	for _, slowly := range []signpace.Option{nil, signpace.WithCeiling(1, 3*time.Second)} {
		testkit.Virtually(t, func(t *testing.T) {
			quota := testkit.Reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: 57600")
			client := testkit.Script(testkit.Answer{Err: io.ErrUnexpectedEOF}, quota, testkit.Success()).Client(t, dailyquota.New(), patient, slowly)
			testkit.Drive(5, 5, func(n int) {
				if time.Sleep(time.Duration(n) * 100 * time.Millisecond); n == 0 {
					write(t, client)
				} else if n%2 == 0 {
					assert.NoError(t, testkit.Read(signpace.Urgent(t.Context()), client))
				} else {
					assert.NoError(t, testkit.Read(t.Context(), client))
				}
			})
		})
	}
}

func TestOneKeyAndOneBodyThroughEveryKindOfRetry(t *testing.T) {
	answers := []testkit.Answer{
		testkit.Success().After(time.Hour),
		testkit.Reply(409, `{"code":"idempotency_in_progress"}`, "Retry-After: 2"),
		testkit.Reply(429, "", "Retry-After: 1"),
		testkit.Reply(503, ""),
		testkit.Reply(201, testkit.Created, "Idempotent-Replayed: true", "X-Request-Id: r5"),
	}
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(answers...)
		var meta signpace.Reply
		env := testkit.Send(t, s.Client(t, letssign.New()), testkit.Offer(testkit.Signer), signpace.WithReply(&meta))
		require.Len(t, s.Seen(), 5)
		for _, a := range s.Seen() {
			assert.Equal(t, env.IdempotencyKey, a.Header.Get("Idempotency-Key"))
			assert.Equal(t, s.Seen()[0].Body, a.Body)
			assert.EqualValues(t, len(a.Body), a.Length)
		}
		assert.NotEmpty(t, env.IdempotencyKey)
		meta.Header, meta.Waited = nil, 0
		assert.Equal(t, signpace.Reply{StatusCode: 201, RequestID: "r5", Requests: 5, IdempotencyKey: env.IdempotencyKey}, meta)
	})
}

func TestAKeyInProgressHoldsOnlyItsOwnCall(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(_ int, req *http.Request) testkit.Answer {
			if req.Method == http.MethodPost {
				return testkit.Reply(409, `{"code":"idempotency_in_progress"}`, "Retry-After: 2")
			}
			return testkit.Success()
		})
		client := s.Client(t, letssign.New())
		time.AfterFunc(time.Second, func() {
			assert.Zero(t, testkit.Drive(1, 1, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) }))
		})
		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		require.ErrorIs(t, err, signpace.ErrIdempotencyInProgress)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.Equal(t, s.Seen()[0].Header.Get("Idempotency-Key"), testkit.Failure(t, err).IdempotencyKey)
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
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(c.status, `{"code":"`+code+`","error":"No."}`, "X-Request-Id: r1"))
			_, err := s.Client(t, letssign.New()).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
			e := testkit.Failure(t, err)
			assert.Equal(t, []any{c.kind, false, c.status, code, "r1", 1}, []any{e.Kind, e.OutcomeUnknown, e.StatusCode, e.Code, e.RequestID, e.Attempts})
		})
	}
}

func TestAWriteWithoutAKeyIsRepeatedOnlyIfNothingRan(t *testing.T) {
	for name, c := range map[string]struct {
		first    testkit.Answer
		repeated bool
	}{
		"429":               {testkit.Reply(429, "", "Retry-After: 1"), true},
		"failed dial":       {testkit.Answer{Err: &net.OpError{Op: "dial", Err: assert.AnError}}, true},
		"500":               {testkit.Reply(500, ""), false},
		"timeout":           {testkit.Success().After(time.Hour), false},
		"broken connection": {testkit.Answer{Err: io.ErrUnexpectedEOF}, false},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(c.first, testkit.Success())
			err := s.Client(t, documenso.New()).Do(t.Context(), http.MethodPost, "/envelope/distribute", map[string]string{"envelopeId": "e"}, nil)
			if c.repeated {
				require.NoError(t, err, name)
				assert.JSONEq(t, s.Seen()[0].Body, s.Seen()[1].Body, name)
			} else {
				require.ErrorIs(t, err, signpace.ErrOutcomeUnknown, name)
				assert.Len(t, s.Seen(), 1, name)
			}
			assert.NotContains(t, s.Seen()[0].Header, "Idempotency-Key", "net/http would resend it")
		})
	}
}

func TestADoubtSurvivesALaterRefusal(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, err := testkit.Script(testkit.Reply(502, ""), testkit.Reply(401, "")).Client(t, letssign.New()).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.ErrorIs(t, err, signpace.ErrUnauthorized)
	})
}

func TestTheLastReplySurvivesCancellationAndDeadlines(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(503, `{"code":"busy"}`, "X-Request-Id: r1", "Retry-After: 30"))
		short, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		for _, c := range []struct {
			ctx   context.Context
			cause error
			at    time.Duration
		}{{short, context.DeadlineExceeded, 0}, {cancelled, context.Canceled, time.Second}} {
			client := s.Client(t, letssign.New()) // a new one, since Retry-After holds the next call too
			e := testkit.Failure(t, testkit.Read(c.ctx, client))
			require.ErrorIs(t, e, c.cause)
			assert.Equal(t, []any{503, "busy", "r1", c.at}, []any{e.StatusCode, e.Code, e.RequestID, time.Since(s.Started)})
		}
	})
}

func TestASuccessThatHasArrivedIsKept(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s := testkit.NewStub(func(int, *http.Request) testkit.Answer {
			cancel()
			return testkit.Reply(201, testkit.Created)
		})
		env, err := s.Client(t, letssign.New()).Envelopes.Send(ctx, testkit.Offer(testkit.Signer))
		require.NoError(t, err)
		assert.Equal(t, "d1", env.ID)
	})
}

func TestAnUnreadableSuccessIsNotSentAgain(t *testing.T) {
	for _, body := range []string{"<html>", `{"data":[]}`, "", `{"documentId":"` + strings.Repeat("x", 16<<20) + `"}`} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(201, body))
			_, err := s.Client(t, letssign.New()).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
			require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
			assert.Len(t, s.Seen(), 1)
		})
	}
}

func TestAReplyThatIsCutOffIsFetchedAgain(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{})
		vendor.Inject(signpacetest.Fault{CutReply: true})
		assert.NotEmpty(t, testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID)
		assert.Equal(t, 2, vendor.Stats().Requests)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

func TestAnOutageDoesNotMultiplyTheLoad(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		var down atomic.Bool
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
			if down.Load() || n%2 == 1 {
				return testkit.Reply(503, "", "RateLimit-Limit: 100000", "RateLimit-Remaining: 99999")
			}
			return testkit.Success()
		})
		client := s.Client(t, letssign.New())
		down.Store(true)
		testkit.Drive(50, 1000, func(int) { assert.Error(t, testkit.Read(t.Context(), client)) })
		assert.Len(t, s.Seen(), 1000+200)

		down.Store(false)
		require.NoError(t, testkit.Read(t.Context(), client))
		assert.NoError(t, testkit.Read(t.Context(), client), "a success earns a retry")
	})
}

func TestCancellationShowsAfterANetworkError(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		err := testkit.Read(ctx, testkit.Script(testkit.Answer{Err: io.ErrUnexpectedEOF}).Client(t, letssign.New()))
		require.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestAProvidersOwnRetriesDrawOnTheBudget(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(503, "", "RateLimit-Limit: 100000", "RateLimit-Remaining: 99999"))
		client := s.Client(t, documenso.New())
		testkit.Drive(50, 200, func(int) { assert.Error(t, testkit.Read(t.Context(), client)) })
		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		assert.ErrorContains(t, err, "POST /envelope/create: failed (status 503); so many calls are failing")
	})
}
