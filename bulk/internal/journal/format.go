package journal

import (
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/internal/text/address"
)

// This file is what a journal stores, and how rows are named in it.

// formatVersion is that of the file. Raise it for any change that an earlier release would
// misread, and keep reading the earlier ones.
const formatVersion = 3

// firstWithChecksums is the earliest version whose records are stored as they are today. The
// versions after it only add fields, which an earlier release would drop when it writes a record.
const firstWithChecksums = 2

// The header must stay plain JSON under this key, because that is where earlier releases read the version.
const (
	jobBucket  = "job"
	headerKey  = "header"
	summaryKey = "summary" // in the job's bucket, since version 2
	rowsBucket = "rows"
)

// Header ties a journal to one job.
type Header struct {
	Version  int    `json:"version"`
	Name     string `json:"name"`
	Server   string `json:"server"`
	Content  string `json:"content"`
	Identity string `json:"identity,omitempty"` // "id" or "address", from the first row

	// Unfinished means that the last run stopped early, so some rows may have no record. Since version 2.
	Unfinished bool `json:"unfinished,omitempty"`
	// Rows is how many rows would have a record if an unfinished run had tried them all. It may be
	// too low while a run is under way. Since version 3.
	Rows int `json:"rows,omitempty"`
	// BaseURL is the one that the job last used, and its host is that of Server. Client is a salted digest
	// of that URL and of the key that was used with it. Since version 3.
	BaseURL string `json:"baseURL,omitempty"`
	Client  string `json:"client,omitempty"`
}

// Status is how a row's send ended. The values are those of bulk.Status.
type Status string

// The statuses.
const (
	Sent    Status = "sent"
	Failed  Status = "failed"
	Unknown Status = "unknown"
	Pending Status = "pending"
)

// Record is one row, stored under its idempotency key.
type Record struct {
	Status      Status `json:"status"`
	Fingerprint string `json:"row"`
	Envelope    string `json:"envelope,omitempty"`
	Reason      string `json:"reason,omitempty"`
	Since       int64  `json:"since,omitempty"`   // when an unknown row's key was first used, in Unix seconds
	Resends     int    `json:"resends,omitempty"` // of a row in doubt or one that ended unsigned; each has a key of its own
	Mail        string `json:"mail,omitempty"`
	Conflict    bool   `json:"conflict,omitempty"` // the vendor knows its key with other content

	// The rest is there since version 2.
	Who
	FollowUp
	// SameAs, unless empty, is the key of the record that this one stands in for. A row that is known
	// by its addresses gets a second key when they change, so that the changed sheet does not send it again.
	SameAs string `json:"sameAs,omitempty"`
	// Account is the client's AccountDigest, salted with the job's name, for a row that was sent or is in
	// doubt. Not every record of version 2 has it, and a release that does not know it can safely ignore it.
	Account string `json:"account,omitempty"`
	// Prefills are those of a row that was sent or is in doubt. Since version 3.
	Prefills []Prefill `json:"prefills,omitempty"`
	// ResentAs has the names, trimmed and lower-cased, by which a job was asked to send the row again. Since version 3.
	ResentAs []string `json:"resentAs,omitempty"`
}

// The values of Record.Mail, which is empty once there is nothing left to check.
const (
	MailUnchecked = "unchecked"
	MailDropped   = "dropped"
)

// MayHaveMailed reports whether the row was sent or is in doubt.
func (r Record) MayHaveMailed() bool { return r.Status == Sent || r.Status == Unknown }

// Who says which row a record is, for work that has no sheet.
type Who struct {
	Line    int      `json:"line,omitempty"`
	ID      string   `json:"id,omitempty"`
	Signers []Signer `json:"signers,omitempty"`
}

// Signer is a person on a row.
type Signer struct {
	Email string `json:"email"`
	Name  string `json:"name,omitempty"`
}

// Identify returns what a row is known by: its id, or else its addresses.
func (w Who) Identify() (kind, identity string) {
	if id := address.Fold(w.ID); id != "" {
		return "id", id
	}
	return "address", w.Addresses()
}

// Addresses returns the signers' addresses in a form that does not depend on their order or case.
func (w Who) Addresses() string {
	var addresses []string
	for _, s := range w.Signers {
		addresses = append(addresses, address.Fold(s.Email))
	}
	slices.Sort(addresses)
	return strings.Join(addresses, "\n")
}

// Key returns the idempotency key of the row with the given identity. It is the same in every version.
func (h Header) Key(identity string) string { return "bulk-" + fingerprint.Digest(h.Name, identity) }
