package sendonce_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// fixture is a mock with helpers for one send at a time. A person's name is also their send's key.
type fixture struct {
	*signpacetest.Server
	mock mock
	t    *testing.T
}

func newFixture(t *testing.T, m mock, cfg signpacetest.Config) fixture {
	t.Helper()
	cfg.Vendor = m.name
	_, vendor := signpacetest.New(t, cfg)
	return fixture{vendor, m, t}
}

// onEach runs test in virtual time on each mock that has one of the protections.
func onEach(t *testing.T, protections []protection, test func(*testing.T, fixture)) {
	t.Helper()
	on(t, func(m mock) bool { return slices.Contains(protections, m.protection) }, test)
}

func onDocusign(t *testing.T, test func(*testing.T, fixture)) {
	t.Helper()
	on(t, mock.isDocusign, test)
}

func on(t *testing.T, chosen func(mock) bool, test func(*testing.T, fixture)) {
	t.Helper()
	for _, m := range mocks() {
		if !chosen(m) {
			continue
		}
		t.Run(string(m.name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, newFixture(t, m, signpacetest.Config{Latency: 100 * time.Millisecond}))
			})
		})
	}
}

// newProcess returns a client that shares nothing but what opts give it.
func (f fixture) newProcess(opts ...signpace.Option) *signpace.Client {
	client, err := f.NewClient(opts...)
	require.NoError(f.t, err)
	return client
}

func addressOf(person string) string { return person + "@example.com" }

func (f fixture) send(client *signpace.Client, person string) (*signpace.Envelope, error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), 5*time.Minute)
	defer cancel()
	return client.Envelopes.Send(ctx, f.mock.offer(addressOf(person)), signpace.WithIdempotencyKey(person))
}

func (f fixture) mustSend(client *signpace.Client, person string) *signpace.Envelope {
	f.t.Helper()
	env, err := f.send(client, person)
	require.NoError(f.t, err)
	return env
}

// invitations counts each address's mails.
func (f fixture) invitations() map[string]int {
	counts := map[string]int{}
	for _, m := range f.Outbox() {
		counts[m.To]++
	}
	return counts
}

func once(people ...string) map[string]int {
	counts := map[string]int{}
	for _, person := range people {
		counts[addressOf(person)] = 1
	}
	return counts
}

func people(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("person", i))
	}
	return names
}

// race has two processes send to each person at once, and checks that both report the same envelope.
func (f fixture) race(names []string, opts ...signpace.Option) {
	first, second := f.newProcess(opts...), f.newProcess(opts...)
	for _, person := range names {
		var ids [2]string
		var running sync.WaitGroup
		for i, client := range []*signpace.Client{first, second} {
			running.Go(func() {
				env, err := f.send(client, person)
				if assert.NoError(f.t, err) {
					ids[i] = env.ID
				}
			})
		}
		running.Wait()
		require.Equal(f.t, ids[0], ids[1], person)
		require.NotEmpty(f.t, ids[0], person)
	}
}

func TestTwoProcessesWithNoStoreMailOnce(t *testing.T) {
	onEach(t, []protection{byKeys, byDrafts}, func(t *testing.T, f fixture) {
		f.race(people(20))
		assert.Equal(t, once(people(20)...), f.invitations())
	})
}

func TestTwoProcessesMailOnceWhileTheStoreFails(t *testing.T) {
	for name, store := range map[string]func() *memoryStore{
		"down":      func() *memoryStore { return &memoryStore{health: down} },
		"full":      func() *memoryStore { return &memoryStore{health: full} },
		"restarted": func() *memoryStore { return &memoryStore{forgetEvery: 50 * time.Millisecond} },
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, []protection{byDrafts}, func(t *testing.T, f fixture) {
				f.race(people(20), signpace.WithStore(store()))
				assert.Equal(t, once(people(20)...), f.invitations())
			})
		})
	}
}

func TestASendEndsAlthoughTheStoreKeepsForgetting(t *testing.T) {
	onEach(t, []protection{byDrafts}, func(t *testing.T, f fixture) {
		client := f.newProcess(signpace.WithStore(&memoryStore{forgetEvery: 3 * time.Second}))
		f.Expect(t, signpacetest.Fault{Match: f.mock.mailingRequest, LoseRequest: true})
		f.mustSend(client, "ada")
		assert.Equal(t, once("ada"), f.invitations())
		assert.Less(t, f.Stats().Requests, 20)
	})
}

