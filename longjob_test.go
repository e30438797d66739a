package signpace_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// forEachModel runs test against the given mocks.
func forEachModel(t *testing.T, models []signpacetest.Vendor, test func(*testing.T, signpacetest.Vendor)) {
	t.Helper()
	for _, vendor := range models {
		t.Run(string(vendor), func(t *testing.T) { virtually(t, func(t *testing.T) { test(t, vendor) }) })
	}
}

func docusignModels() []signpacetest.Vendor {
	return []signpacetest.Vendor{signpacetest.Docusign, signpacetest.DocusignAlternate}
}

func dropboxSignModels() []signpacetest.Vendor {
	return []signpacetest.Vendor{signpacetest.DropboxSign, signpacetest.DropboxSignAlternate}
}

const usualLatency = 80 * time.Millisecond

func sendKeyed(t *testing.T, client *signpace.Client, n int) {
	t.Helper()
	_, err := client.Envelopes.Send(t.Context(), offer(personNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint("offer-", n)))
	assert.NoError(t, err)
}

func TestFiveThousandSendsUnderAnHourlyLimit(t *testing.T) {
	forEachModel(t, docusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: usualLatency})
		sends := sized(1200, 5000)
		took := drive(8, sends, func(n int) { sendKeyed(t, client, n) })

		// The job starts on the hour. Each hour has 3,000 calls less the reserve, and each 30 s has 500.
		const hourly, burst = 3000 - 450, 500
		requests := vendor.Stats().Requests
		needed := time.Duration(requests/hourly)*time.Hour + time.Duration(requests%hourly)*30*sec/burst
		t.Logf("%d requests in %s: %.3f of the time needed", requests, took, took.Seconds()/needed.Seconds())
		assert.Equal(t, 3*sends, requests)
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, vendor.Outbox(), sends)
		assert.LessOrEqual(t, took, needed*105/100)
	})
}

func TestFiveThousandSendsInATier(t *testing.T) {
	forEachModel(t, dropboxSignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: usualLatency})
		sends := sized(750, 5000)
		took := drive(8, sends, func(n int) { send(t, client, offer(personNumber(n))) })

		needed := time.Duration(sends-25) * time.Minute / 25 // the first 25 can go at once
		t.Logf("%s: %.3f of the time needed", took, took.Seconds()/needed.Seconds())
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, vendor.Outbox(), sends)
		assert.LessOrEqual(t, took, needed*105/100)
	})
}

func TestAnHourlyLimitKeepsItsReserveForOthersAndForUrgentCalls(t *testing.T) {
	forEachModel(t, docusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		// Another app makes 30 of the hour's 300 calls, and the job takes over five hours.
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Limit: 300, Latency: usualLatency, NeighbourEvery: 2 * time.Minute})
		drive(2, 2, func(side int) {
			if side == 0 {
				drive(8, 450, func(n int) { sendKeyed(t, client, n) })
				return
			}
			for range 12 {
				time.Sleep(23 * time.Minute)
				ctx, cancel := context.WithTimeout(signpace.Urgent(t.Context()), 5*sec)
				_, err := client.Envelopes.Send(ctx, offer(signer))
				cancel()
				assert.NoError(t, err)
			}
		})
		assert.Zero(t, vendor.Stats().Refused)
		assert.Zero(t, vendor.Stats().NeighbourRefused)
	})
}

func TestAJobAloneNeverTakesAnHoursReserveEarly(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign, Limit: 300, Latency: usualLatency})
		start := time.Now()
		time.AfterFunc(4*time.Hour+10*time.Minute, func() { assert.Greater(t, client.RateLimits()[0].Remaining, 33) })
		drive(4, 500, func(n int) {
			for { // as a job queue does
				ctx, cancel := context.WithTimeout(t.Context(), 6*sec)
				_, err := client.Envelopes.Send(ctx, offer(personNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint(n)))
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
	forEachModel(t, docusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name}, retries(3))
		nextHour := time.Now().Add(time.Hour)
		time.Sleep(10 * time.Minute)
		vendor.Spend(3000)

		impatient, err := vendor.NewClient(signpace.WithRetryPolicy(signpace.RetryPolicy{MaxWait: time.Minute}))
		require.NoError(t, err)
		_, err = impatient.Envelopes.Send(t.Context(), offer(signer))
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		assert.WithinRange(t, failure(t, err).RetryAt, nextHour, nextHour.Add(5*sec))

		drive(8, 8, func(n int) { sendKeyed(t, client, n) })
		assert.WithinRange(t, time.Now(), nextHour, nextHour.Add(time.Minute))
		assert.Equal(t, 2, vendor.Stats().Refused, "one for each client")
	})
}

