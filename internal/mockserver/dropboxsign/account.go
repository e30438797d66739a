package mockserver

import (
	"fmt"
	"slices"
)

const dropboxSender = "sender@example.com"

func (d *dropbox) account(r *request) *reply {
	quotas := object{"api_signature_requests_left": nil}
	if month, limited := d.quota.Limiter.(*windowed); limited {
		quotas["api_signature_requests_left"] = month.left(r.now)
	}
	id := fmt.Sprintf("%040x", slices.Index(d.accounts, d.Account)+1)
	return ok(object{"account": object{"account_id": id, "email_address": dropboxSender, "is_paid_hs": true, "quotas": quotas}})
}
