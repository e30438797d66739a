package conformance

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

// Some vendors keep envelopes and templates in one table, and delete either by one route.
func TestAnIDOfTheOtherSortChangesNothing(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		if !reflect.TypeOf(s.Provider).Implements(reflect.TypeFor[signpace.TemplateDeleter]()) {
			return
		}
		for _, op := range operations() {
			if op.effects == nil || op.noID || op.optional || !op.offeredBy(s.Provider) {
				continue
			}
			virtually(t, op.name, func(t *testing.T) {
				a := s.open(t, mockserver.Config{})
				a.addPending()
				a.addTemplate()
				own, mails := a.ids, len(a.mock.Outbox())
				a.envelope, a.template = own.template, own.envelope

				err := op.call(t.Context(), a)
				assert.True(t, errors.Is(err, signpace.ErrNotFound) || errors.Is(err, signpace.ErrInvalidRequest), "the error is %v", err)
				time.Sleep(time.Minute)
				_, err = a.client.Templates.Get(t.Context(), own.template)
				require.NoError(t, err)
				assert.Equal(t, signpace.StatusPending, a.read(own.envelope).Status)
				assert.Len(t, a.mock.Outbox(), mails)
			})
		}
	})
}
