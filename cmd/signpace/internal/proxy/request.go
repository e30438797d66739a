package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The request headers that the proxy reads and does not forward.
const (
	headerPrefix  = "Signpace-"
	urgentHeader  = headerPrefix + "Urgent"
	accountHeader = headerPrefix + "Account"
	maxWaitHeader = headerPrefix + "Max-Wait"
)

const (
	// shortestWait leaves a call that won't wait the time to ask the pacer, which may have to ask Redis.
	shortestWait = 100 * time.Millisecond
	longestWait  = 24 * time.Hour
)

// wishes are what a caller has asked for in the proxy's headers.
type wishes struct {
	urgent  bool
	account string
	maxWait time.Duration // zero for no bound
}

// readWishes quotes no value in its errors, since an account's name may be a credential.
func readWishes(header http.Header) (wishes, error) {
	var w wishes
	for name, values := range header {
		if !strings.HasPrefix(name, headerPrefix) {
			continue
		}
		if len(values) != 1 || values[0] == "" {
			return wishes{}, fmt.Errorf("%s must be given once, with a value", name)
		}
		var err error
		switch name {
		case urgentHeader:
			w.urgent, err = parseUrgent(values[0])
		case accountHeader:
			w.account = values[0]
		case maxWaitHeader:
			w.maxWait, err = parseMaxWait(values[0])
		default:
			err = fmt.Errorf("%s is not one of %s, %s and %s", name, urgentHeader, accountHeader, maxWaitHeader)
		}
		if err != nil {
			return wishes{}, err
		}
	}
	return w, nil
}

func parseUrgent(text string) (bool, error) {
	urgent, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New(urgentHeader + " must be true or false")
	}
	return urgent, nil
}

func parseMaxWait(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > longestWait {
		return 0, errors.New(maxWaitHeader + " must be seconds or a duration, such as 2.5 or 500ms, from 0 to 24h")
	}
	return max(wait, shortestWait), nil
}

// checkTarget refuses a request that names another server, or whose path the target could resolve to
// one outside its base path. It refuses rather than cleans, since a cleaned path is another resource.
func checkTarget(r *http.Request) error {
	if r.Method == http.MethodConnect || !strings.HasPrefix(r.RequestURI, "/") {
		return errors.New("this is not a forward proxy: use its address as the API's base URL")
	}
	// The path is decoded, and some servers read a backslash as a slash.
	path := strings.ReplaceAll(r.URL.Path, `\`, "/")
	if strings.HasPrefix(path, "//") {
		return errors.New("the path may not begin with two slashes; check the base URL for a slash at its end")
	}
	for segment := range strings.SplitSeq(path, "/") {
		name, _, _ := strings.Cut(segment, ";") // some servers drop a segment's parameters
		if name == "." || name == ".." {
			return errors.New(`the path may not have a "." or ".." segment`)
		}
	}
	return nil
}

func namesLoopback(hostHeader string) bool {
	host := (&url.URL{Host: hostHeader}).Hostname()
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
