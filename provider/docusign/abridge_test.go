package docusign

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Whatever stands around a document, and whatever escapes it has, the scanner empties only the document.
func FuzzOnlyLongStringsAreEmptied(f *testing.F) {
	f.Add([]byte(`{"name":"a \"b\" \\"}`), `"\`)
	f.Add([]byte(`["\\\\",1,null]`), "")
	f.Fuzz(func(t *testing.T, around []byte, inDocument string) {
		_, _ = emptyLongStrings(strings.NewReader(string(around))) // it must not panic on what is no JSON
		if !json.Valid(around) || len(around) > longestText {
			return
		}
		document, err := json.Marshal(inDocument + strings.Repeat("A", longestText+1) + inDocument)
		require.NoError(t, err)
		with := func(text string) string { return "[" + string(around) + "," + text + "," + string(around) + "]" }
		kept, err := emptyLongStrings(strings.NewReader(with(string(document))))
		require.NoError(t, err)
		assert.Equal(t, with(`""`), string(kept))
	})
}
