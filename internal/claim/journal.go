package claim

import "context"

// Journal is a caller's own lasting record of a key, such as package bulk has. It takes the place
// of a store on a vendor where only a record prevents a second mail.
type Journal struct {
	MayHaveMailed bool // an earlier call with the key may have mailed
	ReliedOn      bool // the send sets this if only the journal prevents a second mail
}

type journalKey struct{}

// WithJournal returns a context for one send, whose caller records that it may mail before the request leaves.
func WithJournal(ctx context.Context, j *Journal) context.Context {
	return context.WithValue(ctx, journalKey{}, j)
}

// JournalFrom returns the caller's record, or nil if it has none.
func JournalFrom(ctx context.Context) *Journal {
	j, _ := ctx.Value(journalKey{}).(*Journal)
	return j
}
