package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

func TestExtraAddsToARequest(t *testing.T) {
	request := Object{
		"tabs": Object{"sign": []Object{{"page": 1}}}, "cc": []string{"a"}, "days": 3,
		"meta": map[string]string{"subject": "Hi"}, "decline": Default(true), "name": Or("", "a"), "title": "",
	}
	before, err := Encode(request)
	require.NoError(t, err)
	extended, err := Extend("Extra", request, Object{
		"tabs": map[string][]map[string]int64{"sign": {{"id": 1<<53 + 1}}}, "cc": []any{"a", "b"}, "days": 3.0,
		"meta": struct{ Language string }{"de"}, "decline": false, "title": "T", "new": 1,
	})
	require.NoError(t, err)
	text, err := Encode(extended)
	require.NoError(t, err)
	assert.Equal(t, `{"cc":["a","b"],"days":3,"decline":false,"meta":{"Language":"de","subject":"Hi"},"name":"a","new":1,`+ //nolint:testifylint // JSONEq would round the id
		`"tabs":{"sign":[{"page":1},{"id":9007199254740993}]},"title":"T"}`, text)
	after, err := Encode(request)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestExtraReplacesNothing(t *testing.T) {
	request := Object{"meta": Object{"pin": "1234"}, "cc": []string{"a"}, "name": Or("Ada", "a")}
	for path, extra := range map[string]Object{
		`"meta.pin"`: {"meta": map[string]string{"pin": "5678"}},
		`"meta"`:     {"meta": nil},
		`"cc"`:       {"cc": "b"},
		`"name"`:     {"name": "Bob"},
	} {
		_, err := Extend("Extra", request, extra)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		require.ErrorContains(t, err, path)
		assert.NotRegexp(t, "1234|5678", err.Error())
	}
}
