package memo

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// templateAge is how long a template is used without being read again.
const templateAge = 30 * time.Second

var errOutdated = errors.New("the template was read too long ago")

// Templates keeps the templates that sends have read. Sends share them, and must not modify them.
type Templates[T any] struct {
	Table[readTemplate[T]]
}

type readTemplate[T any] struct {
	wire.Kept[T]
	at time.Time
}

// Requests returns how many requests Use is likely to spend on reading the template.
func (t *Templates[T]) Requests(call *signpace.Call, id string) int {
	if kept, found := t.Get(call, id); found && time.Since(kept.at) < templateAge {
		return 0
	}
	return 1
}

// Use calls write with the template. write makes the one request that creates an envelope from it.
//
// The age of a kept template is judged when that request is about to leave, since it may wait long
// for the budget. If the template is too old by then, or the send does not fit it, Use reads it
// and calls write again.
func (t *Templates[T]) Use(ctx context.Context, call *signpace.Call, id string, read Reader[T], write func(wire.Kept[T]) error) error {
	if kept, found := t.Get(call, id); found {
		undo := call.BeforeWrite(func(context.Context) error {
			newest, _ := t.Get(call, id) // another send may have read it meanwhile
			if time.Since(newest.at) >= templateAge || !bytes.Equal(newest.Raw, kept.Raw) {
				return errOutdated
			}
			return nil
		})
		err := write(kept.Kept)
		undo()
		mayBeOutdated := errors.Is(err, errOutdated) || errors.Is(err, signpace.ErrInvalidRequest) || errors.Is(err, signpace.ErrNotFound)
		if !mayBeOutdated || errors.Is(err, signpace.ErrOutcomeUnknown) {
			return err
		}
	}
	template, err := read(ctx, call, id)
	if err != nil {
		return err
	}
	t.Put(call, id, readTemplate[T]{template, time.Now()})
	return write(template)
}

// A Reader gets a template from the vendor.
type Reader[T any] func(ctx context.Context, call *signpace.Call, id string) (wire.Kept[T], error)