func TestAKeyLastsAsLongAsItsEnvelope(t *testing.T) {
	onEach(t, []protection{byDrafts, byClaims}, func(t *testing.T, f fixture) {
		store := signpace.WithStore(&memoryStore{})
		first := f.mustSend(f.newProcess(store), "ada")
		for _, gap := range []time.Duration{10 * day, 40 * day} {
			time.Sleep(gap)
			assert.Equal(t, first.ID, f.mustSend(f.newProcess(store), "ada").ID)
		}
		assert.Equal(t, once("ada"), f.invitations())
	})
}

func TestARepeatMailsNobodyWhileTheSearchLags(t *testing.T) {
	onDocusign(t, func(t *testing.T, f fixture) {
		f.SetSearchLag(20 * time.Second)
		first := f.mustSend(f.newProcess(), "ada")
		assert.Equal(t, first.ID, f.mustSend(f.newProcess(), "ada").ID)
		assert.Equal(t, once("ada"), f.invitations())
	})
}

// spy calls see with each request before it passes the request on.
type spy struct {
	next http.RoundTripper
	see  func(*http.Request)
}

func (s spy) RoundTrip(req *http.Request) (*http.Response, error) {
	s.see(req)
	return s.next.RoundTrip(req)
}

func TestASendIsNotRepeatedBecauseTheListStillShowsADraft(t *testing.T) {
	onDocusign(t, func(t *testing.T, f fixture) {
		puts := 0
		client := f.newProcess(signpace.WithHTTPClient(&http.Client{Transport: spy{f.Transport(), func(req *http.Request) {
			if req.Method != http.MethodPut {
				return
			}
			puts++
			// The list stops here for two minutes, with the draft in it.
			for second := range 120 {
				lag := time.Duration(second) * time.Second
				time.AfterFunc(lag, func() { f.SetSearchLag(lag + time.Second) })
			}
			time.AfterFunc(2*time.Minute, func() { f.SetSearchLag(0) })
		}}}))
		f.Expect(t, signpacetest.Fault{Match: f.mock.mailingRequest, LoseReply: true})

		env := f.mustSend(client, "ada")
		assert.Equal(t, signpace.StatusPending, env.Status)
		assert.Equal(t, 1, puts)
		assert.Equal(t, once("ada"), f.invitations())
	})
}

func TestARepeatWithARotatedAPIKeyMailsNobody(t *testing.T) {
	onEach(t, []protection{byClaims}, func(t *testing.T, f fixture) {
		store := signpace.WithStore(&memoryStore{})
		first := f.mustSend(f.newProcess(store), "ada")
		f.AddKey()
		assert.Equal(t, first.ID, f.mustSend(f.newProcess(store), "ada").ID)
		assert.Equal(t, once("ada"), f.invitations())
	})
}

func TestASendDuringMaintenanceGoesOutLater(t *testing.T) {
	onEach(t, []protection{byClaims}, func(t *testing.T, f fixture) {
		client := f.newProcess(signpace.WithStore(&memoryStore{}))
		f.Expect(t, signpacetest.Fault{Match: f.mock.mailingRequest, Rate: 1, StatusCode: http.StatusServiceUnavailable, Code: "maintenance"})
		_, err := f.send(client, "ada")
		require.Error(t, err)
		require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
		step, at := signpace.NextStep(err)
		require.Equal(t, signpace.StepRetry, step)

		f.Heal()
		time.Sleep(time.Until(at))
		f.mustSend(client, "ada")
		assert.Equal(t, once("ada"), f.invitations())
	})
}

func TestARepeatedCorrectionMailsNobodyWhileTheListLags(t *testing.T) {
	onDocusign(t, func(t *testing.T, f fixture) {
		client := f.newProcess()
		env := f.mustSend(client, "wrong")
		time.Sleep(time.Hour)
		f.SetSearchLag(2 * time.Minute)
		for range 2 {
			_, err := client.Envelopes.Correct(t.Context(), env.ID, signpace.CorrectParams{RecipientID: env.Recipients[0].ID, Email: addressOf("right")})
			require.NoError(t, err)
		}
		assert.Equal(t, 1, f.Stats().PolledTooSoon, "only the repeat reads too soon")
		assert.Equal(t, once("wrong", "right"), f.invitations())
	})
}
