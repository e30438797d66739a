// Package departure lets package bulk act at the one moment that it can't see from
// outside a call: when a write has its turn and is about to leave.
package departure

import "context"

type key struct{}

// Before returns a context whose calls run check before each attempt at a write.
// If check fails, the attempt does not leave.
func Before(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, key{}, check)
}

// Check runs the context's check, if it has one.
func Check(ctx context.Context) error {
	if check, ok := ctx.Value(key{}).(func() error); ok {
		return check()
	}
	return nil
}
