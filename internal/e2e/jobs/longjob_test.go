package jobs_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

const usualLatency = 80 * time.Millisecond

func sendKeyed(t *testing.T, client *signpace.Client, n int) {
	t.Helper()
	_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.PersonNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint("offer-", n)))
	assert.NoError(t, err)
}

func TestFiveThousandSendsUnderAnHourlyLimit(t *testing.T) {
	testkit.ForEachModel(t, testkit.DocusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: usualLatency})
		sends := testkit.Sized(1200, 5000)
		took := testkit.Drive(8, sends, func(n int) { sendKeyed(t, client, n) })

		// The job starts on the hour. Each hour has 3,000 calls less the reserve, and each 30 s has 500.
		const hourly, burst = 3000 - 450, 500
		requests := vendor.Stats().Requests
		needed := time.Duration(requests/hourly)*time.Hour + time.Duration(requests%hourly)*30*time.Second/burst
		t.Logf("%d requests in %s: %.3f of the time needed", requests, took, took.Seconds()/needed.Seconds())
		assert.Equal(t, 3*sends, requests)
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, vendor.Outbox(), sends)
		assert.LessOrEqual(t, took, needed*105/100)
	})
}

func TestFiveThousandSendsInATier(t *testing.T) {
	testkit.ForEachModel(t, testkit.DropboxSignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: usualLatency})
		sends := testkit.Sized(750, 5000)
		took := testkit.Drive(8, sends, func(n int) { testkit.Send(t, client, testkit.Offer(testkit.PersonNumber(n))) })

		needed := time.Duration(sends-25) * time.Minute / 25 // the first 25 can go at once
		t.Logf("%s: %.3f of the time needed", took, took.Seconds()/needed.Seconds())
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, vendor.Outbox(), sends)
		assert.LessOrEqual(t, took, needed*105/100)
	})
}

func TestAnHourlyLimitKeepsItsReserveForOthersAndForUrgentCalls(t *testing.T) {
	testkit.ForEachModel(t, testkit.DocusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		// Another app makes 30 of the hour's 300 calls, and the job takes over five hours.
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Limit: 300, Latency: usualLatency, NeighbourEvery: 2 * time.Minute})
		testkit.Drive(2, 2, func(side int) {
			if side == 0 {
				testkit.Drive(8, 450, func(n int) { sendKeyed(t, client, n) })
				return
			}
			for range 12 {
				time.Sleep(23 * time.Minute)
				ctx, cancel := context.WithTimeout(signpace.Urgent(t.Context()), 5*time.Second)
				_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.Signer))
				cancel()
				assert.NoError(t, err)
			}
		})
		assert.Zero(t, vendor.Stats().Refused)
		assert.Zero(t, vendor.Stats().NeighbourRefused)
	})
}

func TestAJobAloneNeverTakesAnHoursReserveEarly(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign, Limit: 300, Latency: usualLatency})
		start := time.Now()
		time.AfterFunc(4*time.Hour+10*time.Minute, func() { assert.Greater(t, client.RateLimits()[0].Remaining, 33) })
		testkit.Drive(4, 500, func(n int) {
			for { // as a job queue does
				ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
				_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.PersonNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint(n)))
				cancel()
				step, at := signpace.NextStep(err)
				if step != signpace.StepRetry {
					assert.NoError(t, err)
					return
				}
				time.Sleep(time.Until(at))
			}
		})
		assert.Greater(t, time.Since(start), 4*time.Hour+10*time.Minute)
	})
}

func TestACallWaitsForTheNextHourUnlessThePolicySaysOtherwise(t *testing.T) {
	testkit.ForEachModel(t, testkit.DocusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name}, testkit.Retries(3))
		nextHour := time.Now().Add(time.Hour)
		time.Sleep(10 * time.Minute)
		vendor.Spend(3000)

		impatient, err := vendor.NewClient(signpace.WithRetryPolicy(signpace.RetryPolicy{MaxWait: time.Minute}))
		require.NoError(t, err)
		_, err = impatient.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		assert.WithinRange(t, testkit.Failure(t, err).RetryAt, nextHour, nextHour.Add(5*time.Second))

		testkit.Drive(8, 8, func(n int) { sendKeyed(t, client, n) })
		assert.WithinRange(t, time.Now(), nextHour, nextHour.Add(time.Minute))
		assert.Equal(t, 2, vendor.Stats().Refused, "one for each client")
	})
}

func TestALimitOnOneEnvelopeHoldsUpNoOther(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign})
		held, other := testkit.Send(t, client, testkit.Offer(testkit.Signer)), testkit.Send(t, client, testkit.Offer(testkit.SecondSigner))
		vendor.Expect(t, signpacetest.Fault{Match: held.ID, StatusCode: 400, Code: "Burst_Envelope_Polling_Limit_Exceeded"})
		start, before := time.Now(), vendor.Stats().Requests
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			_, err := client.Envelopes.Get(ctx, held.ID)
			cancel()
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.Equal(t, start.Add(30*time.Second), testkit.Failure(t, err).RetryAt)
		}
		assert.Equal(t, before+1, vendor.Stats().Requests)

		testkit.Get(t, client, other.ID)
		testkit.Send(t, client, testkit.Offer(testkit.Signer))
		assert.Less(t, time.Since(start), 5*time.Second)
		testkit.Get(t, client, held.ID)
		assert.GreaterOrEqual(t, time.Since(start), 30*time.Second)
	})
}

func TestWaitsKeepThePollingRuleHoweverManyAndShortTheyAre(t *testing.T) {
	testkit.ForEachModel(t, testkit.DocusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: usualLatency})
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer))
		before := vendor.Stats().Requests
		testkit.Drive(3, 3*50, func(int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := client.Envelopes.Wait(ctx, env.ID)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.True(t, testkit.Failure(t, err).RetryAt.After(time.Now()))
		})
		assert.Equal(t, before+4, vendor.Stats().Requests, "at 0, 15, 30 and 45 minutes")

		require.NoError(t, vendor.Sign(env.ID, testkit.Signer))
		done, err := client.Envelopes.Wait(t.Context(), env.ID)
		require.NoError(t, err)
		assert.Equal(t, signpace.StatusCompleted, done.Status)
		assert.Zero(t, vendor.Stats().PolledTooSoon)
	})
}
