package throttle

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"slices"
	"strings"
)

// maxPlainText is the longest body without structure that counts as one message.
const maxPlainText = 512

// InError reports whether an error reply is about a throttle, by its status line, a header that names
// the error, or its body. The body may be JSON, XML, HTML or plain text.
func InError(resp *http.Response, body []byte) bool {
	if complains(resp.Status, false) {
		return true
	}
	for name, values := range resp.Header {
		if len(values) == 0 || !strings.Contains(name, "Error") && !strings.HasSuffix(name, "Reason") {
			continue
		}
		value, _, _ := strings.Cut(values[0], ":") // a namespace may follow
		if complains(value, true) {
			return true
		}
	}
	body = bytes.TrimSpace(body)
	var value any
	switch {
	case json.Unmarshal(body, &value) == nil:
		return inJSON(value, message)
	case bytes.HasPrefix(body, []byte("<")):
		return inMarkup(body)
	case bytes.HasPrefix(body, []byte("{")), bytes.HasPrefix(body, []byte("[")): // JSON that was cut short
		return false
	}
	return len(body) <= maxPlainText && complains(string(body), false)
}

// inJSON looks only at codes and messages, since other members may repeat what the caller sent.
func inJSON(value any, as role) bool {
	switch value := value.(type) {
	case string:
		return as != wrapper && complains(value, as == code)
	case float64:
		return as == code && value == http.StatusTooManyRequests
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return inJSON(item, as) })
	case map[string]any:
		found := false
		for name, member := range value {
			switch r := roleOf(name); {
			case r == subject && !empty(member):
				return false
			case r != subject && r != other:
				found = found || inJSON(member, r)
			}
		}
		return found
	}
	return false
}

func inMarkup(body []byte) bool {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	decoder.Strict = false
	within := other
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return false
		}
		switch token := token.(type) {
		case xml.StartElement:
			within = roleOf(token.Name.Local)
		case xml.EndElement:
			within = other
		case xml.CharData:
			if (within == code || within == message) && complains(string(token), within == code) {
				return true
			}
		}
	}
}

// InSuccess reports whether the JSON body of a 200 holds no data, and only errors about a throttle.
// begun says that an error has a path, as GraphQL gives once it has started to execute a request.
func InSuccess(body []byte) (throttled, begun bool) {
	if !mayReportFailure(body) {
		return false, false
	}
	var reply map[string]any
	if json.Unmarshal(body, &reply) != nil || !onlyFailure(reply) {
		return false, false
	}
	list, _ := reply["errors"].([]any)
	for _, item := range list {
		if !inJSON(item, message) {
			return false, false
		}
		details, _ := item.(map[string]any)
		begun = begun || !empty(details["path"])
	}
	return inJSON(reply, message), begun
}

// mayReportFailure spares most successes the cost of being decoded.
func mayReportFailure(body []byte) bool {
	for _, mark := range [...]string{`"err`, `"Err`, `false`, `"fail`} {
		if bytes.Contains(body, []byte(mark)) {
			return true
		}
	}
	return false
}

// onlyFailure reports whether a reply says that the call failed, and holds nothing that could be a result.
func onlyFailure(reply map[string]any) bool {
	failed := false
	for name, value := range reply {
		name = words(name)
		switch {
		case name == "ok", name == "success":
			if !empty(value) {
				return false
			}
			failed = true
		case empty(value):
		case strings.HasPrefix(name, "err"):
			failed = true
		case name == "status":
			failed = failed || value == "error" || value == "fail"
		case name == "id" && reply["jsonrpc"] != nil: // the request's own
		case !describesFailure(name):
			return false
		}
	}
	return failed
}

func describesFailure(name string) bool {
	switch name {
	case "code", "status code", "type", "reason", "message", "msg", "description", "detail", "details", "extensions", "meta", "jsonrpc",
		"request id", "trace id", "timestamp", "retry after", "parameters", "warning", "response metadata", "documentation url":
		return true
	}
	return false
}

func empty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == false || value == 0.0
}

// RuledOut reports whether the start of a 200's body already shows that [InSuccess] will find nothing,
// so that nobody need wait for the rest.
func RuledOut(start []byte) bool {
	if json.Valid(start) {
		throttled, _ := InSuccess(start)
		return !throttled
	}
	start = bytes.TrimSpace(start)
	return len(start) > 0 && start[0] != '{' || bytes.Contains(start, []byte("}\n{"))
}
