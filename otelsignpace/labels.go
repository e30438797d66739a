package otelsignpace

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/signpace/signpace"
)

const (
	operationKey = attribute.Key("signpace.operation")
	bucketKey    = attribute.Key("signpace.bucket")
	reasonKey    = attribute.Key("signpace.wait.reason")
	waitKey      = attribute.Key("signpace.wait.duration")
	inDoubtKey   = attribute.Key("signpace.in_doubt")

	// The conventions' values for a method and an error that are not on a known list.
	otherMethod, otherError = "_OTHER", "_OTHER"
)

// labels filters the two texts of an event that a caller or a server chooses: the route and the
// bucket. Either could hold an address or a token, so only plain words pass.
type labels struct {
	plainSegment, plainBucket, routeLimit *regexp.Regexp
}

func newLabels() labels {
	const word = `([a-z]{1,15}|\d{1,3}[a-z]{1,7})` // such as "daily" or "10s"
	return labels{
		plainSegment: regexp.MustCompile(`^([a-z._-]*|v\d{1,2}(\.\d{1,2})?)$`),
		plainBucket:  regexp.MustCompile(`^` + word + `([ _-]` + word + `){0,2}( \d{1,3})?$`),
		routeLimit:   regexp.MustCompile(` \(\d{1,9} per [\d.hmsµn]{1,20}\)$`),
	}
}

// route splits an event's route into a method and a URL template.
func (l labels) route(route string) (method, template string) {
	method, path, _ := strings.Cut(route, " ")
	switch method {
	case http.MethodConnect, http.MethodDelete, http.MethodGet, http.MethodHead, http.MethodOptions,
		http.MethodPatch, http.MethodPost, http.MethodPut, http.MethodTrace, "QUERY":
	default:
		method = otherMethod
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if !l.plainSegment.MatchString(segment) {
			segments[i] = "{id}"
		}
	}
	return method, strings.Join(segments, "/")
}

// bucket names a limit. A server may name a limit after its user, and the name of a limit from
// [signpace.WithRouteLimit] starts with a path.
func (l labels) bucket(name string) attribute.KeyValue {
	if l.plainBucket.MatchString(name) {
		return bucketKey.String(name)
	}
	if rate := l.routeLimit.FindString(name); rate != "" {
		return bucketKey.String("route" + rate)
	}
	return bucketKey.String("other")
}

// serverOf returns an origin's scheme, and its address and port as attributes.
func serverOf(origin string) (scheme string, _ []attribute.KeyValue) {
	scheme, host, _ := strings.Cut(origin, "://")
	u := url.URL{Host: host}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = 443
		if scheme == "http" {
			port = 80
		}
	}
	return scheme, []attribute.KeyValue{semconv.ServerAddress(u.Hostname()), semconv.ServerPort(port)}
}

// attemptErrorType is the status code if there is one, as the HTTP conventions ask.
func attemptErrorType(err error) string {
	if e, ok := errors.AsType[*signpace.Error](err); ok && e.StatusCode >= http.StatusBadRequest {
		return strconv.Itoa(e.StatusCode)
	}
	return errorTypeOf(err)
}

// errorTypeOf names a failure from a fixed list, since an error's text may quote the server.
func errorTypeOf(err error) string {
	for _, kind := range []struct {
		err  error
		name string
	}{
		{signpace.ErrRateLimited, "rate_limited"},
		{signpace.ErrQuotaExceeded, "quota_exceeded"},
		{signpace.ErrIdempotencyInProgress, "idempotency_in_progress"},
		{signpace.ErrIdempotencyConflict, "idempotency_conflict"},
		{signpace.ErrUnauthorized, "unauthorized"},
		{signpace.ErrNotFound, "not_found"},
		{signpace.ErrInvalidRequest, "invalid_request"},
		{signpace.ErrNotReady, "not_ready"},
		{signpace.ErrValueDropped, "value_dropped"},
		{signpace.ErrShuttingDown, "shutting_down"},
		{signpace.ErrIncompleteList, "incomplete_list"},
		{errors.ErrUnsupported, "unsupported"},
		{context.Canceled, "canceled"},
		{context.DeadlineExceeded, "timeout"},
	} {
		if errors.Is(err, kind.err) {
			return kind.name
		}
	}
	e, ok := errors.AsType[*signpace.Error](err)
	if !ok {
		return otherError
	}
	_, network := errors.AsType[net.Error](e.Err)
	switch {
	case e.Timeout():
		return "timeout"
	case network, errors.Is(e.Err, io.EOF), errors.Is(e.Err, io.ErrUnexpectedEOF):
		return "network"
	case e.StatusCode >= http.StatusMultipleChoices:
		return strconv.Itoa(e.StatusCode)
	}
	return otherError
}
