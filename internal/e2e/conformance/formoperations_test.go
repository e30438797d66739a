package conformance

import (
	"context"
	"reflect"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

const accessCode = "493817"

// formOperations are the calls and the optional parameters of forms, people and templates from code.
func formOperations() []operation {
	sendWith := func(name string, change func(*account, *signpace.SendParams), check func(*account)) operation {
		call := func(ctx context.Context, a *account, opts ...signpace.CallOption) error {
			params := sendParams()
			change(a, &params)
			env, err := a.client.Envelopes.Send(ctx, params, opts...)
			if err == nil {
				a.envelope = env.ID
				time.Sleep(time.Minute) // for a vendor that mails in the background
				check(a)
			}
			return err
		}
		return operation{name: "Send with " + name, needs: reflect.TypeFor[signpace.EnvelopeSender](), call: call, effects: (*account).invitations, noID: true, optional: true}
	}
	return []operation{
		sendWith("a form", func(_ *account, p *signpace.SendParams) { p.Signers[0].Fields = cityFields() }, (*account).checkCityIsRequired),
		sendWith("an approver", addPerson(signpace.RoleApprover), completesAfter((*account).approve)),
		sendWith("a viewer", addPerson(signpace.RoleViewer), completesAfter((*account).view)),
		sendWith("a named CC", addPerson(signpace.RoleCC), completesAfter(nil)),
		sendWith("an access code", func(_ *account, p *signpace.SendParams) { p.Signers[0].Protection.AccessCode = accessCode }, (*account).checkCodeIsNeeded),
		sendWith("a second factor", addSecondFactor, (*account).checkSecondFactor),
		sendWith("reminders", func(_ *account, p *signpace.SendParams) { p.RemindEveryDays = 2 }, (*account).checkReminders),
		{name: "Values", needs: reflect.TypeFor[signpace.ValuesGetter](), prepare: (*account).addFilled, call: values},
		{name: "List with ChangedSince", needs: reflect.TypeFor[signpace.EnvelopeLister](), prepare: (*account).addOldAndChanged, call: listChanged, noID: true, optional: true},
		{name: "Templates.Create", needs: reflect.TypeFor[signpace.TemplateCreator](), call: createTemplate, effects: (*account).templates, noID: true},
		{
			name: "Templates.Delete", needs: reflect.TypeFor[signpace.TemplateDeleter](), prepare: (*account).addTemplate, call: deleteTemplate,
			effects: func(a *account) int { return 1 - a.templates() },
		},
	}
}

// cityFields are a signature and a required text field.
func cityFields() []signpace.Field {
	return []signpace.Field{
		{Page: 1, X: 10, Y: 80, Width: 30, Height: 5},
		{Type: signpace.FieldText, Label: "City", Page: 1, X: 10, Y: 20, Width: 30, Height: 3},
	}
}

func (a *account) checkCityIsRequired() {
	require.ErrorContains(a.t, a.mock.Sign(a.envelope, signer), `"City" is required`)
	require.NoError(a.t, a.mock.SignWith(a.envelope, signer, map[string]string{"City": "Bern"}))
}

func addPerson(role signpace.Role) func(*account, *signpace.SendParams) {
	return func(_ *account, p *signpace.SendParams) {
		p.Signers = append(p.Signers, signpace.Signer{Email: otherSigner, Name: "Olga", Role: role})
	}
}

// completesAfter checks that the envelope waits for the second person to act, unless act is nil.
func completesAfter(act func(*account)) func(*account) {
	return func(a *account) {
		require.NoError(a.t, a.mock.Sign(a.envelope, signer))
		if act != nil {
			assert.Equal(a.t, signpace.StatusPending, a.read(a.envelope).Status)
			act(a)
		}
		assert.Equal(a.t, signpace.StatusCompleted, a.read(a.envelope).Status)
	}
}

func (a *account) approve() { require.NoError(a.t, a.mock.Sign(a.envelope, otherSigner)) }

// view also confirms on Documenso, where opening the envelope is not enough.
func (a *account) view() {
	require.NoError(a.t, a.mock.View(a.envelope, otherSigner))
	if a.client.Profile().Name == "documenso" {
		a.approve()
	}
}

func (a *account) checkCodeIsNeeded() {
	require.ErrorContains(a.t, a.mock.Sign(a.envelope, signer), "access code")
	require.ErrorContains(a.t, a.mock.SignWith(a.envelope, signer, map[string]string{mockserver.AccessCodeLabel: "000000"}), "access code")
	assert.False(a.t, a.signsAt(a.linksTo(signer)[0]), "the link alone is not enough")
	require.NoError(a.t, a.mock.SignWith(a.envelope, signer, map[string]string{mockserver.AccessCodeLabel: accessCode}))
}

func addSecondFactor(a *account, p *signpace.SendParams) {
	p.Signers[0].Protection.SecondFactor = true
	if a.client.Profile().Offers.CodeBySMS {
		p.Signers[0].Protection.Phone = "+14155550123"
	}
}

func (a *account) checkSecondFactor() {
	assert.True(a.t, a.mock.NeedsSecondFactor(a.envelope, signer))
}

func (a *account) checkReminders() {
	time.Sleep(mockserver.Day)
	assert.Zero(a.t, a.reminders())
	time.Sleep(4 * mockserver.Day)
	assert.Equal(a.t, 2, a.reminders())
	require.NoError(a.t, a.mock.Sign(a.envelope, signer))
	time.Sleep(4 * mockserver.Day)
	assert.Equal(a.t, 2, a.reminders(), "reminders end with the signature")
}

func (a *account) addFilled() {
	params := sendParams()
	params.Signers[0].Fields = cityFields()
	a.addSent(params)
	require.NoError(a.t, a.mock.SignWith(a.envelope, signer, map[string]string{"City": "Bern"}))
}

func values(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	got, err := a.client.Envelopes.Values(ctx, a.envelope, opts...)
	if err == nil {
		assert.Equal(a.t, []signpace.FieldValue{{Label: "City", Type: signpace.FieldText, Value: "Bern", RecipientID: a.recipient, Email: signer}}, got)
	}
	return err
}

// addOldAndChanged adds two envelopes, and completes the second a day later.
func (a *account) addOldAndChanged() {
	a.addPending()
	a.addPending()
	time.Sleep(mockserver.Day)
	require.NoError(a.t, a.mock.Sign(a.envelope, signer))
	time.Sleep(time.Minute)
}

func listChanged(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	envs, err := collect(a.client.Envelopes.List(ctx, signpace.ListParams{ChangedSince: time.Now().Add(-time.Hour)}, opts...))
	if err == nil && assert.Len(a.t, envs, 1) {
		assert.Equal(a.t, a.envelope, envs[0].ID)
	}
	return err
}

func createTemplate(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	params := signpace.TemplateCreateParams{Title: "Offer", Files: sendParams().Files, Slots: []signpace.Slot{{Name: slot, Fields: cityFields()}}}
	template, err := a.client.Templates.Create(ctx, params, opts...)
	if err != nil {
		return err
	}
	assert.Empty(a.t, a.mock.Messages())
	time.Sleep(time.Minute) // for a vendor that prepares it in the background
	a.template = template.ID
	return getTemplate(ctx, a)
}

func deleteTemplate(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.client.Templates.Delete(ctx, a.template, opts...)
}

// templates counts the account's templates.
func (a *account) templates() int {
	a.connect(apiKey)
	templates, err := collect(a.client.Templates.List(a.t.Context(), signpace.TemplateListParams{}))
	require.NoError(a.t, err)
	return len(templates)
}