func TestALimitOnOneEnvelopeHoldsUpNoOther(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign})
		held, other := send(t, client, offer(signer)), send(t, client, offer(second))
		vendor.Expect(t, signpacetest.Fault{Match: held.ID, StatusCode: 400, Code: "Burst_Envelope_Polling_Limit_Exceeded"})
		start, before := time.Now(), vendor.Stats().Requests
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*sec)
			_, err := client.Envelopes.Get(ctx, held.ID)
			cancel()
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.Equal(t, start.Add(30*sec), failure(t, err).RetryAt)
		}
		assert.Equal(t, before+1, vendor.Stats().Requests)

		get(t, client, other.ID)
		send(t, client, offer(signer))
		assert.Less(t, time.Since(start), 5*sec)
		get(t, client, held.ID)
		assert.GreaterOrEqual(t, time.Since(start), 30*sec)
	})
}

func TestWaitsKeepThePollingRuleHoweverManyAndShortTheyAre(t *testing.T) {
	forEachModel(t, docusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: usualLatency})
		env := send(t, client, offer(signer))
		before := vendor.Stats().Requests
		drive(3, 3*50, func(int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := client.Envelopes.Wait(ctx, env.ID)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.True(t, failure(t, err).RetryAt.After(time.Now()))
		})
		assert.Equal(t, before+4, vendor.Stats().Requests, "at 0, 15, 30 and 45 minutes")

		require.NoError(t, vendor.Sign(env.ID, signer))
		done, err := client.Envelopes.Wait(t.Context(), env.ID)
		require.NoError(t, err)
		assert.Equal(t, signpace.StatusCompleted, done.Status)
		assert.Zero(t, vendor.Stats().PolledTooSoon)
	})
}

func TestTenThousandSendsUnderFaultsWithAClaimMailNobodyTwice(t *testing.T) {
	forEachModel(t, append(docusignModels(), dropboxSignModels()...), func(t *testing.T, name signpacetest.Vendor) {
		ends, sends := map[string]int{}, sized(100, sendsPerAccount)
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			client, err := vendor.NewClient(signpace.WithStore(&mapStore{}))
			require.NoError(t, err)
			errs := make([]error, sends)
			call := func(n int) {
				_, errs[n] = client.Envelopes.Send(t.Context(), offer(personNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint("offer-", n)))
			}
			drive(8, sends, call)
			counts := mailCounts(vendor)
			for n, err := range errs {
				if errors.Is(err, signpace.ErrOutcomeUnknown) && counts[personNumber(n)] == 1 {
					ends["settled only by a repeat"]++
					call(n)
				}
			}
			counts = mailCounts(vendor)
			for n, err := range errs {
				mails := counts[personNumber(n)]
				switch {
				case err == nil:
					ends["sent"]++
					require.Equal(t, 1, mails)
				case errors.Is(err, signpace.ErrOutcomeUnknown):
					ends[fmt.Sprintf("in doubt, with %d mails", mails)]++
					require.LessOrEqual(t, mails, 1)
				default:
					ends["not sent"]++
					require.Zero(t, mails, "%v", err)
				}
			}
		}
		t.Log(ends)
		mayStayInDoubt := max(int(rounds())*sends/100, 3)
		assert.LessOrEqual(t, ends["in doubt, with 1 mails"]+ends["not sent"], mayStayInDoubt)
		if name == signpacetest.DropboxSign || name == signpacetest.DropboxSignAlternate {
			assert.Zero(t, ends["in doubt, with 1 mails"], "a request that ran is found")
		} else {
			assert.LessOrEqual(t, ends["in doubt, with 0 mails"], mayStayInDoubt)
		}
	})
}
