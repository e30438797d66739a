package token

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
)

// A Refusal is an error reply from an OAuth token endpoint.
type Refusal struct {
	Status      int    `json:"-"`
	Code        string `json:"error"` // empty for a page that is no OAuth error
	Description string `json:"error_description"`
}

// ReadRefusal reads a reply's status and body.
func ReadRefusal(status int, body []byte) Refusal {
	r := Refusal{Status: status}
	_ = json.Unmarshal(body, &r) // the status counts without the body
	return r
}

// Passing reports whether the same request may succeed later. A page that is no OAuth error comes
// from a wrong address or from a proxy's passing fault. If the address has worked, it is the latter.
func (r Refusal) Passing(addressWorked bool) bool {
	switch {
	case r.Status == http.StatusRequestTimeout, r.Status == http.StatusTooManyRequests, r.Status >= http.StatusInternalServerError:
		return true
	case r.Code == "temporarily_unavailable", r.Code == "server_error":
		return true
	}
	return r.Code == "" && addressWorked
}

// RefusalIn returns the reply in an *oauth2.RetrieveError that err wraps. That type has no methods
// to read it by, and its callers must not link x/oauth2, so this goes by the names of the type and its fields.
func RefusalIn(err error) (_ Refusal, found bool) {
	for ; err != nil; err = errors.Unwrap(err) {
		value := reflect.Indirect(reflect.ValueOf(err))
		if value.Kind() != reflect.Struct || value.Type().Name() != "RetrieveError" {
			continue
		}
		response, body := value.FieldByName("Response"), value.FieldByName("Body")
		if !response.IsValid() || !body.IsValid() {
			continue
		}
		resp, _ := reflect.TypeAssert[*http.Response](response) //nolint:bodyclose // x/oauth2 has closed it
		data, _ := reflect.TypeAssert[[]byte](body)
		if resp != nil {
			return ReadRefusal(resp.StatusCode, data), true
		}
	}
	return Refusal{}, false
}
