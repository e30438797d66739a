package documenso_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// adasEntries are what the signer of recording 176 entered.
func adasEntries() map[string]string {
	return map[string]string{
		"Job title": "Ingénieure", "City": "Bergen", "Days": "12.5", "On the rotated page": "ROTATED 10,20",
		"Perks": "Car\nBike", "Shift": "Night", "Site": "South", "On the landscape page": "LANDSCAPE 10,80",
	}
}

func replayForms(r *replayer) {
	r.start(signpacetest.Config{})
	r.replay(170, 171, 172, 173, 174)
	id := r.envelopes["envelope_fydtsduasklcaokk"]
	require.NoError(r.t, r.vendor.View(id, "ada@example.com"))
	for label, pastItsLimit := range map[string]string{"Days": "31", "Job title": strings.Repeat("x", 21)} {
		entries := adasEntries()
		entries[label] = pastItsLimit
		require.ErrorContains(r.t, r.vendor.SignWith(id, "ada@example.com", entries), label)
	}
	require.NoError(r.t, r.vendor.SignWith(id, "ada@example.com", adasEntries()))
	r.replay(176, 181, 182, 183, 184, 185, 186, 231)

	unsignable := r.envelopes["envelope_flbeniairuiivvrw"]
	r.distribute(unsignable)
	require.Error(r.t, r.vendor.Sign(unsignable, "bea@example.com"), "the field of recording 184 is required, read-only and empty")
}

func replayRoles(r *replayer) {
	r.start(signpacetest.Config{})
	id := r.create(187, `"title":"Viewed","type":"DOCUMENT","recipients":[{"email":"cam@example.com","role":"VIEWER"}]`)
	_, _, body := r.request(41, r.translatedID(41), id)
	var draft used
	require.NoError(r.t, json.Unmarshal(body, &draft))
	r.recipients[55] = draft.Recipients[0].ID
	r.replay(187, 188, 189)

	id = r.envelopes["envelope_dbxwuirnwexwxuyz"]
	sign := func(email string) {
		require.NoError(r.t, r.vendor.View(id, email))
		require.NoError(r.t, r.vendor.Sign(id, email))
		time.Sleep(time.Second) // for the mail job
	}
	sign("cy@example.com")
	r.replay(190)
	sign("cleo@example.com")
	require.NoError(r.t, r.vendor.View(id, "cam@example.com"))
	r.replay(191)
	sign("cam@example.com")
	r.replay(192)

	r.create(195, `"title":"Copy","type":"DOCUMENT","recipients":[{"email":"eve@example.com","name":"Eve Example","role":"CC"}]`)
	r.replay(195, 196)
	r.distribute(r.envelopes["envelope_sysfsavthkkzwwit"])
	r.replay(197, 199, 200)
}

// translatedID returns the envelope id that a replay of the recording would have in its path.
func (r *replayer) translatedID(number int) string {
	return envelopeID.FindString(string(r.translate([]byte(r.all[number].Request.Path))))
}

func replayTemplates(r *replayer) {
	r.start(signpacetest.Config{})
	r.replay(211)
	_, _, body := r.request(215)
	var template used
	require.NoError(r.t, json.Unmarshal(body, &template))
	r.recipients[73], r.recipients[74] = template.Recipients[0].ID, template.Recipients[1].ID
	r.fields[74] = r.recipients[74] // in recording 218, the second slot's id stands where a field's could
	r.replay(212, 213, 214, 215, 216, 217, 218, 219, 220, 221, 222)
}

// uploaded returns the file that a recording's request had.
func (p *tape) uploaded(number int) []signpace.File {
	part := p.all[number].Request.Parts[1]
	return []signpace.File{signpace.FileFromBytes(part.Filename, part.Base64)}
}

func at(page int, x, y, width, height float64, f signpace.Field) signpace.Field {
	f.Page, f.X, f.Y, f.Width, f.Height = page, x, y, width, height
	return f
}

func signatureField() signpace.Field { return at(1, 10, 85, 30, 5, signpace.Field{}) }

