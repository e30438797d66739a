package memo

import (
	"context"
	"time"

	"github.com/signpace/signpace"
)

// longestWait bounds the wait for another call's read. That call may have to wait far longer for the
// budget than this one, which may be urgent.
const longestWait = 5 * time.Second

// Reads lets calls that need the same thing at the same time spend one request on it. The zero value
// is ready for use.
type Reads struct {
	running Table[chan struct{}] // closed when the read ends
}

// Join waits for a read of name that another call has begun. The caller then looks whether that has
// kept a result, reads for itself if not, and calls done.
func (r *Reads) Join(ctx context.Context, call *signpace.Call, name string) (done func()) {
	own := make(chan struct{})
	other, first := r.running.add(call, name, own)
	if first {
		return func() {
			r.running.Forget(call, name)
			close(own)
		}
	}
	select {
	case <-other:
	case <-ctx.Done():
	case <-time.After(longestWait):
	}
	return func() {}
}
