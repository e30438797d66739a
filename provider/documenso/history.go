package documenso

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// mostHistoryPages bounds the reading of an audit log. Each page has 100 entries.
const mostHistoryPages = 50

type logEntry struct {
	Type      string `json:"type"`
	CreatedAt string `json:"createdAt"`
	Data      struct {
		RecipientID    int    `json:"recipientId"`
		RecipientEmail string `json:"recipientEmail"`
		EmailType      string `json:"emailType"`
	} `json:"data"`
}

// GetEnvelopeWithHistory implements [signpace.EnvelopeHistoryGetter]. Only the audit log has the
// times of sending and viewing.
func (*provider) GetEnvelopeWithHistory(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	call.Plan(2)
	env, err := getEnvelope(ctx, call, id)
	if err != nil {
		return nil, err
	}
	recipients := map[string]*signpace.Recipient{}
	for i := range env.Recipients {
		recipients[env.Recipients[i].ID] = &env.Recipients[i]
	}
	entries, err := readAuditLog(ctx, call, env.ID)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		entry.noteOn(env, recipients[strconv.Itoa(entry.Data.RecipientID)])
	}
	return env, nil
}

// readAuditLog returns an envelope's entries, oldest first.
func readAuditLog(ctx context.Context, call *signpace.Call, id string) ([]logEntry, error) {
	var entries []logEntry
	for number, pages := 1, 1; number <= min(pages, mostHistoryPages); number++ {
		var reply struct {
			Data       []wire.Kept[logEntry] `json:"data"`
			TotalPages int                   `json:"totalPages"`
		}
		path := fmt.Sprintf("%s/audit-log?orderByDirection=asc&page=%d&perPage=100", envelopePath(id), number)
		if err := call.Do(ctx, signpace.Request{Path: path}, &reply); err != nil {
			return nil, err
		}
		for _, entry := range reply.Data {
			entries = append(entries, entry.Value)
		}
		pages = reply.TotalPages
	}
	return entries, nil
}

// asksToSign reports whether the entry is of an invitation or a reminder.
func (e logEntry) asksToSign() bool {
	return e.Type == "EMAIL_SENT" && e.Data.EmailType != "DOCUMENT_COMPLETED"
}

// earlier ignores a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// noteOn keeps the first time of each kind. r is nil if the entry is about no recipient.
func (e logEntry) noteOn(env *signpace.Envelope, r *signpace.Recipient) {
	at := wire.Time(e.CreatedAt)
	switch {
	case e.Type == "DOCUMENT_SENT":
		env.SentAt = earlier(env.SentAt, at)
	case r == nil:
	case e.asksToSign():
		r.SentAt = earlier(r.SentAt, at)
	case e.Type == "DOCUMENT_OPENED":
		r.ViewedAt = earlier(r.ViewedAt, at)
	}
}
