package signpace_test

import (
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

// Go lets a literal name only a struct's own fields, so both kinds of parameters must repeat the
// invitation's. This test finds one that was left out, or that is not passed on.
func TestBothKindsOfSendCarryTheWholeInvitation(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for field := range reflect.TypeFor[signpace.Invitation]().Fields() {
		value := reflect.ValueOf(map[string]any{"name": 1})
		for field.Name != "Extra" && (value.Type() != field.Type || value.IsZero()) {
			var made bool
			value, made = quick.Value(field.Type, random)
			require.True(t, made, field.Name)
		}
		for _, params := range []interface{ Invitation() signpace.Invitation }{&signpace.SendParams{}, &signpace.TemplateSendParams{}} {
			reflect.ValueOf(params).Elem().FieldByName(field.Name).Set(value)
			assert.Equal(t, value.Interface(), reflect.ValueOf(params.Invitation()).FieldByName(field.Name).Interface(), "%T.%s", params, field.Name)
		}
	}
}
