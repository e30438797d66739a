package bulk

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace"
)

// The mocks reformat no value, so these cases can't go through the public API.
func TestAReformattedValueIsNoChange(t *testing.T) {
	for _, c := range []struct {
		kind       signpace.FieldType
		sent, read string
		same       bool
	}{
		{signpace.FieldDate, "2027-02-13", "02/13/2027", true},
		{signpace.FieldDate, "2027-02-13", "13.2.2027", true},
		{signpace.FieldDate, "2027-02-13", "02/14/2027", false},
		{signpace.FieldNumber, "1,200.50", "1200.5", true},
		{signpace.FieldNumber, "1200", "12", false},
		{signpace.FieldNumber, "5.000", "5", false},
		{signpace.FieldNumber, "1,5", "15", false},
		{signpace.FieldNumber, "5", "-5", false},
		{signpace.FieldText, "007", "7", false},
		{signpace.FieldText, "Zoe\u0308\r\nLee", "Zoë\nLee ", true},
		{signpace.FieldCheckbox, "b\na", "a\nb", true},
		{signpace.FieldCheckbox, "b\na", "a", false},
	} {
		assert.Equal(t, c.same, slices.Contains(readings(c.kind, c.read), plainForm(c.kind, c.sent)), "%q and %q", c.sent, c.read)
	}
}

func TestAPrefillsDigestIsThatWhichJournalsHave(t *testing.T) {
	assert.Equal(t, "5dbe70cc193f", prefillDigest("bulk-key", plainForm(signpace.FieldNumber, "72,500.00")))
}
