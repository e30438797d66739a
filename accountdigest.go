package signpace

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// AccountDigest returns a value that you can store, to find out later whether a client is for the
// same account. That matters because a vendor knows an idempotency key only within one account.
//
// It is a salted hash of the base URL's path and of the name given to [WithAccount], or else of the
// API key, which it does not reveal. So a rotated key has another digest unless the account is
// named, as does each new client that has a token source and no name. It is the same in every release.
func (c *Client) AccountDigest(salt string) string {
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write([]byte(c.base.Path + "\x00" + cmp.Or(c.accountName, c.credential().token, c.id.String())))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}
