package signpace_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func standing(env *signpace.Envelope) []string {
	states := []string{string(env.Status)}
	for _, r := range env.Recipients {
		states = append(states, fmt.Sprintf("%s/%s", r.Status, r.Mail))
	}
	return states
}

func TestASequentialEnvelopeFromStartToEnd(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params := testkit.Offer(testkit.Signer, testkit.SecondSigner)
		params.Sequential, params.CC = true, []string{"copy@example.com"}
		id := testkit.Send(t, client, params).ID
		assert.Equal(t, []string{"pending", "pending/sent", "queued/not_sent", "completed/"}, standing(testkit.Get(t, client, id)))

		require.NoError(t, client.Envelopes.Remind(t.Context(), id))
		require.NoError(t, vendor.Sign(id, testkit.Signer))
		env := testkit.Get(t, client, id)
		assert.Equal(t, []string{"pending", "completed/sent", "pending/sent", "completed/"}, standing(env))
		assert.True(t, env.Recipients[2].CC)

		require.NoError(t, client.Envelopes.Resend(t.Context(), id, env.Recipients[1].ID))
		require.ErrorIs(t, client.Envelopes.Resend(t.Context(), id, env.Recipients[0].ID), signpace.ErrInvalidRequest)
		require.ErrorIs(t, client.Envelopes.Resend(t.Context(), id, "404"), signpace.ErrNotFound)
		assert.Equal(t, []string{testkit.Signer, testkit.Signer, testkit.SecondSigner, testkit.SecondSigner}, testkit.Mailed(vendor))

		require.NoError(t, vendor.Sign(id, testkit.SecondSigner))
		assert.Equal(t, signpace.StatusCompleted, testkit.Get(t, client, id).Status)
		require.ErrorIs(t, client.Envelopes.Remind(t.Context(), id), signpace.ErrInvalidRequest)
		assert.ErrorIs(t, client.Envelopes.Cancel(t.Context(), id), signpace.ErrInvalidRequest)
	})
}

func TestWaitEndsOnEveryFinalStatus(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		for want, end := range map[signpace.Status]func(id string) error{
			signpace.StatusCompleted: func(id string) error {
				return errors.Join(vendor.Sign(id, testkit.Signer), vendor.Sign(id, testkit.SecondSigner))
			},
			signpace.StatusDeclined:  func(id string) error { return vendor.Decline(id, testkit.SecondSigner) },
			signpace.StatusCancelled: func(id string) error { return client.Envelopes.Cancel(t.Context(), id) },
			signpace.StatusExpired:   func(id string) error { return vendor.Sign(id, testkit.Signer) },
		} {
			params := testkit.Offer(testkit.Signer, testkit.SecondSigner)
			params.ExpiresInDays = 1
			id, before := testkit.Send(t, client, params).ID, vendor.Stats().Requests
			time.AfterFunc(10*time.Minute, func() { vendor.Inject(signpacetest.Fault{StatusCode: 503, Times: 10}) })
			time.AfterFunc(time.Hour, func() { assert.NoError(t, end(id)) })
			env, err := client.Envelopes.Wait(t.Context(), id)
			require.NoError(t, err)
			assert.Equal(t, want, env.Status)
			assert.Less(t, vendor.Stats().Requests-before, 24*31, "it polls gently")
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := client.Envelopes.Wait(ctx, testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = client.Envelopes.Wait(t.Context(), "envelope_none")
		assert.ErrorIs(t, err, signpace.ErrNotFound)
	})
}

func TestGetManyKeepsOrderAndSkipsUnknownIDs(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		var ids, got []string
		for range 45 {
			ids = append(ids, testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID)
		}
		before := vendor.Stats().Requests
		envs, err := client.Envelopes.GetMany(t.Context(), slices.Insert(slices.Clone(ids), 7, "envelope_none"))
		require.NoError(t, err)
		for _, env := range envs {
			got = append(got, env.ID)
		}
		assert.Equal(t, ids, got)
		assert.Equal(t, map[signpacetest.Vendor]int{signpacetest.LetsSign: 46, signpacetest.Documenso: 3}[name], vendor.Stats().Requests-before)
	})
}

