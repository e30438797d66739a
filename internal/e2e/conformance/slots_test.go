package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

func TestOnlyASlotWithASavedPersonMayBeLeftOut(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		if !slices.Contains([]string{"documenso", "docusign"}, s.Name) {
			t.Skip("the vendor's templates name nobody")
		}
		virtually(t, "slots", func(t *testing.T) {
			a := s.open(t, mockserver.Config{})
			template := mockserver.Template{Title: "Offer", Slots: []string{slot, "manager"}}
			a.template = a.mock.AddTemplate(template)
			_, err := a.client.Templates.Send(t.Context(), a.templateParams())
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)

			template.Filled = map[string]string{"manager": otherSigner}
			a.template = a.mock.AddTemplate(template)
			got, err := a.client.Templates.Get(t.Context(), a.template)
			require.NoError(t, err)
			assert.Equal(t, []string{"manager"}, got.OptionalSlots)

			env, err := a.client.Templates.Send(t.Context(), a.templateParams())
			require.NoError(t, err)
			time.Sleep(time.Minute)
			assert.ElementsMatch(t, []mockserver.Mail{{To: signer, EnvelopeID: env.ID}, {To: otherSigner, EnvelopeID: env.ID}}, a.mock.Outbox())
		})
	})
}
