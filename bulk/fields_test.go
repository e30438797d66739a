package bulk_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func letterRow(salary string) bulk.Row {
	row := bulk.Row{Line: 2, Signers: []bulk.Signer{{Email: "employee@example.com", Name: "Employee"}, {Email: "manager@example.com", Name: "Manager"}}}
	if salary != "" {
		row.Values = map[string]string{"pay": salary}
	}
	return row
}

func letterFields() []bulk.Field {
	return []bulk.Field{
		{Line: 2, Signer: 2, Field: signpace.Field{Page: 1, X: 50, Y: 80, Width: 30, Height: 5}},
		{Line: 3, Signer: 1, Field: signpace.Field{Page: 1, X: 10, Y: 80, Width: 30, Height: 5}},
		{Line: 4, Signer: 1, ValueFrom: "pay", Field: signpace.Field{Type: signpace.FieldNumber, Label: "Salary", ReadOnly: true, Page: 1, X: 10, Y: 20, Width: 30, Height: 3}},
	}
}

func onEach(t *testing.T, test func(*testing.T, *rig), vendors ...signpacetest.Vendor) {
	t.Helper()
	for _, vendor := range vendors {
		t.Run(string(vendor), func(t *testing.T) { on(t, signpacetest.Config{Vendor: vendor}, test) })
	}
}

// sendsInTurn runs the job for one row, and signs as whoever must be invited first.
func (r *rig) sendsInTurn(row bulk.Row, first, second string) (envelopeID string) {
	r.t.Helper()
	invited := func() (addresses []string) {
		for _, mail := range r.vendor.Outbox() {
			addresses = append(addresses, mail.To)
		}
		return addresses
	}
	r.job.Sequential = true
	require.Equal(r.t, bulk.Summary{Sent: 1}, r.run([]bulk.Row{row}), "a signer who waits for their turn is no dropped mail")
	assert.Equal(r.t, []string{first}, invited())
	envelopeID = r.results([]bulk.Row{row})[0].EnvelopeID
	require.NoError(r.t, r.vendor.Sign(envelopeID, first))
	assert.Equal(r.t, bulk.Summary{Sent: 1, SentEarlier: 1}, r.run([]bulk.Row{row}))
	assert.Equal(r.t, []string{first, second}, invited())
	return envelopeID
}

func (r *rig) useTemplate(sequential bool) {
	slots := []signpace.Slot{{Name: "Employee", Fields: []signpace.Field{letterFields()[1].Field}}, {Name: "Manager", Fields: []signpace.Field{letterFields()[0].Field}}}
	template, err := r.client().Templates.Create(r.t.Context(), signpace.TemplateCreateParams{Title: "Offer", Files: r.job.Send.Files, Slots: slots, Sequential: sequential})
	require.NoError(r.t, err)
	r.job.Send, r.job.Template.TemplateID = signpace.SendParams{}, template.ID
}

func TestSignersAreInvitedInTurnWithTheRowsValues(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.job.Fields = letterFields()
		id := r.sendsInTurn(letterRow("85,000"), "employee@example.com", "manager@example.com")
		fields := r.vendor.Fields(id)
		at := slices.IndexFunc(fields, func(f signpacetest.Field) bool { return f.Label == "Salary" })
		require.GreaterOrEqual(t, at, 0)
		assert.Equal(t, "85,000", fields[at].Value)
		assert.True(t, fields[at].ReadOnly)
		assert.True(t, r.results([]bulk.Row{letterRow("95,000")})[0].Edited)
	}, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign)
	onEach(t, func(_ *testing.T, r *rig) {
		r.sendsInTurn(letterRow(""), "employee@example.com", "manager@example.com")
	}, signpacetest.LetsSign)
}

func TestATemplatesSignersAreInvitedInTurnOrTheJobIsRefused(t *testing.T) {
	managerFirst := letterRow("")
	managerFirst.Signers[0].Slot, managerFirst.Signers[1].Slot = "Employee", "Manager"
	slices.Reverse(managerFirst.Signers)

	onEach(t, func(_ *testing.T, r *rig) {
		r.useTemplate(true)
		r.sendsInTurn(managerFirst, "employee@example.com", "manager@example.com")
	}, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign)
	onEach(t, func(_ *testing.T, r *rig) {
		r.useTemplate(false)
		r.sendsInTurn(managerFirst, "manager@example.com", "employee@example.com")
	}, signpacetest.Documenso, signpacetest.Docusign)
	onEach(t, func(t *testing.T, r *rig) {
		id := r.vendor.AddTemplate(signpacetest.Template{Slots: []string{"signer", "signer2"}})
		r.job.Send, r.job.Template.TemplateID, r.job.Sequential = signpace.SendParams{}, id, true
		_, err := r.try(t.Context(), []bulk.Row{letterRow("")})
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Empty(t, r.vendor.Outbox())
	}, signpacetest.DropboxSign, signpacetest.LetsSign)
}

func TestAJournalNoticesAnotherOrderOrOtherFields(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Docusign}, func(t *testing.T, r *rig) {
		rows := []bulk.Row{letterRow("1")}
		r.job.Sequential, r.job.Fields = true, letterFields()
		r.run(rows)
		begun := r.job
		for name, change := range map[string]func(){
			"all at once":   func() { r.job.Sequential = false },
			"no fields":     func() { r.job.Fields = nil },
			"a moved field": func() { r.job.Fields[0].Y++ },
			"another value": func() { r.job.Fields[2].ValueFrom = "bonus" },
		} {
			r.job, r.job.Fields = begun, letterFields()
			change()
			_, err := r.try(t.Context(), rows)
			require.ErrorIs(t, err, bulk.ErrJobChanged, name)
		}
		r.job, r.job.Fields = begun, letterFields()
		r.job.Fields[0].Line = 9
		slices.Reverse(r.job.Fields)
		assert.Equal(t, bulk.Summary{Sent: 1, SentEarlier: 1}, r.run(rows), "sorting the table changes nothing")
	})
}

func TestAFieldsProblemNamesItsLine(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Docusign}, func(t *testing.T, r *rig) {
		r.job.Fields = letterFields()
		results := r.results([]bulk.Row{letterRow("a lot"), person(1)})
		assert.Equal(t, `line 4 of the fields table: "a lot" is not a number`, results[0].Reason)
		assert.Equal(t, "line 2 of the fields table is for signer 2, whom the row lacks", results[1].Reason)

		r.job.Fields[0].Page = 9
		_, err := r.try(t.Context(), []bulk.Row{letterRow("1")})
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		require.ErrorContains(t, err, "line 2 of the fields table: Page is 9")
		assert.Zero(t, r.vendor.Stats().Requests)
	})
}
