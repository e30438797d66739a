package documenso

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace/provider/internal/wire"
)

// history is what the audit log says about the recipients since the envelope was sent.
type history struct {
	mailedTo  map[int][]string // the addresses at which each was asked to sign, oldest first
	addedAt   map[int]time.Time
	lastEvent time.Time

	// spare has those who were added, while the envelope has more recipients than before.
	spare map[int]bool
	// mayHaveReplaced has those who were spare when another recipient was deleted, and heirs has
	// their addresses by the id of that recipient.
	mayHaveReplaced map[int]bool
	heirs           map[int][]string
}

// errStale means that the audit log has a deletion which came after the envelope was read.
var errStale = errors.New("the envelope has changed since it was read")

// readHistory returns a history that agrees with the envelope as last read, or errStale.
func (c *correction) readHistory(ctx context.Context) (*history, error) {
	if c.history != nil {
		return c.history, nil
	}
	entries, err := readAuditLog(ctx, c.call, c.read.Value.ID)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type == "RECIPIENT_DELETED" && c.find(entry.Data.RecipientID) != nil {
			return nil, errStale
		}
	}
	c.history = newHistory(entries)
	return c.history, nil
}

func newHistory(entries []logEntry) *history {
	h := &history{
		mailedTo: map[int][]string{}, addedAt: map[int]time.Time{},
		spare: map[int]bool{}, mayHaveReplaced: map[int]bool{}, heirs: map[int][]string{},
	}
	sent := slices.IndexFunc(entries, func(e logEntry) bool { return e.Type == "DOCUMENT_SENT" })
	addresses, surplus := map[int]string{}, 0
	for _, entry := range entries[sent+1:] {
		id := entry.Data.RecipientID
		switch {
		case entry.asksToSign():
			h.mailedTo[id] = append(h.mailedTo[id], entry.Data.RecipientEmail)
		case entry.Type == "RECIPIENT_CREATED":
			h.addedAt[id], h.spare[id], addresses[id] = wire.Time(entry.CreatedAt), true, entry.Data.RecipientEmail
			surplus++
		case entry.Type == "RECIPIENT_DELETED":
			h.noteDeleted(id, addresses)
			surplus = max(surplus-1, 0)
		}
		if surplus == 0 {
			clear(h.spare)
		}
	}
	if len(entries) > 0 {
		h.lastEvent = wire.Time(entries[len(entries)-1].CreatedAt)
	}
	return h
}

func (h *history) noteDeleted(id int, addresses map[int]string) {
	wasSpare := h.spare[id]
	delete(h.spare, id)
	for other := range h.spare {
		h.heirs[id] = append(h.heirs[id], addresses[other])
		h.mayHaveReplaced[other] = h.mayHaveReplaced[other] || !wasSpare
	}
}

// addedBefore counts the recipients that were added to the sent envelope before the one with that id.
func (h *history) addedBefore(id int) (count int) {
	for other := range h.addedAt {
		if other < id {
			count++
		}
	}
	return count
}
