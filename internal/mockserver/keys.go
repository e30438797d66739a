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
	reply       *reply // nil while the first request runs
}

func (a *Account) keyOf(r *request) string {
	if !a.vendor.keyed(r) {
		return ""
	}
	return r.header.Get("Idempotency-Key")
}

// lockKey claims the request's key, or returns the reply to a repeat.
func (a *Account) lockKey(r *request) *reply {
	key := a.keyOf(r)
	if key == "" {
		return nil
	}
	if len(key) > 255 || strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c > '~' }) {
		return a.vendor.failure(r, http.StatusBadRequest, "invalid_idempotency_key", "The key must be 1 to 255 printable ASCII characters.")
	}
	fingerprint := r.fingerprint()
	switch record := a.keys[key]; {
	case record == nil:
		a.keys[key] = &keyRecord{fingerprint: fingerprint}
		return nil
	case record.fingerprint != fingerprint:
		return a.vendor.failure(r, http.StatusUnprocessableEntity, "idempotency_key_reuse", "The key was used with another body.")
	case record.reply == nil:
		return a.vendor.failure(r, http.StatusConflict, "idempotency_in_progress", "The first request is still running.").
			retryAfter(min(time.Minute, a.cfg.Window))
	default:
		replay := record.reply.clone()
		replay.header.Set("Idempotent-Replayed", "true")
		return replay
	}
}

// settleKey keeps a success for replays, and frees the key after a failure.
func (a *Account) settleKey(r *request, rep *reply) {
	if key := a.keyOf(r); key != "" && rep.status < http.StatusMultipleChoices {
		a.keys[key].reply = rep.clone()
	} else {
		delete(a.keys, key)
	}
}

func (rep *reply) clone() *reply {
	return &reply{status: rep.status, header: rep.header.Clone(), body: rep.body}
}

// fingerprint covers a form's fields and files, but not its boundary.
func (r *request) fingerprint() (sum [sha256.Size]byte) {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, r.method, r.path)
	if r.parts == nil {
		h.Write(r.body)
	}
	for _, p := range slices.SortedStableFunc(slices.Values(r.parts), func(a, b part) int { return cmp.Compare(a.name, b.name) }) {
		_, _ = fmt.Fprintln(h, p.name, len(p.data))
		h.Write(p.data)
	}
	h.Sum(sum[:0])
	return sum
}
