package bulk_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func onOfferTemplate(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		r.job.Send = signpace.SendParams{}
		r.job.Template.TemplateID = r.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee"}, Fields: []signpacetest.TemplateField{
			{Label: "Salary", Type: signpace.FieldNumber},
			{Label: "Office"},
			{Label: "Start", Type: signpace.FieldDate, ReadOnly: true},
		}})
		test(t, r)
	})
}

func withValues(values ...map[string]string) []bulk.Row {
	rows := people(len(values))
	for i := range rows {
		rows[i].Values = values[i]
	}
	return rows
}

func TestThePlanFindsValuesThatDoNotSuitTheirFields(t *testing.T) {
	onOfferTemplate(t, func(t *testing.T, r *rig) {
		rows := withValues(map[string]string{"Start": "2027-02-01"}, map[string]string{"Start": "01/02/2027"}, map[string]string{"Bonus": "1"})
		plan := r.results(rows)
		assert.True(t, plan[0].Due)
		for i, reason := range map[int]string{1: "YYYY-MM-DD", 2: `no field labelled "Bonus"`} {
			assert.Equal(t, bulk.StatusFailed, plan[i].Status)
			assert.False(t, plan[i].Due)
			assert.Contains(t, plan[i].Reason, reason)
		}
		assert.Equal(t, bulk.Summary{Sent: 1, Failed: 2}, r.run(rows))
		r.mailedOnce(1)
	})
}

func TestThePlanNamesThePrefilledFieldsThatASignerCanChange(t *testing.T) {
	onOfferTemplate(t, func(t *testing.T, r *rig) {
		r.job.Template.Values = map[string]string{"Office": "Bern"}
		rows := withValues(map[string]string{"Salary": "5000", "Start": "2027-02-01"}, map[string]string{"Salary": ""})
		plan := r.results(rows)
		assert.Equal(t, []string{"Salary", "Office"}, plan[0].Changeable)
		assert.Equal(t, []string{"Office"}, plan[1].Changeable)

		r.run(rows)
		assert.Empty(t, r.results(rows)[0].Changeable, "a row that has been sent")
	})
}

// retyped shows a template's fields as dates, so that values which were sent no longer pass the check.
type retyped struct {
	signpace.Provider
	signpace.TemplateSender
}

func (p retyped) GetTemplate(ctx context.Context, call *signpace.Call, id string) (*signpace.Template, error) {
	template, err := p.Provider.(signpace.TemplateGetter).GetTemplate(ctx, call, id)
	if err != nil {
		return nil, err
	}
	for i := range template.Fields {
		template.Fields[i].Type = signpace.FieldDate
	}
	return template, nil
}

func TestRowsThatHaveGoneOutAreNotHeldToTheValueCheck(t *testing.T) {
	onOfferTemplate(t, func(t *testing.T, r *rig) {
		old := map[string]string{"Office": "01/02/2027"}
		rows := withValues(old, old, old)
		r.leaveUnknown(rows[:1])
		require.Equal(t, bulk.Summary{Sent: 1}, r.run(rows[1:2]))

		provider := retyped{r.vendor.Provider(), r.vendor.Provider().(signpace.TemplateSender)}
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 1, Failed: 1}, r.runWith(provider, rows))
		r.mailedOnce(2)
	})
}

func TestAJobThatMailsNobodyHasNoMailToCheck(t *testing.T) {
	onOfferTemplate(t, func(t *testing.T, r *rig) {
		r.job.Template.InApp = true
		r.vendor.Inject(signpacetest.Fault{Match: "/get-many", StatusCode: 503, Rate: 1})
		assert.Equal(t, bulk.Summary{Sent: 2}, r.run(people(2)))
		assert.Empty(t, r.vendor.Outbox())
	})
}
