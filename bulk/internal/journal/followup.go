package journal

// FollowUp is what has happened to a row since it was sent. It is part of the stored format.
// Its times are in Unix seconds.
type FollowUp struct {
	// Corrected means that Who has a signer's corrected address or name, and no longer what was sent.
	Corrected bool `json:"corrected,omitempty"`
	// Correction is the row's latest one.
	Correction *Correction `json:"correction,omitempty"`

	// Outcome is set once the envelope can no longer change, so that it need not be read again.
	Outcome *Outcome `json:"outcome,omitempty"`
	// RemindedAt has the time of each recipient's last reminder, by the vendor's id for the recipient.
	// A reminder that may not have arrived counts too.
	RemindedAt map[string]int64 `json:"remindedAt,omitempty"`
	// CancelRequestedAt is when the last request to cancel the envelope was sent, unless the vendor refused it.
	CancelRequestedAt int64 `json:"cancelRequestedAt,omitempty"`

	// PrefillCheck is nil until the envelope's values have been compared with Record.Prefills. Since version 3.
	PrefillCheck *PrefillCheck `json:"prefillCheck,omitempty"`

	// FileLabel is the readable part of the names of the row's downloads. It is stored because Who can change.
	FileLabel string `json:"fileLabel,omitempty"`
}

// Outcome is how an envelope ended.
type Outcome struct {
	Status      string `json:"status"` // completed, declined or cancelled
	SentAt      int64  `json:"sentAt,omitempty"`
	CompletedAt int64  `json:"completedAt,omitempty"`
	Reason      string `json:"reason,omitempty"` // who declined, and why
	// Signers are the envelope's, if the record has no Who.
	Signers []Signer `json:"signers,omitempty"`
	// Files is empty for an envelope with one file.
	Files []File `json:"files,omitempty"`
}

// File is one of an envelope's PDFs.
type File struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// Correction is a change to one signer. It is stored before its first request is sent, with what a
// later run needs to finish it or to undo it.
type Correction struct {
	RecipientID string `json:"recipientId"` // before the change, which may give the signer a new one
	From        Signer `json:"from"`
	To          Signer `json:"to"`
	// CorrectedBefore is what FollowUp.Corrected was before this correction.
	CorrectedBefore bool `json:"correctedBefore,omitempty"`
	// AddedKey is the key of the record with SameAs that this correction added, if any.
	AddedKey    string `json:"addedKey,omitempty"`
	RequestedAt int64  `json:"requestedAt"`
	Done        bool   `json:"done,omitempty"`
}
