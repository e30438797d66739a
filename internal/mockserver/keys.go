package mockserver

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// keyRecord is what a vendor remembers of an Idempotency-Key.
type keyRecord struct {
	fingerprint [sha256.Size]byte
	reply       *Reply // nil while the first request runs
}

func (a *Account) keyOf(r *Request) string {
	if !a.vendor.HonoursIdempotencyKey(r) {
		return ""
	}
	return r.Header.Get("Idempotency-Key")
}

// lockKey claims the request's Idempotency-Key and returns nil. If the key is invalid or already
// claimed, it returns the reply to send instead.
func (a *Account) lockKey(r *Request) *Reply {
	key := a.keyOf(r)
	if key == "" {
		return nil
	}
	if len(key) > 255 || strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c > '~' }) {
		return a.vendor.Failure(r, http.StatusBadRequest, "invalid_idempotency_key", "The key must be 1 to 255 printable ASCII characters.")
	}
	fingerprint := r.fingerprint()
	switch record := a.keys[key]; {
	case record == nil:
		a.keys[key] = &keyRecord{fingerprint: fingerprint}
		return nil
	case record.fingerprint != fingerprint:
		return a.vendor.Failure(r, http.StatusUnprocessableEntity, "idempotency_key_reuse", "The key was used with another body.")
	case record.reply == nil:
		return a.vendor.Failure(r, http.StatusConflict, "idempotency_in_progress", "The first request is still running.").
			WithRetryAfter(min(time.Minute, a.Config.Window))
	default:
		replay := record.reply.clone()
		replay.Header.Set("Idempotent-Replayed", "true")
		return replay
	}
}

// settleKey stores a successful reply so that a repeat gets it too. After a failure it frees the key.
func (a *Account) settleKey(r *Request, rep *Reply) {
	if key := a.keyOf(r); key != "" && rep.Status < http.StatusMultipleChoices {
		a.keys[key].reply = rep.clone()
	} else {
		delete(a.keys, key)
	}
}

func (rep *Reply) clone() *Reply {
	return &Reply{Status: rep.Status, Header: rep.Header.Clone(), Body: rep.Body}
}

// fingerprint covers a form's fields and files, but not its boundary.
func (r *Request) fingerprint() (sum [sha256.Size]byte) {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, r.Method, r.Path)
	if r.Parts == nil {
		h.Write(r.Body)
	}
	for _, p := range slices.SortedStableFunc(slices.Values(r.Parts), func(a, b Part) int { return cmp.Compare(a.Name, b.Name) }) {
		_, _ = fmt.Fprintln(h, p.Name, len(p.Data))
		h.Write(p.Data)
	}
	h.Sum(sum[:0])
	return sum
}
