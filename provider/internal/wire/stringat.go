package wire

import (
	"encoding/json"
	"io"
)

// StringAt returns the string that path leads to through nested JSON objects, or "" if there is none.
// It parses nothing after that string, so the JSON may be long or cut short.
func StringAt(r io.Reader, path ...string) string {
	decoder := json.NewDecoder(r)
	for _, name := range path {
		if !skipToMember(decoder, name) {
			return ""
		}
	}
	var value string
	_ = decoder.Decode(&value) // a value of another type leaves it empty
	return value
}

// skipToMember enters the object that comes next, and stops before the value of its member name.
func skipToMember(decoder *json.Decoder, name string) (found bool) {
	open, _ := decoder.Token()
	if open != json.Delim('{') {
		return false
	}
	for decoder.More() {
		key, err := decoder.Token()
		if key == name {
			return true
		}
		if err != nil || decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
	}
	return false
}
