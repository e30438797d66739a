package mockserver

import "time"

// Model describes one fake vendor, for [New]. Each vendor's file has a function that
// returns its Model.
type Model struct {
	Name string

	basePath       string        // what follows the host in the base URL
	limit          int           // requests per window, unless Config sets another
	window         time.Duration // a minute if it is zero, unless Config sets another
	limitByAddress bool          // the limit is on the caller's address, so all accounts share it
	newLimiter     func(limit int, window time.Duration) Limiter
	newVendor      func(*Account) vendor

	// authRoutes, unless nil, lists the endpoints of the vendor's OAuth server, with paths below
	// authPath. No limiter or fault applies to them. The handlers run with Server.mu held.
	authRoutes func(*Server) routes
	// webhookReply is text that the answer to a webhook must contain, or else it is delivered again.
	webhookReply string
}

// vendor is the behaviour that differs between the fake vendors. Each account has its
// own instance. Its methods and its routes' handlers run with Server.mu held.
type vendor interface {
	// routes lists the endpoints, with paths below the base path.
	routes() routes
	// notFound answers a request that matches no route.
	notFound(r *request) *reply
	// admit runs the limiters. It returns the reply that refuses the request, or nil.
	admit(r *request) *reply
	// finish adds the headers that the vendor puts on every reply, such as its limits.
	finish(r *request, rep *reply)
	// failure builds an error reply. An empty code means the vendor's usual one for the status.
	failure(r *request, status int, code, message string) *reply
	// expiredKey builds the reply to a request whose API key has expired or was revoked.
	expiredKey(r *request) *reply
	// keyed reports whether the vendor honours Idempotency-Key on this request.
	keyed(r *request) bool
	// announce queues the webhooks for an event.
	announce(kind string, e *envelope, r *recipient)
}
