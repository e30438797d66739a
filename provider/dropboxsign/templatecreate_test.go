package dropboxsign_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

func offerTemplate() signpace.TemplateCreateParams {
	return signpace.TemplateCreateParams{Title: "Offer", Files: offer().Files, Sequential: true, Slots: []signpace.Slot{
		{Name: "Hire", Fields: onPage(
			signpace.Field{},
			signpace.Field{Type: text, Label: "City"},
			signpace.Field{Type: number, Label: "Salary", Value: "1", ReadOnly: true},
			signpace.Field{Type: radio, Label: "Plan", Options: []string{"Basic", "Plus"}},
		)},
		{Name: "Manager", Fields: onPage(
			signpace.Field{},
			signpace.Field{Type: checkbox, Label: "Grants", Options: []string{"Car", "Phone"}, Value: "Phone", ReadOnly: true},
		)},
		{Name: "HR", Role: signpace.RoleCC},
	}}
}

func TestATemplateFromCodeIsSentReadBackAndDeleted(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		template, err := a.client.Templates.Create(t.Context(), offerTemplate())
		require.NoError(t, err)
		assert.Equal(t, []string{"Hire", "Manager", "HR"}, template.Slots)
		assert.Equal(t, []signpace.TemplateField{
			{Label: "City", Type: text, Slot: "Hire", Required: true},
			{Label: "Salary", Type: number, Slot: "Hire", Value: "1", ReadOnly: true},
			{Label: "Grants", Type: checkbox, Slot: "Manager", Options: []string{"Car", "Phone"}, Value: "Phone", ReadOnly: true},
		}, template.Fields)

		code := signpace.Protection{AccessCode: "1234"}
		params := signpace.TemplateSendParams{TemplateID: template.ID, ExpiresInDays: 3, Recipients: []signpace.TemplateRecipient{
			{Slot: "HR", Email: eve, Name: "Eve", Protection: code}, {Slot: "Manager", Email: bob}, {Slot: "Hire", Email: ada, Protection: code},
		}}
		_, err = a.client.Templates.Send(t.Context(), params)
		require.ErrorContains(t, err, `"HR" is a CC`)
		params.Recipients[0].Protection, params.Values = signpace.Protection{}, map[string]string{"Plan": "Plus"}
		_, err = a.client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Empty(t, a.mailed())

		params.Values = map[string]string{"City": "Bern", "Salary": "85,000"}
		env, err := a.client.Templates.Send(t.Context(), params)
		require.NoError(t, err)
		assert.Equal(t, []string{ada}, a.mailed())
		assert.Equal(t, "Eve", env.Recipients[2].Name)
		assert.WithinDuration(t, time.Now().AddDate(0, 0, 3), env.Recipients[0].ExpiresAt, 2*time.Hour)
		require.ErrorContains(t, a.SignWith(env.ID, ada, map[string]string{"Plan": "Plus"}), "access code")
		require.NoError(t, a.SignWith(env.ID, ada, map[string]string{"Plan": "Plus", "City": "Basel", "_access_code": "1234"}))

		require.ErrorIs(t, a.client.Templates.Delete(t.Context(), env.ID), signpace.ErrNotFound)
		require.NoError(t, a.client.Templates.Delete(t.Context(), template.ID))
		_, err = a.client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrNotFound)
		assert.Equal(t, []string{"ada text City=Basel (changed)", "ada number Salary=85,000", "ada radio Plan=Plus", "bob checkbox Grants=Phone"}, a.values(env.ID))
	})
}

func TestCreatingATemplateIsNeverRepeated(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		a.Expect(t, signpacetest.Fault{Match: "POST /template/create", LoseReply: true})
		_, err := a.client.Templates.Create(t.Context(), offerTemplate())
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		time.Sleep(time.Minute)
		assert.Len(t, collect(t, a.client.Templates.List(t.Context(), signpace.TemplateListParams{Search: "Offer"})), 1)
	})
}

func TestATemplateNeedsFieldsByPosition(t *testing.T) {
	for want, fields := range map[string][]signpace.Field{"no default place": nil, "no text tags": {{Anchor: "[sig|req|signer1]"}}} {
		server, params := &canned{}, offerTemplate()
		params.Slots[0].Fields = fields
		_, err := server.client(t, dropboxsign.New()).Templates.Create(t.Context(), params)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, want)
		assert.Nil(t, server.request)
	}
}

func TestARequiredMergeFieldNeedsAValue(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		id := a.AddTemplate(signpacetest.Template{Slots: []string{"Hire"}, Fields: []signpacetest.TemplateField{{Label: "Salary", ReadOnly: true, Required: true}}})
		_, err := a.client.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: id, Recipients: []signpace.TemplateRecipient{{Slot: "Hire", Email: ada}}})
		require.ErrorContains(t, err, "required and read-only")
		assert.Empty(t, a.mailed())
	})
}
