package mockserver

import (
	"net/http"

	"github.com/signpace/signpace/internal/mockserver/apidesc"
)

// unknownName describes a field in r's body that the vendor's API description lacks. It is empty if
// there is none. A real server may ignore such a field, which would hide a misspelt name.
func (s *Server) unknownName(raw *http.Request, r *Request) string {
	if s.model.Description == "" || len(r.Body) == 0 {
		return ""
	}
	d := apidesc.Of(s.model.Description)
	bodyType := d.Operations[d.Find(raw.Method, raw.URL.EscapedPath())].Body
	var faults []apidesc.Fault
	if len(r.Parts) == 0 {
		faults = d.CheckJSON("body", bodyType, r.Body)
	}
	for _, p := range r.Parts {
		faults = append(faults, d.CheckPart(bodyType, p.Name, p.Filename != "", p.Data)...)
	}
	for _, fault := range faults {
		if fault.UnknownName {
			return fault.Text
		}
	}
	return ""
}