func TestListIsLazyAndFilters(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.AddTemplate(signpacetest.Template{Title: "not an envelope"})
		titled := map[string]string{}
		for _, title := range append(slices.Repeat([]string{"filler"}, 120), `100%_\ & more`, "100 or more") {
			params := testkit.Offer(testkit.Signer)
			params.Title, params.ExpiresInDays = title, len(title)
			titled[title] = testkit.Send(t, client, params).ID
		}
		require.NoError(t, client.Envelopes.Cancel(t.Context(), titled["100 or more"]))

		before := vendor.Stats().Requests
		for _, err := range client.Envelopes.List(t.Context(), signpace.ListParams{}) {
			require.NoError(t, err)
			break
		}
		assert.Equal(t, before+1, vendor.Stats().Requests)

		time.Sleep(7 * 24 * time.Hour)
		for want, params := range map[int]signpace.ListParams{122: {}, 1: {Search: `100%_\ &`}, 120: {Status: signpace.StatusExpired}, 0: {Status: signpace.StatusDeclined}} {
			ids, err := testkit.Listed(t, client, params)
			require.NoError(t, err)
			assert.Len(t, ids, want)
		}
		require.NoError(t, client.Envelopes.Delete(t.Context(), titled["100 or more"]))
		assert.True(t, testkit.Get(t, client, titled["100 or more"]).Deleted)
		_, err := testkit.Listed(t, client, signpace.ListParams{Status: signpace.StatusViewed})
		assert.ErrorIs(t, err, signpace.ErrInvalidRequest)
	})
}

func TestAListThatShiftsIsFlagged(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(
			testkit.Reply(200, `{"data":[{"id":"a"},{"id":"b"}],"count":4,"totalPages":2}`),
			testkit.Reply(429, "", "Retry-After: 1"),
			testkit.Reply(200, `{"data":[{"id":"b"},{"id":"d"}],"count":4,"totalPages":2}`))
		ids, err := testkit.Listed(t, s.Client(t, documenso.New()), signpace.ListParams{})
		assert.Equal(t, []string{"a", "b", "d"}, ids)
		require.ErrorIs(t, err, signpace.ErrIncompleteList)
		require.ErrorContains(t, err, "3 of 4")
		assert.Equal(t, s.Seen()[1].Target, s.Seen()[2].Target)
	})
}

func TestUnknownValuesAreKept(t *testing.T) {
	const body = `{"id":"e1","status":"held_for_review","note":null,"extra":1,"signers":"changed","recipients":7}`
	for _, provider := range []signpace.Provider{letssign.New(), documenso.New()} {
		testkit.Virtually(t, func(t *testing.T) {
			env := testkit.Get(t, testkit.Script(testkit.Reply(200, body)).Client(t, provider), "e1")
			assert.Equal(t, []any{"e1", signpace.StatusUnknown, "held_for_review"}, []any{env.ID, env.Status, env.RawStatus})
			assert.JSONEq(t, body, string(env.Raw))
		})
	}
}

func TestIDsStayText(t *testing.T) {
	for prefix, provider := range map[string]signpace.Provider{"GET /v1/documents/": letssign.New(), "GET /envelope/": documenso.New()} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(404, ""))
			client := s.Client(t, provider)
			for _, id := range []string{"", ".", ".."} {
				_, err := client.Envelopes.Get(t.Context(), id)
				require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			}
			_, err := client.Envelopes.Get(t.Context(), "../me?x=1#y z\n")
			require.ErrorIs(t, err, signpace.ErrNotFound)
			require.Len(t, s.Seen(), 1)
			assert.Equal(t, prefix+"..%2Fme%3Fx=1%23y%20z%0A", s.Seen()[0].Target)
		})
	}
}

func TestRemindingSignerBySignerCanBeRepeated(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{}, testkit.Retries(signpace.NoRetries))
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer, testkit.SecondSigner))
		vendor.Inject(signpacetest.Fault{Match: env.Recipients[1].ID, StatusCode: http.StatusTooManyRequests})
		err := client.Envelopes.Remind(t.Context(), env.ID)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		require.NoError(t, client.Envelopes.Remind(t.Context(), env.ID, signpace.WithIdempotencyKey(testkit.Failure(t, err).IdempotencyKey)))
		assert.Equal(t, []string{testkit.Signer, testkit.SecondSigner, testkit.Signer, testkit.SecondSigner}, testkit.Mailed(vendor))
	})
}

