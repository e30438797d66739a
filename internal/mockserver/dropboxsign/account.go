package dropboxsign

import (
	"fmt"

	"github.com/signpace/signpace/internal/mockserver"
)

const senderAddress = "sender@example.com"

func accountID(ordinal int) string { return fmt.Sprintf("%040x", ordinal) }

func (d *mock) account(r *mockserver.Request) *mockserver.Reply {
	quotas := mockserver.Object{"api_signature_requests_left": nil}
	left, limited := d.quota.Left(r.Now)
	if limited {
		quotas["api_signature_requests_left"] = left
	}
	return mockserver.OK(mockserver.Object{"account": mockserver.Object{"account_id": d.ID(), "email_address": senderAddress, "is_paid_hs": true, "quotas": quotas}})
}
