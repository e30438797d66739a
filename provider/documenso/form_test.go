package documenso_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/signpacetest"
)

func anchoredForm() []signpace.Field {
	return []signpace.Field{
		{Anchor: "Offer"},
		{Anchor: "Offer", Type: signpace.FieldText, Optional: true},
		{Anchor: "Offer", Type: signpace.FieldNumber, Label: "Salary", Value: "50000", ReadOnly: true},
		{Anchor: "Offer", Type: signpace.FieldCheckbox, Label: "Perks", Options: []string{"Car", "Gym"}, Value: "Gym\nCar", Optional: true},
		{Anchor: "Offer", Type: signpace.FieldRadio, Label: "Days", Options: []string{"1", "0"}, Value: "1"},
		{Anchor: "Offer", Type: signpace.FieldDropdown, Label: "Site", Options: []string{"North", "South"}},
	}
}

func TestAnAnchoredFormIsPlacedOnceAndEachPersonsValuesStayApart(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := testkit.Offer(testkit.Signer, testkit.Signer, testkit.SecondSigner)
		params.Signers[0].Role, params.Signers[1].Fields, params.Signers[2].Fields = signpace.RoleCC, anchoredForm(), anchoredForm()
		vendor.Expect(t, signpacetest.Fault{Match: "field/create-many", LoseReply: true})
		id := testkit.Send(t, client, params).ID
		assert.Len(t, vendor.Fields(id), 2*len(anchoredForm()))

		require.ErrorContains(t, vendor.Sign(id, testkit.Signer), `"Site" is required`)
		require.NoError(t, vendor.SignWith(id, testkit.Signer, map[string]string{"Perks": "", "Days": "0", "Site": "South"}))
		assert.Equal(t, []string{
			"Salary: 50000", "Perks:  (changed)", "Days: 0 (changed)", "Site: South",
			"Salary: 50000", "Perks: Car\nGym", "Days: 1",
		}, filledValues(t, client, id))
		values, err := client.Envelopes.Values(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, []string{"", testkit.Signer, testkit.SecondSigner}, []string{values[0].Label, values[0].Email, values[5].Email})
	})
}

func TestAChoiceInAnUnknownFormIsNotGuessed(t *testing.T) {
	const rest = `"status":"COMPLETED","recipients":[{"id":1,"signingStatus":"SIGNED"}],"fields":[{"recipientId":1,"type":"RADIO","inserted":true,` +
		`"fieldMeta":{"values":[{"value":"1"},{"value":"2"}]},"customText":`
	testkit.Virtually(t, func(t *testing.T) {
		for _, reply := range []string{`{"id":"e","internalVersion":1,` + rest + `"1"}]}`, `{"id":"e","internalVersion":2,` + rest + `"2"}]}`} {
			_, err := testkit.Script(testkit.Reply(200, reply)).Client(t, documenso.New()).Envelopes.Values(t.Context(), "e")
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
	})
}

func TestWhatDocumensoCannotHonourIsRefusedBeforeAnyRequest(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		for cause, change := range map[string]func(*signpace.SendParams){
			"AccessCode":    func(p *signpace.SendParams) { p.Signers[0].Protection.AccessCode = "1234" },
			"first 30 days": func(p *signpace.SendParams) { p.RemindEveryDays = 31 },
			"in the app":    func(p *signpace.SendParams) { p.RemindEveryDays, p.InApp = 2, true },
			"accessAuth": func(p *signpace.SendParams) {
				p.Signers[0].Protection.SecondFactor, p.Signers[0].Extra = true, map[string]any{"accessAuth": []string{}}
			},
			"role": func(p *signpace.SendParams) {
				p.Signers[0].Role, p.Signers[0].Extra = signpace.RoleApprover, map[string]any{"role": "CC"}
			},
		} {
			params := testkit.Offer(testkit.Signer)
			change(&params)
			_, err := client.Envelopes.Send(t.Context(), params)
			require.ErrorContains(t, err, cause)
		}
		assert.Zero(t, vendor.Stats().Requests)
	})
}