func TestDroppedMailShowsAndCanBeResent(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Mails: signpacetest.Allowance{Limit: 1, Window: time.Hour}})
		env := testkit.Get(t, client, testkit.Send(t, client, testkit.Offer(testkit.Signer, testkit.SecondSigner)).ID)
		assert.Equal(t, []string{"pending", "pending/sent", "pending/not_sent"}, standing(env))
		require.ErrorIs(t, client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[1].ID), signpace.ErrQuotaExceeded)
		time.Sleep(time.Hour)
		require.NoError(t, client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[1].ID))
		assert.Equal(t, []string{testkit.Signer, testkit.SecondSigner}, testkit.Mailed(vendor))
	})
}

func TestAnOrganisationsQuotaStopsOnlyItsClass(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Envelopes: signpacetest.Allowance{Limit: 1, Window: 24 * time.Hour}})
		id := testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID
		for range 3 {
			_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.SecondSigner))
			require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
			assert.InDelta(t, 16*time.Hour, time.Until(testkit.Failure(t, err).RetryAt), float64(time.Second))
		}
		assert.Equal(t, 1, vendor.Stats().Refused, "the later ones fail locally")
		require.NoError(t, client.Envelopes.Remind(t.Context(), id))
		time.Sleep(16 * time.Hour)
		testkit.Send(t, client, testkit.Offer(testkit.SecondSigner))
	})
}

func TestAnOrganisationsWindowIsLearntFromItsRefusals(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{
			Vendor: signpacetest.Documenso, Calls: signpacetest.Allowance{Limit: 30, Window: time.Minute}, Latency: 100 * time.Millisecond,
		})
		took := testkit.Drive(8, 255, func(int) { assert.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil)) })
		assert.LessOrEqual(t, vendor.Stats().Refused, 8)
		assert.Less(t, took, 9*time.Minute)
	})
}

func TestTemplates(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params := signpace.TemplateSendParams{
			TemplateID: vendor.AddTemplate(signpacetest.Template{Title: "Lease", Slots: []string{"tenant", "owner"}, Labels: []string{"Rent"}}),
			Recipients: []signpace.TemplateRecipient{{Slot: "tenant", Email: testkit.Signer}, {Slot: "owner", Email: testkit.SecondSigner}},
		}
		env, err := client.Templates.Send(t.Context(), params)
		require.NoError(t, err)
		assert.Equal(t, signpace.StatusPending, testkit.Get(t, client, env.ID).Status)
		assert.Equal(t, []string{testkit.Signer, testkit.SecondSigner}, testkit.Mailed(vendor))

		params.Values = map[string]string{"Rent": "007"}
		env, err = client.Templates.Send(t.Context(), params)
		if name == signpacetest.LetsSign {
			require.ErrorIs(t, err, errors.ErrUnsupported)
			return
		}
		require.NoError(t, err)
		assert.Contains(t, string(testkit.Get(t, client, env.ID).Raw), `"customText":"007"`)
		for template, err := range client.Templates.List(t.Context(), signpace.TemplateListParams{Search: "lease"}) {
			require.NoError(t, err)
			assert.Equal(t, []string{"tenant", "owner"}, template.Slots)
		}
	})
}

func TestATemplatesPlaceholderIsNeverMailed(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		for cause, c := range map[string]struct{ has, given, values []string }{
			`slot "b" is not filled`: {has: []string{"a", "b"}, given: []string{"a"}},
			`no slot "c"`:            {has: []string{"a"}, given: []string{"a", "c"}},
			"unique and not blank":   {has: []string{"a", "a"}, given: []string{"a"}},
			`have ["a" ""]`:          {has: []string{"a", ""}, given: []string{"a"}},
			"blank or filled twice":  {has: []string{"a"}, given: []string{"a", "a"}},
			`no field labelled "x"`:  {has: []string{"a"}, given: []string{"a"}, values: []string{"x"}},
		} {
			params := signpace.TemplateSendParams{TemplateID: vendor.AddTemplate(signpacetest.Template{Slots: c.has}), Values: map[string]string{}}
			for _, slot := range c.given {
				params.Recipients = append(params.Recipients, signpace.TemplateRecipient{Slot: slot, Email: testkit.Signer})
			}
			for _, label := range c.values {
				params.Values[label] = "1"
			}
			_, err := client.Templates.Send(t.Context(), params)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			require.ErrorContains(t, err, cause)
		}
		assert.Zero(t, vendor.Stats().Envelopes)
	})
}
