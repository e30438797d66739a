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
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

const second = "second@example.com"

func get(t *testing.T, client *signpace.Client, id string) *signpace.Envelope {
	t.Helper()
	time.Sleep(sec) // Documenso mails in the background
	env, err := client.Envelopes.Get(t.Context(), id)
	require.NoError(t, err)
	return env
}

func standing(env *signpace.Envelope) []string {
	states := []string{string(env.Status)}
	for _, r := range env.Recipients {
		states = append(states, fmt.Sprintf("%s/%s", r.Status, r.Mail))
	}
	return states
}

func TestASequentialEnvelopeFromStartToEnd(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params := offer(signer, second)
		params.Sequential, params.CC = true, []string{"copy@example.com"}
		id := send(t, client, params).ID
		assert.Equal(t, []string{"pending", "pending/sent", "queued/not_sent", "completed/"}, standing(get(t, client, id)))

		require.NoError(t, client.Envelopes.Remind(t.Context(), id))
		require.NoError(t, vendor.Sign(id, signer))
		env := get(t, client, id)
		assert.Equal(t, []string{"pending", "completed/sent", "pending/sent", "completed/"}, standing(env))
		assert.True(t, env.Recipients[2].CC)

		require.NoError(t, client.Envelopes.Resend(t.Context(), id, env.Recipients[1].ID))
		require.ErrorIs(t, client.Envelopes.Resend(t.Context(), id, env.Recipients[0].ID), signpace.ErrInvalidRequest)
		require.ErrorIs(t, client.Envelopes.Resend(t.Context(), id, "404"), signpace.ErrNotFound)
		assert.Equal(t, []string{signer, signer, second, second}, mailed(vendor))

		require.NoError(t, vendor.Sign(id, second))
		assert.Equal(t, signpace.StatusCompleted, get(t, client, id).Status)
		require.ErrorIs(t, client.Envelopes.Remind(t.Context(), id), signpace.ErrInvalidRequest)
		assert.ErrorIs(t, client.Envelopes.Cancel(t.Context(), id), signpace.ErrInvalidRequest)
	})
}

func TestWaitEndsOnEveryFinalStatus(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		for want, end := range map[signpace.Status]func(id string) error{
			signpace.StatusCompleted: func(id string) error { return errors.Join(vendor.Sign(id, signer), vendor.Sign(id, second)) },
			signpace.StatusDeclined:  func(id string) error { return vendor.Decline(id, second) },
			signpace.StatusCancelled: func(id string) error { return client.Envelopes.Cancel(t.Context(), id) },
			signpace.StatusExpired:   func(id string) error { return vendor.Sign(id, signer) },
		} {
			params := offer(signer, second)
			params.ExpiresInDays = 1
			id, before := send(t, client, params).ID, vendor.Stats().Requests
			time.AfterFunc(10*time.Minute, func() { vendor.Inject(signpacetest.Fault{StatusCode: 503, Times: 10}) })
			time.AfterFunc(time.Hour, func() { assert.NoError(t, end(id)) })
			env, err := client.Envelopes.Wait(t.Context(), id)
			require.NoError(t, err)
			assert.Equal(t, want, env.Status)
			assert.Less(t, vendor.Stats().Requests-before, 24*31, "it polls gently")
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := client.Envelopes.Wait(ctx, send(t, client, offer(signer)).ID)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = client.Envelopes.Wait(t.Context(), "envelope_none")
		assert.ErrorIs(t, err, signpace.ErrNotFound)
	})
}

