package mockserver

import "time"

// Model describes one fake vendor, for [New]. Each vendor's package has a function that returns its
// Model.
type Model struct {
	Name string

	BasePath       string        // what follows the host in the base URL
	Limit          int           // requests per window, unless Config sets another
	Window         time.Duration // a minute if it is zero, unless Config sets another
	LimitByAddress bool          // the limit is on the caller's address, so all accounts share it
	NewLimiter     func(limit int, window time.Duration) Limiter
	NewVendor      func(*Account) Vendor

	// AuthRoutes, unless nil, lists the endpoints of the vendor's OAuth server, with paths below
	// /oauth. No limiter applies to them, and only a fault whose Match has "/oauth". The handlers
	// run with the server's lock held.
	AuthRoutes func(*Server) Routes
	// Logins applies if AuthRoutes uses [Server.Consent] and [Server.Grant].
	Logins LoginRules
	// AccountID, unless nil, returns the vendor's id for the account with the given ordinal. If BasePath has the
	// first account's id, each account has its own base path. An API key also works below the first's.
	AccountID func(ordinal int) string
	// Description names the vendor in package apidesc. Unless it is empty, the server refuses a body
	// with a field that the description lacks.
	Description string
	// WebhookReply is text that the answer to a webhook must contain, or else it is delivered again.
	WebhookReply string
}

// Vendor is the behaviour that differs between the fake vendors. Each account has its own instance.
// The server holds its lock while it calls these methods and the routes' handlers.
type Vendor interface {
	// Routes lists the endpoints, with paths below the base path.
	Routes() Routes
	// NotFound answers a request that matches no route.
	NotFound(r *Request) *Reply
	// Admit runs the limiters. It returns the reply that refuses the request, or nil.
	Admit(r *Request) *Reply
	// Finish adds the headers that the vendor puts on every reply, such as its limits.
	Finish(r *Request, rep *Reply)
	// Failure builds an error reply. An empty code means the vendor's usual one for the status.
	Failure(r *Request, status int, code, message string) *Reply
	// RefuseExpiredKey builds the reply to a request whose API key has expired or was revoked.
	RefuseExpiredKey(r *Request) *Reply
	// HonoursIdempotencyKey reports whether the vendor honours Idempotency-Key on this request.
	HonoursIdempotencyKey(r *Request) bool
	// Announce queues the webhooks for an event.
	Announce(kind string, e *Envelope, r *Recipient)
}
