// Package departure lets code above the request path act at the one moment that it can't see
// from there: when a write has had its turn and is about to leave.
package departure

import "context"

type key struct{}

// Before returns a context whose calls run check before each attempt at a write. If check
// fails, the attempt does not leave. Checks that ctx has already run first.
func Before(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, key{}, func() error {
		if err := Check(ctx); err != nil {
			return err
		}
		return check()
	})
}

// Check runs the context's checks, if it has any.
func Check(ctx context.Context) error {
	if check, ok := ctx.Value(key{}).(func() error); ok {
		return check()
	}
	return nil
}
