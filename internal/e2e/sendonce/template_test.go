package sendonce_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

func offerTemplate(signers int, labels ...string) signpacetest.Template {
	return signpacetest.Template{Title: "Offer", Slots: offerSlots(signers), Labels: labels}
}

func (f fixture) sendFrom(client *signpace.Client, templateID, person string, values map[string]string) (*signpace.Envelope, error) {
	params := offerFrom(templateID, addressOf(person))
	params.Values = values
	return client.Templates.Send(f.t.Context(), params, signpace.WithIdempotencyKey(person))
}

func TestAKeyedSendTakesFewRequests(t *testing.T) {
	onEach(t, []protection{byDrafts, byClaims}, func(t *testing.T, f fixture) {
		clients := map[string]*signpace.Client{"stored": f.newProcess(signpace.WithStore(&memoryStore{}))}
		if f.mock.protection == byDrafts {
			clients["storeless"] = f.newProcess()
		}
		templateID := f.AddTemplate(offerTemplate(1, "Salary"))
		for name, client := range clients {
			sendBoth := func(person string) (fromFile, fromTemplate int) {
				start := f.Stats().Requests
				f.mustSend(client, name+"-file-"+person)
				middle := f.Stats().Requests
				_, err := f.sendFrom(client, templateID, name+"-template-"+person, map[string]string{"Salary": "100"})
				require.NoError(t, err)
				return middle - start, f.Stats().Requests - middle
			}
			sendBoth("first")
			for _, person := range people(3) {
				fromFile, fromTemplate := sendBoth(person)
				assert.LessOrEqual(t, fromFile, f.mock.requestsPerSend, "%s, from a file", name)
				assert.LessOrEqual(t, fromTemplate, f.mock.requestsPerSend+f.mock.requestsForValues, "%s, from a template", name)
			}
		}
		assert.Len(t, f.invitations(), 8*len(clients))
	})
}

// afterAnEdit runs test after a client has sent from a template, and its owner has then edited it.
// send makes the client's next send, to bob.
func afterAnEdit(t *testing.T, edited signpacetest.Template, test func(t *testing.T, f fixture, send func(values map[string]string) (*signpace.Envelope, error))) {
	t.Helper()
	onEach(t, []protection{byDrafts, byClaims}, func(t *testing.T, f fixture) {
		client := f.newProcess(signpace.WithStore(&memoryStore{}))
		templateID := f.AddTemplate(offerTemplate(1, "Salary"))
		_, err := f.sendFrom(client, templateID, "ada", map[string]string{"Salary": "100"})
		require.NoError(t, err)
		f.ChangeTemplate(templateID, edited)
		time.Sleep(time.Second)
		test(t, f, func(values map[string]string) (*signpace.Envelope, error) {
			return f.sendFrom(client, templateID, "bob", values)
		})
	})
}

func TestATemplatesNewSlotIsNeverMailedUnfilled(t *testing.T) {
	afterAnEdit(t, offerTemplate(2, "Salary"), func(t *testing.T, f fixture, send func(map[string]string) (*signpace.Envelope, error)) {
		_, err := send(map[string]string{"Salary": "200"})
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.Equal(t, once("ada"), f.invitations())
	})
}

func TestAValueForARenamedFieldIsRefused(t *testing.T) {
	afterAnEdit(t, offerTemplate(1, "Pay"), func(t *testing.T, f fixture, send func(map[string]string) (*signpace.Envelope, error)) {
		_, err := send(map[string]string{"Salary": "200"})
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		require.ErrorContains(t, err, `no field labelled "Salary"`)
		assert.Equal(t, once("ada"), f.invitations())
	})
}

func TestAValueReachesAFieldThatHasChangedItsType(t *testing.T) {
	edited := offerTemplate(1)
	edited.Fields = []signpacetest.TemplateField{{Label: "Salary", Type: signpace.FieldDropdown, Options: []string{"100", "200"}, Value: "100"}}
	afterAnEdit(t, edited, func(t *testing.T, f fixture, send func(map[string]string) (*signpace.Envelope, error)) {
		values := map[string]string{"Salary": "200"}
		env, err := send(values)
		require.NoError(t, err)
		assert.Equal(t, values, f.Values(env.ID))
		assert.Equal(t, once("ada", "bob"), f.invitations())
	})
}

func TestATemplatesNewFieldCanBeFilledAtOnce(t *testing.T) {
	afterAnEdit(t, offerTemplate(1, "Start", "Salary"), func(t *testing.T, f fixture, send func(map[string]string) (*signpace.Envelope, error)) {
		values := map[string]string{"Start": "Monday", "Salary": "200"}
		env, err := send(values)
		require.NoError(t, err)
		assert.Equal(t, values, f.Values(env.ID))
		assert.Equal(t, once("ada", "bob"), f.invitations())
	})
}

func TestAPersonWhoWasTakenOffATemplateIsNotMailed(t *testing.T) {
	onEach(t, []protection{byDrafts}, func(t *testing.T, f fixture) {
		withWitness := func(person string) signpacetest.Template {
			template := offerTemplate(2)
			template.Filled = map[string]string{template.Slots[1]: addressOf(person)}
			return template
		}
		client, templateID := f.newProcess(), f.AddTemplate(withWitness("old"))
		_, err := f.sendFrom(client, templateID, "ada", nil)
		require.NoError(t, err)

		f.ChangeTemplate(templateID, withWitness("new"))
		_, err = f.sendFrom(client, templateID, "bob", nil)
		require.NoError(t, err)

		f.ChangeTemplate(templateID, offerTemplate(2))
		_, err = f.sendFrom(client, templateID, "eve", nil)
		require.ErrorContains(t, err, "is not filled")
		assert.Equal(t, once("ada", "old", "bob", "new"), f.invitations())
	})
}
