package testkit

import (
	"context"
	"slices"
	"sync"

	"github.com/signpace/signpace"
)

// EventLog collects what the hook hears.
type EventLog struct {
	mu     sync.Mutex
	Events []signpace.Event
}

// Hook returns the option that feeds the log.
func (l *EventLog) Hook() signpace.Option {
	return signpace.WithHook(func(e signpace.Event) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.Events = append(l.Events, e)
	})
}

// Of returns the events of one kind.
func (l *EventLog) Of(kind signpace.EventKind) []signpace.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.Events), func(e signpace.Event) bool { return e.Kind != kind })
}

// ContextHook is like Hook, but feeds the log from a context hook.
func (l *EventLog) ContextHook() signpace.Option {
	return signpace.WithContextHook(func(ctx context.Context, e signpace.Event) context.Context {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.Events = append(l.Events, e)
		return ctx
	})
}