func TestGetManyKeepsOrderAndSkipsUnknownIDs(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		var ids, got []string
		for range 45 {
			ids = append(ids, send(t, client, offer(signer)).ID)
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

func listed(t *testing.T, client *signpace.Client, params signpace.ListParams) (ids []string, err error) {
	t.Helper()
	for env, err := range client.Envelopes.List(t.Context(), params) {
		if err != nil {
			return ids, err
		}
		ids = append(ids, env.ID)
	}
	return ids, nil
}

func TestListIsLazyAndFilters(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.AddTemplate(signpacetest.Template{Title: "not an envelope"})
		titled := map[string]string{}
		for _, title := range append(slices.Repeat([]string{"filler"}, 120), `100%_\ & more`, "100 or more") {
			params := offer(signer)
			params.Title, params.ExpiresInDays = title, len(title)
			titled[title] = send(t, client, params).ID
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
			ids, err := listed(t, client, params)
			require.NoError(t, err)
			assert.Len(t, ids, want)
		}
		require.NoError(t, client.Envelopes.Delete(t.Context(), titled["100 or more"]))
		assert.True(t, get(t, client, titled["100 or more"]).Deleted)
		_, err := listed(t, client, signpace.ListParams{Status: signpace.StatusViewed})
		assert.ErrorIs(t, err, signpace.ErrInvalidRequest)
	})
}

func TestAListThatShiftsIsFlagged(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(
			reply(200, `{"data":[{"id":"a"},{"id":"b"}],"count":4,"totalPages":2}`),
			reply(429, "", "Retry-After: 1"),
			reply(200, `{"data":[{"id":"b"},{"id":"d"}],"count":4,"totalPages":2}`))
		ids, err := listed(t, s.client(t, documenso.New()), signpace.ListParams{})
		assert.Equal(t, []string{"a", "b", "d"}, ids)
		require.ErrorIs(t, err, signpace.ErrIncompleteList)
		require.ErrorContains(t, err, "3 of 4")
		assert.Equal(t, s.seen()[1].target, s.seen()[2].target)
	})
}

func TestUnknownValuesAreKept(t *testing.T) {
	const body = `{"id":"e1","status":"held_for_review","note":null,"extra":1,"signers":"changed","recipients":7}`
	for _, provider := range []signpace.Provider{letssign.New(), documenso.New()} {
		virtually(t, func(t *testing.T) {
			env := get(t, script(reply(200, body)).client(t, provider), "e1")
			assert.Equal(t, []any{"e1", signpace.StatusUnknown, "held_for_review"}, []any{env.ID, env.Status, env.RawStatus})
			assert.JSONEq(t, body, string(env.Raw))
		})
	}
}

func TestIDsStayText(t *testing.T) {
	for prefix, provider := range map[string]signpace.Provider{"GET /v1/documents/": letssign.New(), "GET /envelope/": documenso.New()} {
		virtually(t, func(t *testing.T) {
			s := script(reply(404, ""))
			client := s.client(t, provider)
			for _, id := range []string{"", ".", ".."} {
				_, err := client.Envelopes.Get(t.Context(), id)
				require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			}
			_, err := client.Envelopes.Get(t.Context(), "../me?x=1#y z\n")
			require.ErrorIs(t, err, signpace.ErrNotFound)
			require.Len(t, s.seen(), 1)
			assert.Equal(t, prefix+"..%2Fme%3Fx=1%23y%20z%0A", s.seen()[0].target)
		})
	}
}

func TestRemindingSignerBySignerCanBeRepeated(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{}, retries(signpace.NoRetries))
		env := send(t, client, offer(signer, second))
		vendor.Inject(signpacetest.Fault{Match: env.Recipients[1].ID, StatusCode: http.StatusTooManyRequests})
		err := client.Envelopes.Remind(t.Context(), env.ID)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		require.NoError(t, client.Envelopes.Remind(t.Context(), env.ID, signpace.WithIdempotencyKey(failure(t, err).IdempotencyKey)))
		assert.Equal(t, []string{signer, second, signer, second}, mailed(vendor))
	})
}

func TestDroppedMailShowsAndCanBeResent(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Mails: signpacetest.Allowance{Limit: 1, Window: time.Hour}})
		env := get(t, client, send(t, client, offer(signer, second)).ID)
		assert.Equal(t, []string{"pending", "pending/sent", "pending/not_sent"}, standing(env))
		require.ErrorIs(t, client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[1].ID), signpace.ErrQuotaExceeded)
		time.Sleep(time.Hour)
		require.NoError(t, client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[1].ID))
		assert.Equal(t, []string{signer, second}, mailed(vendor))
	})
}

