package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Extend returns request with the caller's Extra added, and modifies neither. Objects are merged and
// lists are joined. It fails if extra would replace any other value, unless that is empty or a
// [Default]. field is the name of the Extra parameter, for the error.
//
// identifiers are the keys by which the vendor knows what an entry of a list is for, such as a field's
// label. Extend also fails if extra has a second entry for the same thing.
func Extend(field string, request, extra Object, identifiers ...string) (Object, error) {
	return extension{field, identifiers}.merge("", request, extra)
}

type extension struct {
	field       string
	identifiers []string
}

func (e extension) merge(path string, request, extra Object) (Object, error) {
	extended := Object{}
	maps.Copy(extended, request)
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		value, err := e.combine(path+name, request[name], extra[name])
		if err != nil {
			return nil, err
		}
		extended[name] = value
	}
	return extended, nil
}

func (e extension) combine(path string, ours, theirs any) (any, error) {
	if _, isDefault := ours.(fallback); isDefault || ours == nil || ours == "" {
		return theirs, nil
	}
	ours, theirs = plain(ours), plain(theirs)
	ourObject, weHaveObject := ours.(Object)
	theirObject, theyHaveObject := theirs.(Object)
	ourList, weHaveList := ours.([]any)
	theirList, theyHaveList := theirs.([]any)
	switch {
	case ours == nil: // a nil slice or map
		return theirs, nil
	case weHaveObject && theyHaveObject:
		return e.merge(path+".", ourObject, theirObject)
	case weHaveList && theyHaveList:
		return e.join(path, ourList, theirList)
	case sameJSON(ours, theirs):
		return ours, nil
	}
	// The message has neither value, since one may be an access code.
	return nil, Invalid(e.field, "%q would replace a value that another parameter sets; give only one of them", path)
}

func (e extension) join(path string, ours, theirs []any) ([]any, error) {
	joined := slices.Clone(ours)
	for _, their := range theirs {
		// An address that is listed twice could be mailed twice.
		if slices.ContainsFunc(ours, func(our any) bool { return sameJSON(our, their) }) {
			continue
		}
		for _, our := range ours {
			if name := e.sharedName(our, their); name != "" {
				return nil, Invalid(e.field, "%q has an entry for %s, which another parameter sets; give only one of them", path, name)
			}
		}
		joined = append(joined, their)
	}
	return joined, nil
}

// sharedName returns all the identifiers of our entry, if their entry has one of them too.
func (e extension) sharedName(our, their any) string {
	ourEntry, _ := our.(Object)
	theirEntry, _ := their.(Object)
	var names []string
	shared := false
	for _, key := range e.identifiers {
		if value := ourEntry[key]; value != nil && value != "" {
			text, _ := Encode(value) // it was decoded from JSON
			names = append(names, key+" "+text)
			shared = shared || sameJSON(value, theirEntry[key])
		}
	}
	if !shared {
		return ""
	}
	return strings.Join(names, ", ")
}

// plain turns a map, struct or slice of any type into an Object or a []any. A value that can't be
// encoded stays as it is, and fails when the request is encoded.
func plain(value any) any {
	if _, isObject := value.(Object); isObject {
		return value
	}
	data, err := json.Marshal(value)
	if err != nil {
		return value
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // keeps large ids exact
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return value
	}
	return decoded
}

func sameJSON(a, b any) bool {
	first, firstErr := Encode(a)
	second, secondErr := Encode(b)
	return firstErr == nil && secondErr == nil && first == second
}

// Default marks a value that signpace chose and the caller did not, so that Extra may replace it.
func Default(value any) json.Marshaler { return fallback{value} }

// Or returns what the caller gave or, if that is empty, otherwise as a [Default].
func Or(given, otherwise string) any {
	if given == "" {
		return Default(otherwise)
	}
	return given
}

type fallback struct{ value any }

func (f fallback) MarshalJSON() ([]byte, error) { return json.Marshal(f.value) }
