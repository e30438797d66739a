package conformance

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

func TestOperations(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for _, op := range operations() {
			t.Run(op.name, trial{s, op}.run)
		}
	})
}

// trial tests one operation of one subject.
type trial struct {
	subject
	op operation
}

func (tr trial) run(t *testing.T) {
	if !tr.op.offeredBy(tr.Provider) || tr.op.optional && tr.refusesParameter(t) {
		virtually(t, "unsupported", tr.unsupported)
		return
	}
	var requests int
	virtually(t, "no fault", func(t *testing.T) { requests = tr.succeeds(t) })
	virtually(t, "bad key", tr.badKey)
	if !tr.op.noID {
		virtually(t, "unknown id", tr.unknownID)
	}
	for name, fault := range transientFaults() {
		for skip := range requests {
			virtually(t, fmt.Sprintf("%s at request %d", name, skip+1), func(t *testing.T) { tr.survives(t, fault, skip) })
		}
	}
}

func (tr trial) refusesParameter(t *testing.T) (refused bool) {
	synctest.Test(t, func(t *testing.T) {
		refused = errors.Is(tr.op.call(t.Context(), tr.prepared(t, 1)), errors.ErrUnsupported)
	})
	return refused
}

// transientFaults each hit one request, after which the vendor works again.
func transientFaults() map[string]mockserver.Fault {
	return map[string]mockserver.Fault{
		"lost request":             {LoseRequest: true},
		"lost reply":               {LoseReply: true},
		"lost reply and late work": {LoseReply: true, CommitAfter: 3 * time.Second},
		"503 before the work":      {StatusCode: http.StatusServiceUnavailable},
		"500 after the work":       {StatusCode: http.StatusInternalServerError, AfterWork: true},
		"429":                      {StatusCode: http.StatusTooManyRequests, RetryAfter: 2 * time.Second},
	}
}

// prepared returns an account that holds what the operation acts on. Accounts with
// different seeds have different ids.
func (tr trial) prepared(t *testing.T, seed uint64) *account {
	t.Helper()
	a := tr.open(t, mockserver.Config{Seed: seed})
	if tr.op.prepare != nil {
		tr.op.prepare(a)
	}
	return a
}

// assertEffects checks how often a write was carried out, once any late work has ended.
func (tr trial) assertEffects(a *account, allowed ...int) {
	a.t.Helper()
	if tr.op.effects != nil {
		time.Sleep(time.Minute)
		assert.Contains(a.t, allowed, tr.op.effects(a), "times that the write was carried out")
	}
}

func (tr trial) unsupported(t *testing.T) {
	a := tr.open(t, mockserver.Config{})
	a.ids = ids{"envelope", "recipient", "template"}
	require.ErrorIs(t, tr.op.call(t.Context(), a), errors.ErrUnsupported)
	assert.Zero(t, a.mock.Stats().Requests)
}

// succeeds returns the number of requests that the operation takes.
func (tr trial) succeeds(t *testing.T) int {
	a := tr.prepared(t, 1)
	before := a.mock.Stats().Requests
	require.NoError(t, tr.op.call(t.Context(), a))
	requests := a.mock.Stats().Requests - before
	assert.Positive(t, requests)
	tr.assertEffects(a, 1)
	return requests
}

func (tr trial) badKey(t *testing.T) {
	a := tr.prepared(t, 1)
	a.connect("wrong-key")
	err := tr.op.call(t.Context(), a)
	tr.assertRefused(a, err, signpace.ErrUnauthorized)
}

// unknownID takes its ids from another account, so that they have the vendor's format.
func (tr trial) unknownID(t *testing.T) {
	a := tr.prepared(t, 1)
	own := a.ids
	a.ids = tr.prepared(t, 2).ids
	err := tr.op.call(t.Context(), a)
	a.ids = own
	tr.assertRefused(a, err, signpace.ErrNotFound)
}

func (tr trial) assertRefused(a *account, err, kind error) {
	a.t.Helper()
	require.ErrorIs(a.t, err, kind)
	require.NotErrorIs(a.t, err, signpace.ErrOutcomeUnknown)
	tr.assertEffects(a, 0)
}

// survives applies fault to the request after the first skip requests. A read must
// succeed, and so must any call after a 429. A write may end in doubt instead. If that
// error has an idempotency key, repeating the call with it must succeed, unless the vendor
// can never show that a lost send did not run. No write may be carried out twice.
func (tr trial) survives(t *testing.T, fault mockserver.Fault, skip int) {
	a := tr.prepared(t, 1)
	if skip > 0 {
		a.mock.Inject(mockserver.Fault{Times: skip}) // lets the requests through unharmed
	}
	injected := a.mock.Inject(fault)
	err := tr.op.call(t.Context(), a)
	require.Equal(t, 1, injected.Hits())

	mayEndInDoubt := tr.op.effects != nil && fault.StatusCode != http.StatusTooManyRequests
	if mayEndInDoubt && errors.Is(err, signpace.ErrOutcomeUnknown) {
		var doubt *signpace.Error
		require.ErrorAs(t, err, &doubt)
		if doubt.IdempotencyKey == "" {
			tr.assertEffects(a, 0, 1)
			return
		}
		err = tr.op.call(t.Context(), a, signpace.WithIdempotencyKey(doubt.IdempotencyKey))
		if errors.Is(err, signpace.ErrOutcomeUnknown) && tr.sendsDirectly(t) {
			tr.assertEffects(a, 0)
			return
		}
	}
	require.NoError(t, err)
	tr.assertEffects(a, 1)
}

func TestTheSuiteCoversEveryOptionalInterface(t *testing.T) {
	// GetMany and GetWithHistory use the first two where a provider has them, and TestWebhooks covers the others.
	covered := []string{"EnvelopeBatchGetter", "EnvelopeHistoryGetter", "WebhookVerifier", "WebhookStreamVerifier", "WebhookAccountReader"}
	for _, op := range operations() {
		covered = append(covered, op.needs.Name())
	}
	source, err := os.ReadFile("../../../operations.go")
	require.NoError(t, err)
	declared := regexp.MustCompile(`(?m)^type ([A-Z]\w*) interface`).FindAllStringSubmatch(string(source), -1)
	require.NotEmpty(t, declared)
	for _, match := range declared {
		assert.Contains(t, covered, match[1], "add it to operations()")
	}
}
