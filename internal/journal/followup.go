package journal

// FollowUp is what has happened to a row since it was sent. It is part of the stored format.
type FollowUp struct {
	// Corrected means that Who has a signer's corrected address or name, and no longer what was sent.
	Corrected bool `json:"corrected,omitempty"`
}
