package memo

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// mostReads lets a send go on behind a budget so low that each read is outdated by its next turn.
const mostReads = 4

var errOutdated = errors.New("the template has changed, or was read too long ago")

// Templates keeps the templates that sends have read. Sends share them, and must not modify them.
type Templates[T any] struct {
	// MaxAge is how long a template is used without being read again.
	MaxAge time.Duration

	Table[readTemplate[T]]
	reads Reads
}

type readTemplate[T any] struct {
	wire.Kept[T]
	at time.Time
}

// Requests returns how many requests Use is likely to spend on reading the template.
func (t *Templates[T]) Requests(call *signpace.Call, id string) int {
	if kept, found := t.Get(call, id); found && time.Since(kept.at) < t.MaxAge {
		return 0
	}
	return 1
}

// Use calls write with the template. write makes the one request that creates an envelope from it.
//
// The template is judged when that request is about to leave, since it may wait long for the budget.
// If the template is outdated by then, or the send does not fit a kept one, Use reads it and calls
// write again.
func (t *Templates[T]) Use(ctx context.Context, call *signpace.Call, id string, read Reader[T], write func(wire.Kept[T]) error) error {
	if kept, found := t.Get(call, id); found {
		err := t.writeIfCurrent(call, id, kept.Kept, write)
		mayBeOutdated := errors.Is(err, errOutdated) || errors.Is(err, signpace.ErrInvalidRequest) || errors.Is(err, signpace.ErrNotFound)
		if !mayBeOutdated || errors.Is(err, signpace.ErrOutcomeUnknown) {
			return err
		}
	}
	for reads := 1; ; reads++ {
		template, err := t.Read(ctx, call, id, read)
		if err != nil {
			return err
		}
		if reads == mostReads {
			return write(template)
		}
		err = t.writeIfCurrent(call, id, template, write)
		if !errors.Is(err, errOutdated) || errors.Is(err, signpace.ErrOutcomeUnknown) {
			return err
		}
	}
}

// writeIfCurrent stops the request with errOutdated, unless the last read by any send is recent and
// gave the same template.
func (t *Templates[T]) writeIfCurrent(call *signpace.Call, id string, template wire.Kept[T], write func(wire.Kept[T]) error) error {
	undo := call.BeforeWrite(func(context.Context) error {
		newest, _ := t.Get(call, id)
		if time.Since(newest.at) >= t.MaxAge || !reflect.DeepEqual(newest.Value, template.Value) {
			return errOutdated
		}
		return nil
	})
	defer undo()
	return write(template)
}

// Read gets the template from the vendor, and keeps it for Use. Sends that ask at the same time share
// one read, since a whole queue of them finds the template outdated at once.
func (t *Templates[T]) Read(ctx context.Context, call *signpace.Call, id string, read Reader[T]) (wire.Kept[T], error) {
	asked := time.Now()
	defer t.reads.Join(ctx, call, id)()
	if kept, found := t.Get(call, id); found && kept.at.After(asked) {
		return kept.Kept, nil
	}
	template, err := read(ctx, call, id)
	if err == nil {
		t.Put(call, id, readTemplate[T]{template, time.Now()})
	}
	return template, err
}

// A Reader gets a template from the vendor.
type Reader[T any] func(ctx context.Context, call *signpace.Call, id string) (wire.Kept[T], error)