func readForm(t *testing.T, p *tape) {
	type field = signpace.Field
	params := signpace.SendParams{
		Title: "Example agreement", Files: p.uploaded(170),
		Extra: map[string]any{"meta": map[string]any{"timezone": "Asia/Tokyo", "dateFormat": "yyyy-MM-dd"}},
		Signers: []signpace.Signer{{Email: "ada@example.com", Name: "Ada Example", Fields: []field{
			at(1, 10, 85, 30, 6, field{}),
			at(1, 80, 85, 10, 5, field{Type: signpace.FieldInitials}),
			at(1, 10, 20, 30, 5, field{Type: signpace.FieldName}),
			at(1, 10, 27, 30, 5, field{Type: signpace.FieldName}), // an EMAIL field in the recording
			at(1, 10, 34, 30, 5, field{Type: signpace.FieldDate}),
			at(1, 10, 41, 30, 5, field{Type: signpace.FieldText, Label: "Job title"}),
			at(1, 10, 48, 30, 5, field{Type: signpace.FieldText, Label: "Contract no", ReadOnly: true, Value: "C-1042"}),
			at(1, 10, 55, 30, 5, field{Type: signpace.FieldText, Label: "Remarks", Optional: true}),
			at(1, 50, 55, 30, 5, field{Type: signpace.FieldText, Label: "City", Optional: true, Value: "Oslo"}),
			at(1, 10.25, 62.125, 30, 5, field{Type: signpace.FieldNumber, Label: "Days"}),
			at(2, 10, 20, 30, 8, field{Type: signpace.FieldText, Label: "On the rotated page"}),
			at(2, 60, 80, 30, 8, field{}),
			at(3, 10, 25, 30, 15, field{Type: signpace.FieldCheckbox, Label: "Perks", Options: []string{"Car", "Gym", "Bike"}}),
			at(3, 10, 50, 30, 5, field{Type: signpace.FieldCheckbox, Label: "Newsletter", Optional: true, Options: []string{"Yes"}}),
			at(3, 50, 25, 30, 10, field{Type: signpace.FieldRadio, Label: "Shift", Options: []string{"Day", "Night"}}),
			at(3, 50, 50, 30, 6, field{Type: signpace.FieldDropdown, Label: "Site", Options: []string{"North", "South"}}),
			at(3, 10, 80, 30, 8, field{Type: signpace.FieldText, Label: "On the landscape page"}),
		}}},
	}
	// Field has no limits on a value, and the client numbers options from 1 and not by tens.
	const sent = "payload.recipients.0.fields."
	want := p.recorded(170).with(fields{
		"payload.externalId": "form", sent + "3.type": "NAME",
		sent + "5.fieldMeta.characterLimit": nil, sent + "9.fieldMeta.minValue": nil, sent + "9.fieldMeta.maxValue": nil,
	})
	for path, value := range want {
		if id, isNumber := value.(float64); isNumber && strings.HasSuffix(path, ".id") {
			want[path] = id / 10
		}
	}
	p.bodies[170] = want
	_, err := p.play(11, 170, showsDraft, 172).Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("form"))
	require.NoError(t, err)

	for _, unsigned := range []int{171, 173, 175} { // in 175 the signer has typed, and not finished
		assert.Equal(t, []string{"Contract no: C-1042", "City: Oslo"}, filledValues(t, p.play(unsigned), "envelope_x"), unsigned)
	}
	assert.Equal(t, []string{
		"Job title: Ingénieure", "Contract no: C-1042", "City: Bergen (changed)", "Days: 12.5", "On the rotated page: ROTATED 10,20",
		"Perks: Car\nBike", "Shift: Night", "Site: South", "On the landscape page: LANDSCAPE 10,80",
	}, filledValues(t, p.play(176), "envelope_x"))
}

// filledValues lists an envelope's values, without those that were always empty.
func filledValues(t *testing.T, client *signpace.Client, id string) []string {
	t.Helper()
	values, err := client.Envelopes.Values(t.Context(), id)
	require.NoError(t, err)
	var lines []string
	for _, v := range values {
		switch {
		case v.Changed:
			lines = append(lines, fmt.Sprintf("%s: %s (changed)", v.Label, v.Value))
		case v.Value != "":
			lines = append(lines, v.Label+": "+v.Value)
		}
	}
	return lines
}

