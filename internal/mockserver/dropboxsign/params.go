package dropboxsign

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// decodeParams decodes a JSON body or a form. A part of a form holds a top-level key's JSON, or one
// value under a key with brackets, such as signers[0][name].
func decodeParams(r *mockserver.Request, out any) error {
	if r.Parts == nil {
		return json.Unmarshal(r.Body, out)
	}
	var params any = mockserver.Object{}
	for _, p := range r.Parts {
		if p.Filename == "" {
			keys := strings.Split(strings.ReplaceAll(p.Name, "]", ""), "[")
			params = put(params, keys, partValue(keys, p.Data))
		}
	}
	encoded, _ := json.Marshal(params) // only text and valid JSON get here
	return json.Unmarshal(encoded, out)
}

// partValue gives a part its type, which a form does not carry.
func partValue(keys []string, data []byte) any {
	name, text := keys[len(keys)-1], string(data)
	isNumber := slices.Contains([]string{"order", "document_index", "page", "x", "y", "width", "height"}, name)
	isText := slices.Contains([]string{"title", "subject", "message", "client_id", "signing_redirect_url"}, name)
	switch {
	case keys[0] == "metadata" && len(keys) > 1, isText, !json.Valid(data):
		return text
	case slices.Contains([]string{"test_mode", "use_text_tags", "required", "is_checked"}, name):
		return text == "1" || text == "true"
	case len(keys) > 1 && !isNumber:
		return text
	}
	return json.RawMessage(data)
}

// maxListIndex keeps a key such as signers[999999999] from making a huge list.
const maxListIndex = 10_000

// put returns node with value set under keys. A number is an index into a list, and an empty key adds to one.
func put(node any, keys []string, value any) any {
	if len(keys) == 0 {
		return value
	}
	list, _ := node.([]any)
	index, err := strconv.Atoi(keys[0])
	if keys[0] == "" {
		index, err = len(list), nil
	}
	object, isObject := node.(mockserver.Object)
	if !isObject && err == nil && index >= 0 && index <= maxListIndex {
		list = append(list, make([]any, max(index+1-len(list), 0))...)
		list[index] = put(list[index], keys[1:], value)
		return list
	}
	if !isObject {
		object = mockserver.Object{}
	}
	object[keys[0]] = put(object[keys[0]], keys[1:], value)
	return object
}
