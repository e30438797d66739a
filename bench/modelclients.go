package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/signpace/signpace"
)

// sender makes one call, with whatever waiting and retrying its client does.
type sender func(context.Context, request) error

// modelClient makes one process's client for a model. The store may be nil.
type modelClient struct {
	name string
	make func(*modelServer, signpace.Store) (sender, error)
}

var (
	pacedClient    = modelClient{paced.name, newPacedSender}
	retryingClient = modelClient{plain.name, newRetryingSender}
	adaptiveClient = modelClient{"AWS adaptive", newAdaptiveSender}
	oracleClient   = modelClient{oracle.name, newOracleSender}
)

func newPacedSender(s *modelServer, store signpace.Store) (sender, error) {
	var opts []signpace.Option
	if store != nil {
		opts = append(opts, signpace.WithStore(store))
	}
	transport, err := signpace.NewTransport(s, opts...)
	return sendThrough(transport), err
}

// newRetryingSender is go-retryablehttp with its defaults.
func newRetryingSender(s *modelServer, _ signpace.Store) (sender, error) {
	client := retryablehttp.NewClient()
	client.Logger, client.HTTPClient = nil, &http.Client{Transport: s}
	return sendThrough(&retryablehttp.RoundTripper{Client: client}), nil
}

// statusError is a reply other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("status %d", int(e)) }

// errThrottled is a 200 whose body is a refusal.
var errThrottled = errors.New("throttled")

func sendThrough(transport http.RoundTripper) sender {
	client := &http.Client{Transport: transport}
	return func(ctx context.Context, r request) error {
		req, err := http.NewRequestWithContext(ctx, r.method, baseURL+r.path, nil)
		if err != nil {
			return err
		}
		req.Header.Set(costHeader, strconv.Itoa(r.cost))
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(resp.Body)
		switch {
		case resp.StatusCode != http.StatusOK:
			err = statusError(resp.StatusCode)
		case bytes.Contains(body, []byte(throttledCode)):
			err = errThrottled
		}
		return cmp.Or(err, resp.Body.Close())
	}
}
