package wire_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
)

func TestReleasedErrorCodesKeepTheirKinds(t *testing.T) {
	for name, provider := range map[string]signpace.Provider{"letssign": letssign.New(), "signkoi": signkoi.New(), "dailyquota": dailyquota.New()} {
		for code, kind := range map[string]error{
			"rate_limited":            signpace.ErrRateLimited,
			"daily-quota-exceeded":    signpace.ErrQuotaExceeded,
			"idempotency_in_progress": signpace.ErrIdempotencyInProgress,
			"idempotency_key_reuse":   signpace.ErrIdempotencyConflict,
			"key_reused":              signpace.ErrIdempotencyConflict,
			"not_complete":            signpace.ErrNotReady,
			"not_ready":               signpace.ErrNotReady,
			"other":                   nil,
		} {
			verdict := provider.Classify(&http.Response{StatusCode: http.StatusConflict}, []byte(`{"code":"`+code+`"}`))
			assert.Equal(t, signpace.Verdict{Kind: kind, Code: code}, verdict, name)
		}
	}
}
