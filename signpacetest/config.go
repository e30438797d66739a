package signpacetest

import (
	"net/http"
	"time"
)

// Vendor chooses a fake.
type Vendor string

// The fake vendors, with their default limits per minute.
const (
	LetsSign        Vendor = "letssign"         // 60, from the first request
	Documenso       Vendor = "documenso"        // 1000 on the clock, as version 2.17.0
	DocumensoLegacy Vendor = "documenso-legacy" // 100 on the clock, with Reset as a date
	SignKoi         Vendor = "signkoi"          // 60, with no Reset
	DailyQuota      Vendor = "dailyquota"       // 300 rolling, and 50,000 a day

	Docusign          Vendor = "docusign"           // 3000 an hour on the clock, and 500 in 30 seconds
	DocusignAlternate Vendor = "docusign-alternate" // the other behaviour wherever Docusign's is not known, and 200 in 30 seconds

	DropboxSign Vendor = "dropboxsign" // 100, and 25 sends and downloads, refilled steadily
	// DropboxSignAlternate has the less likely behaviour wherever the vendor's is not known, such as fixed windows.
	DropboxSignAlternate Vendor = "dropboxsign-alternate"
)

const defaultVendor = LetsSign

// Config describes a fake vendor. The zero value is letssign, in memory, with no latency.
type Config struct {
	Vendor Vendor
	// Loopback serves real HTTP on 127.0.0.1. Don't use it under [testing/synctest],
	// whose clock stands still while a goroutine waits on a socket.
	Loopback bool

	// Limit calls are allowed per Window. Zero gives the vendor's own.
	Limit  int
	Window time.Duration

	// Each account's allowances. dailyquota has Calls, letssign has Envelopes, and
	// Documenso has all three.
	Calls, Envelopes, Mails Allowance

	Latency        time.Duration // the mean round trip; each is random, up to twice that
	Skew           time.Duration // how far the server's clock is ahead
	NeighbourEvery time.Duration // another consumer calls on the first account this often
	Seed           uint64        // for ids, latencies and faults at a Rate

	// SearchLag makes Docusign's and Documenso's searches and lists show envelopes as they were that
	// long ago. A read of one envelope by its id is always fresh. Dropbox Sign's search finds a new
	// envelope that late, or after its own lag if that is longer.
	SearchLag time.Duration

	// MailDelay is how long Documenso's mail server takes over a mail. Until then the recipient
	// shows as not mailed, and the reply to a reminder waits. If it is zero, an invitation takes
	// half a second and a reminder no time. The outbox shows a mail from the start.
	MailDelay time.Duration

	// Webhook, unless nil, gets the vendor's webhooks, made with WebhookSecret, which must be set.
	Webhook       http.Handler
	WebhookSecret string
}

// Allowance is a limit on an account. The zero value is none.
type Allowance struct {
	Limit int
	// Window is aligned to the clock. Zero is the calendar month, or on dailyquota the UTC day.
	Window time.Duration
}

// Fault makes requests go wrong.
type Fault struct {
	// Match is text that "METHOD /path" must contain, such as "/distribute" or "POST ".
	// The path is the part after the base URL, without the query. A request to the OAuth server
	// is hit only if Match has "/oauth", as in "/oauth/token".
	Match string
	// Times is how many requests are hit: by default one, or unlimited if Rate is set.
	Times int
	// Rate, from 0 to 1, hits that share of the requests at random. Rates add up.
	Rate float64

	// StatusCode answers with this error in the vendor's form, and does no work unless AfterWork.
	StatusCode int
	Code       string
	RetryAfter time.Duration
	AfterWork  bool

	// The connection breaks before the server sees the request, after it has done the
	// work, or half way through the reply's body.
	LoseRequest, LoseReply, CutReply bool
	// Delay postpones the reply after the work is done. CommitAfter postpones the work: with
	// LoseReply or AfterWork, the client sees the failure before the work is done.
	Delay, CommitAfter time.Duration
}

// Stats counts what a fake vendor has seen.
type Stats struct {
	// Requests arrived, Refused of them were over a limit, and Envelopes were made, drafts included.
	Requests, Refused, Envelopes int
	// NeighbourRefused is the other consumer's calls that found the budget spent.
	NeighbourRefused int
	// PolledTooSoon is the reads that broke the vendor's polling rule. They succeed all the same.
	PolledTooSoon int
}

// Mail is one invitation or reminder. [Message] covers every kind of mail, with its content.
type Mail struct {
	To         string
	EnvelopeID string
	Reminder   bool
}