func TestActionAuthWithoutALicenceNamesTheLicence(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, _ *signpacetest.Server) {
		params := testkit.Offer(testkit.Signer)
		params.Signers[0].Extra = map[string]any{"actionAuth": []string{"PASSWORD"}}
		_, err := client.Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		require.ErrorContains(t, err, "enterprise licence")
		testkit.Send(t, client, testkit.Offer(testkit.Signer))
	})
}

func TestATagThatFallsOnAViewerIsRefused(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		_, err := client.Envelopes.Send(t.Context(), signpace.SendParams{
			Files:   []signpace.File{signpacetest.PDF("{{SIGNATURE, r2}}")},
			Signers: []signpace.Signer{{Email: testkit.Signer, Fields: []signpace.Field{signatureField()}}, {Email: testkit.SecondSigner, Role: signpace.RoleViewer}},
		})
		require.ErrorContains(t, err, "tags for more signers")
		assert.Empty(t, vendor.Outbox())
	})
}

func leaseTemplate() signpace.TemplateCreateParams {
	return signpace.TemplateCreateParams{
		Files: testkit.Offer().Files,
		Slots: []signpace.Slot{{Name: "Owner"}, {Name: "Tenant", Fields: anchoredForm()}},
	}
}

func lease(templateID string) signpace.TemplateSendParams {
	return signpace.TemplateSendParams{
		TemplateID: templateID, Recipients: []signpace.TemplateRecipient{{Slot: "Owner", Email: testkit.Signer}, {Slot: "Tenant", Email: testkit.SecondSigner}},
	}
}

func TestATemplateFromCodeIsSentAndDeleted(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, _ *signpacetest.Server) {
		template, err := client.Templates.Create(t.Context(), leaseTemplate())
		require.NoError(t, err)
		assert.Equal(t, []signpace.TemplateField{
			{Label: "Salary", Type: signpace.FieldNumber, Slot: "Tenant", ReadOnly: true, Value: "50000"},
			{Label: "Perks", Type: signpace.FieldCheckbox, Slot: "Tenant", Options: []string{"Car", "Gym"}, Value: "Car\nGym"},
			{Label: "Days", Type: signpace.FieldRadio, Slot: "Tenant", Options: []string{"1", "0"}, Required: true, Value: "1"},
			{Label: "Site", Type: signpace.FieldDropdown, Slot: "Tenant", Options: []string{"North", "South"}, Required: true},
		}, template.Fields)
		params := lease(template.ID)
		params.Values = map[string]string{"Salary": "60000"}
		env, err := client.Templates.Send(t.Context(), params)
		require.NoError(t, err)

		require.ErrorIs(t, client.Templates.Delete(t.Context(), env.ID), signpace.ErrNotFound)
		require.NoError(t, client.Templates.Delete(t.Context(), template.ID))
		_, err = client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrNotFound)
		assert.Equal(t, []string{"Salary: 60000", "Perks: Car\nGym", "Days: 1"}, filledValues(t, client, env.ID))
	})
}

func TestATemplateThatCannotBeFinishedIsRemovedOrNamed(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		vendor.Expect(t, signpacetest.Fault{Match: "field/create-many", LoseReply: true})
		_, err := client.Templates.Create(t.Context(), leaseTemplate())
		require.Error(t, err)
		require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
		for template, err := range client.Templates.List(t.Context(), signpace.TemplateListParams{}) {
			assert.Fail(t, "a template was left", "%v, %v", template, err)
		}

		params := leaseTemplate()
		params.Slots[1].Fields[0].Anchor = "Absent"
		vendor.Expect(t, signpacetest.Fault{Match: "/envelope/delete", StatusCode: http.StatusBadRequest})
		_, err = client.Templates.Create(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		var failure *signpace.Error
		require.ErrorAs(t, err, &failure)
		require.NoError(t, client.Templates.Delete(t.Context(), failure.EnvelopeID))
	})
}

