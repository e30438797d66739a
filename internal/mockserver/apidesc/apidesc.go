// Package apidesc holds the names and types of the vendors' own API descriptions, and checks
// traffic against them. The mocks and the conformance suite both use it.
package apidesc

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
)

//go:embed *.json
var files embed.FS

// Description is one vendor's API description.
type Description struct {
	Operations map[string]Operation         // by method and path
	Types      map[string]map[string]string // the type of each field of each type
}

// Operation has the names of an operation's query parameters, and the types of its body and reply.
type Operation struct {
	Query       []string
	Body, Reply string

	segments []string // of its method and path
}

// Fault is one way in which traffic departs from a description.
type Fault struct {
	Text        string
	UnknownName bool // and not a wrong type
}

var parsed sync.Map // by vendor, since a description is large and never changes

// Of returns a vendor's description, or nil if there is none.
func Of(vendor string) *Description {
	if cached, ok := parsed.Load(vendor); ok {
		d, _ := cached.(*Description)
		return d
	}
	text, err := files.ReadFile(vendor + ".json")
	if err != nil {
		return nil
	}
	d := &Description{}
	if err := json.Unmarshal(text, d); err != nil {
		panic(fmt.Sprintf("apidesc: the embedded %s.json is broken: %v", vendor, err))
	}
	for name, op := range d.Operations {
		op.segments = strings.Split(name, "/")
		d.Operations[name] = op
	}
	parsed.Store(vendor, d)
	return d
}

// Find returns the name of a request's operation, or "". A path with fewer wildcards goes first.
func (d *Description) Find(method, escapedPath string) (name string) {
	_, path, _ := strings.Cut(escapedPath, "/v") // a description's paths start at the version
	got := strings.Split(method+" /v"+path, "/")
	for candidate, op := range d.Operations {
		matches := slices.EqualFunc(op.segments, got, func(want, got string) bool { return want == got || want[0] == '{' })
		if matches && (name == "" || strings.Count(candidate, "{") < strings.Count(name, "{")) {
			name = candidate
		}
	}
	return name
}

// CheckPart checks one part of a multipart body. A part with no name is the whole body, and a
// named one is a field, such as signers or signers[0][name].
func (d *Description) CheckPart(bodyType, name string, isFile bool, data []byte) []Fault {
	typeName := bodyType
	for _, step := range strings.FieldsFunc(name, func(r rune) bool { return r == '[' || r == ']' }) {
		element, isList := strings.CutPrefix(typeName, "[]")
		fields, described := d.Types[typeName]
		switch {
		case isList:
			typeName = element
		case !described:
			return nil // an object with names of the caller's choice
		case fields[step] == "":
			return []Fault{{typeName + " has no field " + step, true}}
		default:
			typeName = fields[step]
		}
	}
	if isFile || typeName == "string" {
		return nil
	}
	return d.CheckJSON("body"+name, typeName, data)
}

// CheckJSON returns how text departs from the type. It allows null for any type. at names text in the faults.
func (d *Description) CheckJSON(at, typeName string, text []byte) []Fault {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return []Fault{{Text: at + " is not JSON: " + err.Error()}}
	}
	return d.check(at, typeName, value)
}

func (d *Description) check(at, typeName string, value any) (faults []Fault) {
	var fits bool
	switch value := value.(type) {
	case nil:
		fits = true
	case string:
		fits = typeName == "string" || typeName == "any"
	case bool:
		fits = typeName == "boolean" || typeName == "any"
	case float64:
		fits = typeName == "number" || typeName == "integer" && value == math.Trunc(value)
	case []any:
		var element string
		element, fits = strings.CutPrefix(typeName, "[]")
		for _, item := range value {
			faults = append(faults, d.check(at+"[]", element, item)...)
		}
	case map[string]any:
		if _, described := d.Types[typeName]; described {
			return d.checkFields(at, typeName, value)
		}
		fits = typeName == "object" || len(value) == 0
	}
	if !fits {
		return []Fault{{Text: fmt.Sprintf("%s is not of type %q: %.40s", at, typeName, fmt.Sprint(value))}}
	}
	return faults
}

func (d *Description) checkFields(at, typeName string, fields map[string]any) (faults []Fault) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fieldType, known := d.Types[typeName][name]; known {
			faults = append(faults, d.check(at+"."+name, fieldType, fields[name])...)
		} else {
			faults = append(faults, Fault{fmt.Sprintf("%s: %s has no field %s", at, typeName, name), true})
		}
	}
	return faults
}