func readRoles(t *testing.T, p *tape) {
	params := signpace.SendParams{Title: "Example agreement", Files: p.uploaded(188), Sequential: true, Signers: []signpace.Signer{
		{Email: "cora@example.com", Name: "Cora Example", Role: signpace.RoleCC},
		{Email: "cy@example.com", Name: "Cy Example", Role: signpace.RoleApprover},
		{Email: "cleo@example.com", Name: "Cleo Example", Fields: []signpace.Field{signatureField()}},
		{Email: "cam@example.com", Name: "Cam Example", Role: signpace.RoleViewer},
	}}
	p.bodies[188] = p.recorded(188).with(fields{"payload.externalId": "roles"})
	for i := range params.Signers { // the recording lists the CC first, and numbers her last
		p.bodies[188][fmt.Sprintf("payload.recipients.%d.signingOrder", i)] = float64(i + 1)
	}
	_, err := p.play(11, 188, showsDraft, 190, 189).Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("roles"))
	require.NoError(t, err)
	for number, want := range map[int]signpace.Status{191: signpace.StatusPending, 192: signpace.StatusCompleted, 197: signpace.StatusPending} {
		env, err := p.play(number).Envelopes.Get(t.Context(), "envelope_x")
		require.NoError(t, err)
		assert.Equal(t, want, env.Status, number)
	}

	params = signpace.SendParams{
		Title: "Example agreement", Files: p.uploaded(196), Extra: map[string]any{"globalAccessAuth": []string{"ACCOUNT"}}, RemindEveryDays: signpace.NoReminders,
		Signers: []signpace.Signer{
			{Email: "gus@example.com", Name: "Gus Example", Fields: []signpace.Field{signatureField()}, Protection: signpace.Protection{SecondFactor: true}},
			{Email: "gia@example.com", Name: "Gia Example", Fields: []signpace.Field{signatureField()}},
		},
	}
	off := map[string]any{"disabled": true} // as in recording 147
	p.bodies[196] = p.recorded(196).with(fields{"payload.externalId": "code", "payload.meta.reminderSettings": map[string]any{"sendAfter": off, "repeatEvery": off}})
	p.bodies[195] = p.recorded(195).with(fields{"envelopeId": p.createdID(196)})
	_, err = p.play(11, 196, showsDraft, 195).Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("code"))
	require.NoError(t, err)
}

func readTemplateFromCode(t *testing.T, p *tape) {
	params := signpace.TemplateCreateParams{
		Title: "Example lease", Subject: "Your lease", Files: p.uploaded(211), Sequential: true,
		Slots: []signpace.Slot{{Name: "Employee", Fields: []signpace.Field{
			signatureField(),
			at(1, 10, 40, 30, 5, signpace.Field{Type: signpace.FieldText, Label: "Role", ReadOnly: true}),
			at(1, 10, 50, 30, 5, signpace.Field{Type: signpace.FieldDate}),
		}}, {Name: "Manager", Role: signpace.RoleApprover}},
	}
	p.bodies[211] = p.recorded(211).with(fields{"payload.externalId": nil, "payload.recipients.0.fields.2.fieldMeta": nil}) // a date takes no label
	template, err := p.play(211, 215).Templates.Create(t.Context(), params)
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"Tenant", "Manager"}, nil, {"Role", "Start", "Rent"}}, [][]string{template.Slots, template.OptionalSlots, template.Labels})

	require.NoError(t, p.play(215, 220).Templates.Delete(t.Context(), template.ID))
	require.ErrorIs(t, p.play(221).Templates.Delete(t.Context(), template.ID), signpace.ErrNotFound)
	require.ErrorIs(t, p.play(219).Templates.Delete(t.Context(), "envelope_x"), signpace.ErrNotFound, "it is a document")
}

func readFormReplies(t *testing.T, p *tape) {
	for kind, numbers := range map[error][]int{
		nil:                        {182, 184, 185, 212, 213, 214, 216, 218},
		signpace.ErrInvalidRequest: {174, 181, 183, 186, 187, 199, 200},
		signpace.ErrNotFound:       {217, 222, 231},
	} {
		for _, number := range numbers {
			require.ErrorIs(t, p.repeat(number), kind, number)
		}
	}
	err := p.repeat(199)
	require.ErrorContains(t, err, "enterprise licence")
	assert.NotContains(t, err.Error(), "API key")
}
