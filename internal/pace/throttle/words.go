// Package throttle recognises a reply that says "not now" by its words. It names no service.
package throttle

import (
	"regexp"
	"strings"
	"unicode"
)

// The patterns match the output of [words].
var (
	// complaint says that the caller is going too fast. A mere mention of a rate limit does not.
	complaint = regexp.MustCompile(`\b(` + strings.Join([]string{
		`(rate|rate ?limits?|(request|call|query|api|concurrency|concurrent|frequency|throughput|burst|throttle|qps|tps)s? limits?|throughput)` +
			`( (is|was|has|have|been))* (exceeded|reached|hit)`,
		`(exceed(s|ed)?|reached|hit|over|triggered)( \w+){0,4} (rate ?limits?|(request|call|query|concurrency) (rate|limit))`,
		`rate ?limited|throttled|throttling (exception|error)|ratelimitexceeded`,
		`too many( \w+){0,2} (requests|calls)|toomanyrequests`,
		`resource (has been )?exhausted`,
		`slow ?down|(requests|calls)( \w+){0,2} too (fast|quickly|frequent(ly)?)`,
		`(exceeded|reached)( \w+){0,20} (requests|calls|queries) per (second|minute)`,
	}, "|") + `)\b`)

	// bareCode is enough as the whole of an error's code, though not as a part of its message.
	bareCode = regexp.MustCompile(`^(rate ?limit(ing)?|throttl(e|ing))( (error|exception))?$|^429$`)

	// otherFault marks a text about a bad value or a missing right, which may quote any name.
	otherFault = regexp.MustCompile(`\b(invalid|validation|(must|should|cannot) (be|not)|required|missing|unknown|unrecogni[sz]ed|unexpected|` +
		`unsupported|field|param(eter)?|property|argument|attribute|column|permissions?|scopes?|` +
		`not (a|an|valid|allowed|authori[sz]ed|permitted|found|rate|throttled))\b`)
)

// complains reports whether an error's message or code says that the caller is going too fast.
func complains(text string, isCode bool) bool {
	text = words(text)
	return isCode && bareCode.MatchString(text) || complaint.MatchString(text) && !otherFault.MatchString(text)
}

// words turns "userRateLimit", "USER_RATE_LIMIT" and "User rate-limit." into "user rate limit".
func words(text string) string {
	var out strings.Builder
	var last rune
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			out.WriteByte(' ')
		}
		last = r
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = ' '
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

// A role is what a member of an error holds, going by the last word of its name.
type role int

const (
	other   role = iota // data, or an echo of the request
	code                // a name for the error
	message             // a sentence about it
	wrapper             // more of the error
	subject             // the part of the request that is at fault
)

func roleOf(name string) role {
	name = words(name)
	switch name[strings.LastIndexByte(name, ' ')+1:] {
	case "code", "errorcode", "errcode", "faultcode", "type", "errortype", "reason", "status", "error", "err", "exception", "tag":
		return code
	case "message", "messages", "msg", "errmsg", "description", "detail", "details", "title", "summary", "info", "errors", "faultstring", "h1":
		return message
	case "extensions", "fault", "meta", "response":
		return wrapper
	case "field", "param", "parameter", "pointer", "loc":
		return subject
	}
	return other
}
