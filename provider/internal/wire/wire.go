// Package wire holds what the providers share in writing requests and reading replies.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/upload"
)

// Object is a JSON object that a caller's own fields can be merged into.
type Object = map[string]any

// Extension returns "pdf", "docx" or "doc", as the file's content says.
func Extension(f signpace.File) string {
	switch f.ContentType() {
	case upload.Docx:
		return "docx"
	case upload.Doc:
		return "doc"
	}
	return "pdf"
}

// Set adds value to o unless it is the zero value.
func Set[T comparable](o Object, name string, value T) {
	var zero T
	if value != zero {
		o[name] = value
	}
}

// Reserved fails if extra would replace a field that the provider must control.
func Reserved(field string, extra Object, names ...string) error {
	for _, name := range names {
		if _, ok := extra[name]; ok {
			return Invalid(field, "%q is set by signpace", name)
		}
	}
	return nil
}

// Encode returns value as JSON text.
func Encode(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// Kept decodes into Value and keeps the bytes.
type Kept[T any] struct {
	Value T
	Raw   json.RawMessage
}

// UnmarshalJSON skips fields of an unexpected type: Raw still has them.
func (k *Kept[T]) UnmarshalJSON(data []byte) error {
	k.Raw = append(json.RawMessage(nil), data...)
	err := json.Unmarshal(data, &k.Value)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); mismatch {
		return nil
	}
	return err
}

// Time returns the zero time for text that is not RFC 3339.
func Time(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

// Invalid reports a parameter that is wrong.
func Invalid(field, format string, args ...any) *signpace.Error {
	return &signpace.Error{Kind: signpace.ErrInvalidRequest, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Unsupported reports a parameter that the vendor can't honour.
func Unsupported(field, why string) *signpace.Error {
	return &signpace.Error{Kind: errors.ErrUnsupported, Field: field, Message: why}
}

// NoID reports a success that does not name its envelope.
func NoID(write bool) *signpace.Error {
	return &signpace.Error{OutcomeUnknown: write, Message: "the reply has no envelope id; check the base URL"}
}

// NotAnEnvelope reports a template's id that was given to an operation on envelopes.
func NotAnEnvelope() *signpace.Error {
	return &signpace.Error{Kind: signpace.ErrNotFound, Field: "id", Message: "the id is a template's, not an envelope's"}
}

// NotATemplate reports an envelope's id that was given to an operation on templates.
func NotATemplate() *signpace.Error {
	return &signpace.Error{Kind: signpace.ErrNotFound, Field: "TemplateID", Message: "the id is an envelope's, not a template's"}
}

// NotDownloadable reports an envelope whose status allows no download. Only one that may yet complete
// is not ready, since a caller repeats the call after that error.
func NotDownloadable(id string, status signpace.Status) *signpace.Error {
	if status.Final() {
		return About(id, Invalid("id", "the envelope is %s, so it has no signed file", status))
	}
	return &signpace.Error{Kind: signpace.ErrNotReady, EnvelopeID: id, Message: "the envelope is " + string(status)}
}

// Labels returns each label of fields once.
func Labels(fields []signpace.TemplateField) []string {
	var labels []string
	seen := map[string]bool{}
	for _, f := range fields {
		if !seen[f.Label] {
			labels, seen[f.Label] = append(labels, f.Label), true
		}
	}
	return labels
}

// AsError returns the *signpace.Error in err, or wraps err in one.
func AsError(err error) *signpace.Error {
	if e, ok := errors.AsType[*signpace.Error](err); ok {
		return e
	}
	return &signpace.Error{Err: err}
}

// About is AsError with the envelope's id set.
func About(id string, err error) *signpace.Error {
	e := AsError(err)
	e.EnvelopeID = id
	return e
}
