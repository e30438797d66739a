package live_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
)

func formFields() []signpace.Field {
	fields := []signpace.Field{
		{},
		{Type: signpace.FieldText, Label: "Salary", Value: "85,000", ReadOnly: true},
		{Type: signpace.FieldNumber, Label: "Children", Optional: true},
		{Type: signpace.FieldCheckbox, Label: "Extras", Options: []string{"Bike", "Gym"}},
		{Type: signpace.FieldRadio, Label: "Plan", Options: []string{"Basic", "Plus"}},
		{Type: signpace.FieldDropdown, Label: "Site", Options: []string{"North", "South"}},
	}
	for i := range fields {
		f := &fields[i]
		f.Page, f.X, f.Y, f.Width, f.Height = 1, 10, float64(20+10*i), 30, 6
	}
	return fields
}

// liveForm can't sign, so it reads back only what was prefilled.
func liveForm(t *testing.T, client *signpace.Client) {
	t.Helper()
	params := testkit.Offer(testkit.Signer)
	params.Signers[0].Fields = formFields()
	env := liveSend(t, client, params)
	values, err := client.Envelopes.Values(t.Context(), env.ID)
	requireOffered(t, err)
	assert.Contains(t, values, signpace.FieldValue{
		Label: "Salary", Type: signpace.FieldText, Value: "85,000", RecipientID: env.Recipients[0].ID, Email: testkit.Signer,
	})
}

// livePeople leaves out a code by SMS, which would reach a real phone.
func livePeople(t *testing.T, client *signpace.Client) {
	t.Helper()
	for name, person := range map[string]signpace.Signer{
		"approver":     {Role: signpace.RoleApprover},
		"viewer":       {Role: signpace.RoleViewer},
		"named CC":     {Role: signpace.RoleCC},
		"access code":  {Protection: signpace.Protection{AccessCode: "493817"}},
		"code by mail": {Protection: signpace.Protection{SecondFactor: true}},
	} {
		t.Run(name, func(t *testing.T) {
			if person.Protection.SecondFactor && !client.Profile().Offers.CodeByMail {
				t.Skip("this vendor mails no code")
			}
			params := testkit.Offer(testkit.Signer)
			person.Email, person.Name = testkit.SecondSigner, "Second Person"
			params.Signers = append(params.Signers, person)
			assert.Equal(t, signpace.StatusPending, liveGet(t, client, liveSend(t, client, params).ID).Status)
		})
	}
}

func liveReminders(t *testing.T, client *signpace.Client) {
	t.Helper()
	for _, days := range []int{3, signpace.NoReminders} {
		params := testkit.Offer(testkit.Signer)
		params.RemindEveryDays = days
		assert.Equal(t, signpace.StatusPending, liveSend(t, client, params).Status)
	}
}

func liveChangedSince(t *testing.T, client *signpace.Client) {
	t.Helper()
	if !client.Profile().Offers.ChangedSince {
		t.Skip("this vendor can't list by the time of a change")
	}
	env := liveSend(t, client, testkit.Offer(testkit.Signer))
	eventually(t, "listed as changed", func() bool {
		ids, err := testkit.Listed(t, client, signpace.ListParams{ChangedSince: time.Now().Add(-10 * time.Minute)})
		require.NoError(t, err)
		return slices.Contains(ids, env.ID)
	})
}

func liveTemplate(t *testing.T, client *signpace.Client) {
	t.Helper()
	ctx := t.Context()
	created, err := client.Templates.Create(ctx, signpace.TemplateCreateParams{
		Title: "live-" + rand.Text(), Files: testkit.Offer(testkit.Signer).Files, Slots: []signpace.Slot{{Name: "Employee", Fields: formFields()[:2]}},
	})
	requireOffered(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Templates.Delete(context.WithoutCancel(ctx), created.ID)) })

	var template *signpace.Template
	eventually(t, "the template is ready", func() bool {
		template, err = client.Templates.Get(ctx, created.ID)
		return !errors.Is(err, signpace.ErrNotFound)
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"Employee"}, template.Slots)
	assert.Equal(t, []string{"Salary"}, template.Labels)

	env, err := client.Templates.Send(ctx, signpace.TemplateSendParams{
		TemplateID: created.ID, Recipients: []signpace.TemplateRecipient{{Slot: "Employee", Email: testkit.Signer}}, Values: map[string]string{"Salary": "90,000"},
	})
	require.NoError(t, err)
	t.Cleanup(func() { cleanUp(t, client, env.ID) })
	values, err := client.Envelopes.Values(ctx, env.ID)
	require.NoError(t, err)
	require.Len(t, values, 1)
	assert.Equal(t, "90,000", values[0].Value)
}
