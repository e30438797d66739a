package sendonce_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// The bounds of one call, however long the faults last, and of the calls that a job may need after
// they have stopped. The first two are there to catch a loop with no end. A send may rightly go through
// nine drafts, wait out a lease of ten minutes for each, and have half of its requests fail.
const (
	longestCall   = 6 * time.Hour
	mostRequests  = 500
	mostCalmTries = 10
)

// rule names a way in which a history can fail.
type rule string

const (
	invitedTwice rule = "someone was invited twice"
	missing      rule = "a reported invitation is missing"
	falseError   rule = "an error wrongly said that nobody was mailed"
	unbounded    rule = "a call had no bound"
	unfinished   rule = "a job did not end after the faults had stopped"
)

type failure struct {
	rule   rule
	detail string
}

func (h *history) fail(r rule, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures = append(h.failures, failure{r, fmt.Sprintf(format, args...)})
}

// judge checks a finished history against the outbox. Nobody asks for a reminder, so every mail
// there counts as an invitation.
func (h *history) judge() {
	mails := map[string][]signpacetest.Mail{}
	for _, m := range h.vendor.Outbox() {
		mails[m.To] = append(mails[m.To], m)
		if len(mails[m.To]) == 2 {
			h.fail(invitedTwice, "%s", m.To)
		}
	}
	for _, c := range h.calls {
		switch {
		case c.killed:
		case c.err == nil:
			h.judgeSuccess(c, mails)
		case c.mailed.Load() && !errors.Is(c.err, signpace.ErrOutcomeUnknown):
			h.fail(falseError, "%s invited %s, and returned: %v", c, c.invites, c.err)
		}
	}
	for _, j := range h.jobs {
		invited := len(mails[j.addresses[len(j.addresses)-1]]) > 0
		if invited && !h.anyCall(j, mayHaveMailed) {
			h.fail(falseError, "%s was sent, and each of its calls said that it had mailed nobody", j.name)
		}
		switch {
		case j.lastErr == nil, h.refusedForLackOfStore(j):
		case !invited && h.inKnownDoubt(j):
			h.knownDoubts++
		default:
			h.fail(unfinished, "%s: %v", j.name, j.lastErr)
		}
	}
}

func (h *history) judgeSuccess(c *call, mails map[string][]signpacetest.Mail) {
	j := c.job
	due, envelopeID := j.addresses, c.envelopeID
	switch {
	case c.correction && h.mock.silentCorrections:
		return
	case c.correction:
		due, envelopeID = []string{j.corrected}, j.envelopeID
	}
	for _, address := range due {
		if !slices.ContainsFunc(mails[address], func(m signpacetest.Mail) bool { return m.EnvelopeID == envelopeID }) {
			h.fail(missing, "%s succeeded, and %s has no invitation to %q", c, address, envelopeID)
		}
	}
}

func (h *history) anyCall(j *job, is func(*call) bool) bool {
	return slices.ContainsFunc(h.calls, func(c *call) bool { return c.job == j && is(c) })
}

func mayHaveMailed(c *call) bool {
	return c.killed || c.err == nil || errors.Is(c.err, signpace.ErrOutcomeUnknown)
}

// refusedForLackOfStore reports whether the client rightly refused a key that nothing could protect.
func (h *history) refusedForLackOfStore(j *job) bool {
	return h.mock.protection == byClaims && !h.plan.Store && errors.Is(j.lastErr, errors.ErrUnsupported)
}

// inKnownDoubt reports whether a send that mailed nobody may stay in doubt. Where one request
// creates and mails, that is so once a call may have made the request and nobody could learn that
// it had not run.
func (h *history) inKnownDoubt(j *job) bool {
	return h.mock.protection == byClaims && errors.Is(j.lastErr, signpace.ErrOutcomeUnknown) &&
		h.anyCall(j, func(c *call) bool { return c.disturbed.Load() })
}