func TestATemplateSendKeepsItsSecondFactorAndRemindersThroughLostReplies(t *testing.T) {
	for _, lost := range []string{"/envelope/use", "/envelope/update", "/recipient/update-many", "/distribute"} {
		onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
			design := leaseTemplate()
			design.Extra = map[string]any{"globalAccessAuth": []string{"ACCOUNT"}}
			template, err := client.Templates.Create(t.Context(), design)
			require.NoError(t, err)
			params := lease(template.ID)
			params.RemindEveryDays, params.Recipients[1].Protection.SecondFactor = 3, true
			vendor.Expect(t, signpacetest.Fault{Match: lost, LoseReply: true})
			env, err := client.Templates.Send(t.Context(), params)
			require.NoError(t, err, lost)
			assert.Len(t, vendor.Messages(), 2, lost)

			env, err = client.Envelopes.Get(t.Context(), env.ID)
			require.NoError(t, err)
			var reply used
			require.NoError(t, json.Unmarshal(env.Raw, &reply))
			assert.Empty(t, reply.Recipients[0].AuthOptions.AccessAuth, lost)
			assert.Equal(t, []string{"ACCOUNT", "TWO_FACTOR_AUTH"}, reply.Recipients[1].AuthOptions.AccessAuth, lost)
			time.Sleep(4 * 24 * time.Hour)
			assert.Len(t, vendor.Messages(), 4, "%s: each person is reminded once", lost)
		})
	}
}

func TestASecondFactorThatATemplateSendCannotApplyIsRefused(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := lease(vendor.AddTemplate(signpacetest.Template{
			Slots: []string{"Owner", "Tenant"}, Fields: []signpacetest.TemplateField{{Label: "Start", Type: "date"}},
		}))
		params.Values, params.Recipients[0].Protection.SecondFactor = map[string]string{"Start": "2027-02-01"}, true
		_, err := client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Zero(t, vendor.Stats().Envelopes)

		params.Values = nil
		vendor.Expect(t, signpacetest.Fault{Match: "/recipient/update-many", StatusCode: http.StatusBadRequest})
		_, err = client.Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.Empty(t, vendor.Outbox())
	})
}

func TestOnlyASlotWithASavedPersonMayBeLeftOut(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		id := vendor.AddTemplate(signpacetest.Template{Slots: []string{"Owner", "Tenant"}, Filled: map[string]string{"Owner": "saved@example.com"}})
		template, err := client.Templates.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, []string{"Owner"}, template.OptionalSlots)
		assert.Equal(t, []signpace.TemplateRecipient{{Slot: "Owner", Email: "saved@example.com", Name: "Owner"}}, template.SavedRecipients)

		both := lease(id).Recipients
		_, err = client.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: id, Recipients: both[:1]})
		require.ErrorContains(t, err, `slot "Tenant" is not filled`)
		for _, people := range [][]signpace.TemplateRecipient{both[1:], both} {
			_, err = client.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: id, Recipients: people})
			require.NoError(t, err)
		}
		var mailed []string
		for _, m := range vendor.Messages() {
			mailed = append(mailed, m.To)
		}
		assert.Equal(t, []string{"saved@example.com", testkit.SecondSigner, testkit.Signer, testkit.SecondSigner}, mailed)
	})
}

func TestARequiredReadOnlyFieldIsNeverSentBlank(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		send := func(f signpacetest.TemplateField, values map[string]string) (*signpace.Envelope, error) {
			f.Required, f.ReadOnly = true, true
			params := lease(vendor.AddTemplate(signpacetest.Template{Slots: []string{"Owner", "Tenant"}, Fields: []signpacetest.TemplateField{f}}))
			params.Values = values
			return client.Templates.Send(t.Context(), params)
		}
		blank := map[string]string{"Rent": ""}
		_, err := send(signpacetest.TemplateField{Label: "Rent"}, blank)
		require.ErrorContains(t, err, "nobody could sign")
		_, err = send(signpacetest.TemplateField{}, nil)
		require.ErrorContains(t, err, "nobody could sign")
		assert.Zero(t, vendor.Stats().Envelopes)

		env, err := send(signpacetest.TemplateField{Label: "Rent", Value: "900"}, blank)
		require.NoError(t, err)
		assert.Equal(t, []string{"Rent: 900"}, filledValues(t, client, env.ID))
	})
}
