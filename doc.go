// Package signpace is a client for e-signature APIs that paces itself: it uses
// the whole rate-limit budget, stays under the limit, and does not mail a signer
// twice.
//
//	client, err := signpace.New(vendor.New(), apiKey) // a package under provider/
//	...
//	env, err := client.Envelopes.Send(ctx, signpace.SendParams{
//		Files:   []signpace.File{signpace.FileFromPath("offer.pdf")},
//		Signers: []signpace.Signer{{Email: "signer@example.com"}},
//	})
//
// Share one [Client] per API key among any number of goroutines. [Client.Do]
// reaches endpoints that have no typed call, [NewTransport] paces any other API,
// and package signpacetest has fake vendors for tests.
//
// # Pacing
//
// The client reads the rate-limit headers of every reply. Calls leave at once while
// more than 15% of the limit is left; the rest is spread over the time to the
// next refill. Calls wait first come, first served, with [Urgent] ones ahead. If the
// wait would outlast a call's context, the call fails at once, unsent, with a time to
// come back. [NextStep] tells a queue worker what to do with any error.
//
// [WithStore] shares the budget between processes, through package sqlstore or
// redisstore. [NewTenants] gives a client for each customer's account.
//
// # Retries
//
//   - A 429 over a short window means that nothing ran, so any call is sent again,
//     after Retry-After, else the window's reset, else a backoff. So is a 403 whose
//     headers show a throttle, and a 400, 403 or 200 whose error is about one.
//   - A 503 slows the pacer if it has a Retry-After or other calls are being served.
//   - A spent quota is returned at once as [ErrQuotaExceeded], with the time to
//     come back.
//   - After a 5xx, a 408, a timeout or a broken connection, a read is sent again. So is a
//     write that the vendor de-duplicates, with the same key and the same bytes.
//     Any other write ends as [ErrOutcomeUnknown].
//   - Other 4xx replies are final.
//
// [RetryPolicy] sets the bounds. [WithClassifier] overrides these rules for [Client.Do]
// and a [Transport]. Every failed call returns an [*Error], whose kind [errors.Is] matches.
//
// # Writing a provider
//
// [Provider] and the types that it leads to, such as [Profile], [Call] and
// [EnvelopeSender], are only for teaching signpace another vendor.
//
// # Compatibility
//
// Programs keep working with later releases. Those may add constants, and fields to any
// struct, so write literals with field names. No interface gains a method.
package signpace