func TestAnOrganisationsQuotaStopsOnlyItsClass(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Envelopes: signpacetest.Allowance{Limit: 1, Window: 24 * time.Hour}})
		id := send(t, client, offer(signer)).ID
		for range 3 {
			_, err := client.Envelopes.Send(t.Context(), offer(second))
			require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
			assert.InDelta(t, 16*time.Hour, time.Until(failure(t, err).RetryAt), float64(sec))
		}
		assert.Equal(t, 1, vendor.Stats().Refused, "the later ones fail locally")
		require.NoError(t, client.Envelopes.Remind(t.Context(), id))
		time.Sleep(16 * time.Hour)
		send(t, client, offer(second))
	})
}

func TestAnOrganisationsWindowIsLearntFromItsRefusals(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{
			Vendor: signpacetest.Documenso, Calls: signpacetest.Allowance{Limit: 30, Window: time.Minute}, Latency: 100 * time.Millisecond,
		})
		took := drive(8, 255, func(int) { assert.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil)) })
		assert.LessOrEqual(t, vendor.Stats().Refused, 8)
		assert.Less(t, took, 9*time.Minute)
	})
}

func TestTemplates(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params := signpace.TemplateSendParams{
			TemplateID: vendor.AddTemplate(signpacetest.Template{Title: "Lease", Slots: []string{"tenant", "owner"}, Labels: []string{"Rent"}}),
			Recipients: []signpace.TemplateRecipient{{Slot: "tenant", Email: signer}, {Slot: "owner", Email: second}},
		}
		env, err := client.Templates.Send(t.Context(), params)
		require.NoError(t, err)
		assert.Equal(t, signpace.StatusPending, get(t, client, env.ID).Status)
		assert.Equal(t, []string{signer, second}, mailed(vendor))

		params.Values = map[string]string{"Rent": "007"}
		env, err = client.Templates.Send(t.Context(), params)
		if name == signpacetest.LetsSign {
			require.ErrorIs(t, err, errors.ErrUnsupported)
			return
		}
		require.NoError(t, err)
		assert.Contains(t, string(get(t, client, env.ID).Raw), `"customText":"007"`)
		for template, err := range client.Templates.List(t.Context(), signpace.TemplateListParams{Search: "lease"}) {
			require.NoError(t, err)
			assert.Equal(t, []string{"tenant", "owner"}, template.Slots)
		}
	})
}

func TestATemplatesPlaceholderIsNeverMailed(t *testing.T) {
	virtually(t, func(t *testing.T) {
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
				params.Recipients = append(params.Recipients, signpace.TemplateRecipient{Slot: slot, Email: signer})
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

func TestWhoseTurnItIsOnDocumenso(t *testing.T) {
	const unnumbered = `"recipients":[{"id":2,"sendStatus":"NOT_SENT"},{"id":1,"sendStatus":"SENT"}]`
	const numbered = `"recipients":[{"id":1,"signingOrder":1,"name":"A"},{"id":2,"signingOrder":2,"name":"B"}]`
	virtually(t, func(t *testing.T) {
		s := script(reply(200, `{"id":"e","status":"PENDING","documentMeta":{"signingOrder":"SEQUENTIAL"},`+unnumbered+`}`))
		require.NoError(t, s.client(t, documenso.New()).Envelopes.Remind(t.Context(), "e"))
		assert.JSONEq(t, `{"envelopeId":"e","recipients":[1]}`, s.seen()[1].body)

		for order, want := range map[string]signpace.Status{"PARALLEL": signpace.StatusPending, "SEQUENTIAL": signpace.StatusQueued} {
			s = script(reply(200, `{"id":"t","type":"TEMPLATE","status":"DRAFT","documentMeta":{"signingOrder":"`+order+`"},`+numbered+`}`), reply(200, `{"id":"e",`+numbered+`}`))
			env, err := s.client(t, documenso.New()).Templates.Send(t.Context(), signpace.TemplateSendParams{
				TemplateID: "t", Recipients: []signpace.TemplateRecipient{{Slot: "A", Email: signer}, {Slot: "B", Email: second}},
			})
			require.NoError(t, err)
			assert.Equal(t, want, env.Recipients[1].Status)
		}
	})
}
