package conformance

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

// These tests check a vendor's entry in the list against its provider and its mock.

func TestTheEntryHasTheProfilesNameAndAUsableProbe(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		virtually(t, "probe", func(t *testing.T) {
			a := s.open(t, mockserver.Config{})
			assert.Equal(t, a.client.Profile().Name, s.Name)

			var reply signpace.Reply
			err := a.client.Do(t.Context(), http.MethodGet, s.ProbePath, nil, nil, signpace.WithReply(&reply))
			if err != nil {
				require.ErrorIs(t, err, signpace.ErrNotFound)
				assert.NotEmpty(t, reply.RateLimits, "a probe that gives a 404 must report the limits")
			}
		})
	})
}

func TestTheEntryCountsTheRequestsOfABulkRow(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		virtually(t, "file", func(t *testing.T) { assert.Equal(t, s.RequestsPerFileRow, s.requestsPerRow(t, send)) })
		virtually(t, "template", func(t *testing.T) { assert.Equal(t, s.RequestsPerTemplateRow, s.requestsPerRow(t, sendValues)) })
	})
}

// sendValues sends from the template, with a value if the vendor takes one.
func sendValues(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	params := a.templateParams()
	if a.client.Profile().Offers.Forms {
		params.Values = map[string]string{"City": "Bern"}
	}
	_, err := a.client.Templates.Send(ctx, params, opts...)
	return err
}

// requestsPerRow sends as package bulk does: with a key, if the provider takes one. It counts the
// second row, since the first also reads what the provider then remembers.
func (s subject) requestsPerRow(t *testing.T, sendRow call) int {
	t.Helper()
	a := s.open(t, mockserver.Config{})
	a.template = a.mock.AddTemplate(mockserver.Template{Title: "Offer", Slots: []string{slot}, Labels: []string{"City"}})
	before := 0
	for _, key := range []string{"first", "second"} {
		before = a.mock.Stats().Requests
		err := sendRow(t.Context(), a, signpace.WithIdempotencyKey(key), signpace.WithJournal(signpace.Journal{Record: func() error { return nil }}))
		if errors.Is(err, errors.ErrUnsupported) {
			err = sendRow(t.Context(), a)
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			require.NoError(t, err)
		}
	}
	return a.mock.Stats().Requests - before
}
