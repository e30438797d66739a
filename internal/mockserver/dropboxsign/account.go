package dropboxsign

import (
	"fmt"

	"github.com/signpace/signpace/internal/mockserver"
)

const senderAddress = "sender@example.com"

func (d *mock) account(r *mockserver.Request) *mockserver.Reply {
	quotas := mockserver.Object{"api_signature_requests_left": nil}
	left, limited := d.quota.Left(r.Now)
	if limited {
		quotas["api_signature_requests_left"] = left
	}
	id := fmt.Sprintf("%040x", d.Ordinal)
	return mockserver.OK(mockserver.Object{"account": mockserver.Object{"account_id": id, "email_address": senderAddress, "is_paid_hs": true, "quotas": quotas}})
}
