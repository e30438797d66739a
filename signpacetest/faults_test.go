package signpacetest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/signpacetest"
)

// spy records the failures of a test, in place of failing it.
type spy struct {
	testing.TB
	failures []string
}

func (s *spy) Errorf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func TestOnlyAnExpectedFaultThatWasNeverAppliedFailsTheTest(t *testing.T) {
	var tb spy
	t.Run("user's test", func(t *testing.T) {
		tb.TB = t
		_, vendor := signpacetest.New(&tb, signpacetest.Config{})
		vendor.Inject(signpacetest.Fault{Match: "/only-injected", StatusCode: 500})
		vendor.Expect(&tb, signpacetest.Fault{Match: "/mistyped", StatusCode: 500}, signpacetest.Fault{Match: "/v1/me", StatusCode: 503, Times: 2})
		assert.Regexp(t, "^503", ask(t, vendor, "GET /v1/me", "", ""))
		vendor.Heal()
	})
	if assert.Len(t, tb.failures, 1) {
		assert.Contains(t, tb.failures[0], "never applied to a request: {Match:/mistyped ")
	}
}
